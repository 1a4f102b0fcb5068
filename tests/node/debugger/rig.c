/* Plays the launcher for a debugger. */
#include "tests/node/debugger/rig.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/clock.h"

#define POLL_MS 20

rig_state rig;

static const char *source_name;
static int32_t all_ranks[RIG_MAX_RANKS];

static void reap(evutil_socket_t unused, short events, void *context) {
    (void)unused;
    (void)events;
    (void)context;
    for (int rank = 0; rank < rig.rank_count; rank++) {
        int status;
        if (rig.processes[rank] > 0 && waitpid(rig.processes[rank], &status, WNOHANG) > 0) {
            rig.processes[rank] = 0;
            char *detail = WIFEXITED(status) ? format_text("status %d", WEXITSTATUS(status))
                                             : format_text("signal %d", WTERMSIG(status));
            debugger_note_end(rig.debugger, rank, status == 0, detail);
            free(detail);
        }
    }
}

static void on_lost(int rank, const char *reason, void *context) {
    (void)context;
    snprintf(rig.lost_reason, sizeof rig.lost_reason, "%s", reason);
    kill(rig.processes[rank], SIGKILL);
}

static pid_t start_rank(bool is_debugged, char *const *words, int input) {
    pid_t launcher = getpid();
    pid_t process = fork();
    assert_true(process >= 0);
    if (process == 0) {
        setpgid(0, 0);
        dup2(input, STDIN_FILENO);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, launcher);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execve(words[0], words, (char *[]){"UCX_TLS=self", "PATH=/usr/bin:/bin", NULL});
        _exit(127);
    }
    int status;
    assert_int_equal(waitpid(process, &status, 0), process);
    assert_true(WIFSTOPPED(status));
    assert_int_equal(ptrace(PTRACE_DETACH, process, NULL, is_debugged ? (long)SIGSTOP : 0L), 0);
    return process;
}

void rig_launch(bool is_debugged, int rank_count, const char *program, const char *word) {
    rig = (rig_state){.base = event_base_new(), .rank_count = rank_count};
    source_name = strcmp(program, MPI_SUBJECT) == 0 ? "mpi_subject.c" : "subject.c";
    rig.reaper = evsignal_new(rig.base, SIGCHLD, reap, NULL);
    event_add(rig.reaper, NULL);
    rig.debugger =
        debugger_create(rig.base, &(debugger_options){.is_debugged = is_debugged, .lost = on_lost});
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    rig.input = ends[1];
    for (int rank = 0; rank < rank_count; rank++) {
        char *number = format_text("%d", rank);
        char *words[] = {(char *)program, (char *)word, number, NULL};
        all_ranks[rank] = rank;
        rig.processes[rank] = start_rank(is_debugged, words, ends[0]);
        debugger_add_rank(rig.debugger, rank, rig.processes[rank]);
        free(number);
    }
    close(ends[0]);
}

report rig_debug(int rank_count, const char *program, const char *word) {
    rig_launch(true, rank_count, program, word);
    return await_stop();
}

int rig_close(void **state) {
    (void)state;
    debugger_destroy(rig.debugger);
    for (int rank = 0; rank < rig.rank_count; rank++) {
        if (rig.processes[rank] > 0) {
            kill(-rig.processes[rank], SIGKILL);
            waitpid(rig.processes[rank], NULL, 0);
        }
    }
    close(rig.input);
    hydra_message_free(rig.reports);
    event_free(rig.reaper);
    event_base_free(rig.base);
    return waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD ? 0 : -1;
}

Hydra__V1__RankOrder order_of(Hydra__V1__RankOrder__Kind kind) {
    Hydra__V1__RankOrder order = HYDRA__V1__RANK_ORDER__INIT;
    order.kind = kind;
    order.ranks = all_ranks;
    order.n_ranks = (size_t)rig.rank_count;
    return order;
}

void keep_reports(Hydra__V1__RankReports *reports, void *destination) {
    *(Hydra__V1__RankReports **)destination = reports;
}

report give(Hydra__V1__RankOrder order) {
    Hydra__V1__RankReports *reports = NULL;
    debugger_order(rig.debugger, &order, keep_reports, &reports);
    while (!reports) {
        event_base_loop(rig.base, EVLOOP_ONCE);
    }
    hydra_message_free(rig.reports);
    rig.reports = reports;
    assert_int_equal(reports->n_reports, order.n_ranks);
    return reports->reports[0];
}

report await_stop(void) {
    Hydra__V1__RankOrder order = order_of(KIND(LOOK));
    order.wait_ms = LONG_WAIT_MS;
    return give(order);
}

report await_end(void) {
    int64_t deadline_ms = monotonic_ms() + LONG_WAIT_MS;
    while (rig.processes[0] > 0) {
        assert_true(monotonic_ms() < deadline_ms);
        event_base_loop(rig.base, EVLOOP_ONCE);
    }
    return await_stop();
}

report act(Hydra__V1__RankAction action) {
    Hydra__V1__RankOrder order = order_of(KIND(ACT));
    order.action = action;
    order.wait_ms = LONG_WAIT_MS;
    return give(order);
}

report act_without_waiting(Hydra__V1__RankAction action) {
    Hydra__V1__RankOrder order = order_of(KIND(ACT));
    order.action = action;
    return give(order);
}

report evaluate(const char *expression) {
    Hydra__V1__RankOrder order = order_of(KIND(EVALUATE));
    order.expression = (char *)expression;
    return give(order);
}

report break_at(const char *file, int line, const char *function, const char *condition) {
    Hydra__V1__Location location = HYDRA__V1__LOCATION__INIT;
    location.file = (char *)file;
    location.line = line;
    location.function = (char *)function;
    Hydra__V1__RankOrder order = order_of(KIND(SET_BREAKPOINT));
    order.location = &location;
    order.expression = (char *)condition;
    return give(order);
}

int line_of(const char *mark) {
    char text[200];
    char comment[100];
    snprintf(text, sizeof text, HERE "%s", source_name);
    snprintf(comment, sizeof comment, "/* %s */", mark);
    FILE *file = fopen(text, "re");
    assert_non_null(file);
    int line = 1;
    while (fgets(text, sizeof text, file) && !strstr(text, comment)) {
        line++;
    }
    assert_false(feof(file));
    fclose(file);
    return line;
}

report run_to(const char *mark) {
    assert_string_equal(break_at(source_name, line_of(mark), "", "")->problem, "");
    assert_at(act(ACTION(RUN)), AT_BREAKPOINT, mark);
    return give(order_of(KIND(CLEAR_BREAKPOINT)));
}

const Hydra__V1__Frame *own_frame(report report) {
    for (size_t i = 0; i < report->n_frames; i++) {
        if (!report->frames[i]->library[0]) {
            return report->frames[i];
        }
    }
    return NULL;
}

report await_stack_at(const char *mark) {
    int64_t deadline_ms = monotonic_ms() + LONG_WAIT_MS;
    for (;;) {
        report report = give(order_of(KIND(STACK)));
        assert_string_equal(report->problem, "");
        if (own_frame(report) && own_frame(report)->place->line == line_of(mark)) {
            return report;
        }
        assert_true(monotonic_ms() < deadline_ms);
        /* It gets nowhere while it is being looked at. */
        Hydra__V1__RankOrder look = order_of(KIND(LOOK));
        look.wait_ms = POLL_MS;
        give(look);
    }
}
