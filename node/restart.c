/* Restarting once the node's work is done. */
#include "node/restart.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "hydra/v1/monitoring.hydra.h"
#include "node/attempts/attempt.h"
#include "node/exec/detached_runs.h"
#include "node/inquiry.h"
#include "node/session.h"

#define RESTART_SIGNAL SIGUSR2
#define TICK_MS 100
#define CALL_TIMEOUT_MS 5000
#define CHECK_TIMEOUT_MS 60000

struct restart {
    node *node;
    struct event *signal;
    struct event *tick;
    inquiry *check; /* the last, or NULL */
    bool is_checking;
    bool is_ready;
};

static int argument_count;
static char **arguments;
static char **first_environment;
static struct rlimit first_descriptor_limit;
static volatile sig_atomic_t was_asked_early;
static bool is_due;

/* The name that it was started by, so that a link which now leads elsewhere is followed anew. */
static const char *own_program(void) {
    return (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
}

/* Between the two programs these wait, so that none is lost or kills the new one. */
static void mask_signals(int how) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, RESTART_SIGNAL);
    sigprocmask(how, &signals, NULL);
}

static void note_early_request(int signal) {
    (void)signal;
    was_asked_early = true;
}

void restart_prepare(int argc, char **argv) {
    argument_count = argc;
    arguments = argv;
    size_t count = 0;
    while (environ[count]) {
        count++;
    }
    first_environment = allocate(count + 1, sizeof *environ);
    memcpy(first_environment, environ, count * sizeof *environ);
    getrlimit(RLIMIT_NOFILE, &first_descriptor_limit);
    signal(RESTART_SIGNAL, note_early_request);
    mask_signals(SIG_UNBLOCK);
}

/* ---- Checking, waiting, and checking again ---- */

static bool is_idle(const node *node) {
    return TAILQ_EMPTY(&node->attempts) && node_idle_ms(node) > 0;
}

/* The loop turns once more, to hear of a stop that came just before the signals were blocked. */
static void end_loop(restart *restart) {
    log_info("restarting");
    restart->is_ready = true;
    mask_signals(SIG_BLOCK);
    event_base_loopexit(restart->node->loop.base, &(struct timeval){.tv_usec = 1});
}

static void carry_on_as_before(node *node) {
    if (node->is_restarting) {
        node->is_restarting = false;
        session_report_now(node->session);
    }
}

/* Until the manager has answered, tasks may be on their way. */
static void on_told(const Hydra__V1__SendReportResponse *reply, const hydra_status *status,
                    void *context) {
    (void)status;
    restart *restart = context;
    if (!reply) {
        session_report_now(restart->node->session);
    }
    timer_start(restart->tick, TICK_MS);
}

static void log_what_is_awaited(const node *node) {
    size_t task_count;
    free(attempts_list(node, &task_count));
    size_t run_count = 0;
    const detached_run *run;
    for (size_t i = 0; (run = detached_runs_at(node->detached, i)); i++) {
        run_count += run->slot != NULL;
    }
    log_info("taking no more tasks, to restart when its work is done (tasks: %zu; detached runs: "
             "%zu; execs, shells and copies: %zu)",
             task_count, run_count, node->relayed_call_count);
}

static void refuse_tasks(restart *restart) {
    node *node = restart->node;
    log_what_is_awaited(node);
    node->is_restarting = true;
    Hydra__V1__Report *report = node_report(node);
    hydra_call_options options = {.timeout_ms = CALL_TIMEOUT_MS};
    hydra_status status;
    if (!hydra_v1_monitoring_send_report_async(node->channel, report, &options, on_told, restart,
                                               &status)) {
        on_told(NULL, &status, restart);
    }
    hydra_message_free(report);
}

static void on_checked(ProtobufCBinaryData output, const char *failure, void *context) {
    (void)output;
    restart *restart = context;
    node *node = restart->node;
    restart->is_checking = false;
    if (failure) {
        log_warning("not restarting: %s --" CHECK_FLAG " %s", own_program(), failure);
        carry_on_as_before(node);
    } else if (!node->is_restarting) {
        refuse_tasks(restart);
    } else if (is_idle(node)) {
        end_loop(restart);
    } else {
        timer_start(restart->tick, TICK_MS);
    }
}

static void check_program(restart *restart) {
    if (access(own_program(), X_OK) != 0) {
        log_warning("not restarting: cannot run %s: %s", own_program(), strerror(errno));
        carry_on_as_before(restart->node);
        return;
    }
    const char **words = allocate((size_t)argument_count + 2, sizeof *words);
    words[0] = own_program();
    words[1] = "--" CHECK_FLAG;
    for (int i = 1; i < argument_count; i++) {
        words[i + 1] = arguments[i];
    }
    inquiry_order order = {
        .arguments = words, .timeout_ms = CHECK_TIMEOUT_MS, .done = on_checked, .context = restart};
    inquiry_destroy(restart->check);
    restart->check = inquiry_start(restart->node->loop.base, &order);
    restart->is_checking = true;
    free(words);
}

static void on_tick(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    restart *restart = context;
    if (is_idle(restart->node)) {
        check_program(restart);
    } else {
        timer_start(restart->tick, TICK_MS);
    }
}

static void on_request(evutil_socket_t signal, short events, void *context) {
    (void)signal, (void)events;
    restart *restart = context;
    const node *node = restart->node;
    if (node->borrowing || node->options->is_temporary) {
        log_warning("not restarting: this node keeps no state to come back with");
    } else if (!node->is_restarting && !restart->is_checking) {
        check_program(restart);
    }
}

/* ---- The interface ---- */

restart *restart_watch(node *node) {
    restart *restart = allocate(1, sizeof *restart);
    restart->node = node;
    restart->tick = must(evtimer_new(node->loop.base, on_tick, restart));
    restart->signal = must(evsignal_new(node->loop.base, RESTART_SIGNAL, on_request, restart));
    evsignal_add(restart->signal, NULL);
    if (was_asked_early) {
        event_active(restart->signal, EV_SIGNAL, 1);
    }
    return restart;
}

void restart_destroy(restart *restart) {
    if (restart) {
        const node *node = restart->node;
        is_due = restart->is_ready && node->is_restarting && !node->failed;
        if (is_due) {
            cgroups_give_back(&node->memory_limits);
        }
        inquiry_destroy(restart->check);
        event_free(restart->signal);
        event_free(restart->tick);
        free(restart);
    }
}

bool restart_if_due(void) {
    if (is_due) {
        setrlimit(RLIMIT_NOFILE, &first_descriptor_limit);
        execve(own_program(), arguments, first_environment);
        log_error("cannot restart as %s: %s", own_program(), strerror(errno));
    }
    free(first_environment);
    return !is_due;
}
