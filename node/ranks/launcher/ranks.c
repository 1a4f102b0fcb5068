/* The ranks' lives: the first to fail ends the others. */
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/clock.h"
#include "cluster/program/daemon.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/size.h"
#include "cluster/program/text.h"
#include "node/ranks/launcher/private.h"
#include "node/ranks/source_names.h"

/* Between SIGTERM and SIGKILL. The supervisor gives the launcher twice as long. */
#define GRACE_MS 500

/*
 * MPICH aborts when a rank on another node dies. Waiting this long lets the manager hear of that
 * rank first, and name the cause rather than its effect.
 */
#define ABORT_DELAY_MS 250

#define READ_BYTES 4096

/* Of a rank that has ended. */
#define MOST_READS_LEFT 64

#define KIND(name) HYDRA__V1__OUTCOME__KIND__##name

static launched_rank *find_rank(launcher *launcher, int number) {
    launched_rank *rank = launcher->ranks;
    while (rank->number != number) {
        rank++;
    }
    return rank;
}

/* ---- Ending ---- */

static void signal_all(const launcher *launcher, int signal) {
    for (size_t i = 0; i < launcher->count; i++) {
        pid_t process = launcher->ranks[i].process;
        if (process != 0) {
            kill(-process, signal);
        }
    }
}

static void finish_if_done(const launcher *launcher) {
    for (size_t i = 0; i < launcher->count; i++) {
        if (launcher->ranks[i].process != 0) {
            return;
        }
    }
    if (launcher->is_ending || launcher->seated_count == launcher->count) {
        event_base_loopbreak(launcher->base);
    }
}

/* gdb would only stop a rank at SIGTERM. */
static void begin_ending(launcher *launcher) {
    launcher->is_ending = true;
    if (launcher->muster) {
        signal_all(launcher, launcher->muster->gang->is_debugged ? SIGKILL : SIGTERM);
        timer_start(launcher->timer, GRACE_MS);
    }
    finish_if_done(launcher);
}

/* ranks_free() kills those that are left. */
static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    launcher *launcher = context;
    if (launcher->is_ending) {
        event_base_loopbreak(launcher->base);
    } else {
        begin_ending(launcher);
    }
}

/* A rank that has just failed by itself keeps its own outcome. */
void ranks_end(launcher *launcher) {
    if (launcher->muster) {
        ranks_reap(launcher);
    }
    if (!launcher->is_ending) {
        begin_ending(launcher);
    }
}

/* The ending begins from the loop, since the caller may be the PMI server or the debugger. */
static void blame(launched_rank *rank, Hydra__V1__Outcome__Kind kind, int code, const char *reason,
                  int64_t delay_ms) {
    launcher *launcher = rank->launcher;
    if (launcher->culprit || launcher->is_ending) {
        return;
    }
    launcher->culprit = rank;
    rank->outcome.kind = kind;
    rank->outcome.code = code;
    escape_text(reason, rank->outcome.reason, sizeof rank->outcome.reason);
    if (rank->process == 0) {
        tell_of_ending(rank);
    }
    timer_start(launcher->timer, delay_ms);
}

/* ---- PMI ---- */

/* Returns whether there was anything. */
static bool read_requests(launched_rank *rank) {
    char piece[READ_BYTES];
    ssize_t size = recv(event_get_fd(rank->request), piece, sizeof piece, MSG_DONTWAIT);
    if (size > 0) {
        pmi_feed(rank->launcher->pmi, rank->number, piece, (size_t)size);
    } else if (size == 0 || errno != EAGAIN) {
        event_close(&rank->request);
    }
    return size > 0;
}

void ranks_on_request(evutil_socket_t socket, short events, void *rank) {
    (void)socket, (void)events;
    read_requests(rank);
}

static void send_reply(int number, const char *line, void *launcher) {
    launched_rank *rank = find_rank(launcher, number);
    ProtobufCBinaryData bytes = text_as_bytes(line);
    if (rank->request &&
        send(event_get_fd(rank->request), bytes.data, bytes.len, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
        errno == EAGAIN) {
        blame(rank, KIND(ABORTED), 0, "does not read the answers to its PMI requests", 0);
    }
}

static void send_fence(const Hydra__V1__FenceRequest *request, void *context) {
    Hydra__Node__FromLauncher message = HYDRA__NODE__FROM_LAUNCHER__INIT;
    message.fence = (Hydra__V1__FenceRequest *)request;
    line_send(((launcher *)context)->line, &message.base);
}

static void abort_rank(int number, int code, const char *reason, void *context) {
    launcher *launcher = context;
    launched_rank *rank = find_rank(launcher, number);
    bool may_be_effect = code != 0 && launcher->count < launcher->muster->gang->n_node_of_rank;
    blame(rank, KIND(ABORTED), code, reason, may_be_effect ? ABORT_DELAY_MS : 0);
}

/* ---- Reaping ---- */

static void judge(launched_rank *rank, int state) {
    launcher *launcher = rank->launcher;
    if (launcher->culprit == rank) {
        return;
    }
    if (state == 0 && !launcher->is_ending) {
        rank->outcome.kind = KIND(EXITED);
        pmi_note_exit(launcher->pmi, rank->number);
    } else if (launcher->culprit || launcher->is_ending) {
        rank->outcome.kind = KIND(ENDED_WITH_GANG);
    } else if (WIFSIGNALED(state)) {
        blame(rank, KIND(SIGNALLED), WTERMSIG(state), "", 0);
    } else {
        blame(rank, KIND(EXITED), WEXITSTATUS(state), "", 0);
    }
}

static void tell_debugger(const launched_rank *rank) {
    Hydra__V1__Outcome outcome = slot_outcome_message(&rank->outcome);
    char *detail = outcome.kind == KIND(ENDED_WITH_GANG) ? copy_text("ended with the other ranks")
                                                         : outcome_describe(&outcome);
    debugger_note_end(rank->launcher->debugger, rank->number, outcome_succeeded(&outcome), detail);
    free(detail);
}

/* Its group is killed while its id cannot yet be used again. */
static void reap(launched_rank *rank) {
    kill(-rank->process, SIGKILL);
    int state = 0;
    struct rusage usage = {0};
    while (wait4(rank->process, &state, 0, &usage) < 0 && errno == EINTR) {
    }
    rank->outcome.cpu_ms = timeval_as_ms(usage.ru_utime) + timeval_as_ms(usage.ru_stime);
    rank->outcome.peak_memory_bytes = (int64_t)usage.ru_maxrss * BYTES_PER_KIB;
    for (int i = 0; i < MOST_READS_LEFT && rank->request && read_requests(rank); i++) {
    }
    event_close(&rank->request);
    judge(rank, state);
    rank->process = 0;
    tell_of_ending(rank);
    if (rank->launcher->debugger) {
        tell_debugger(rank);
    }
}

void ranks_reap(launcher *launcher) {
    for (launched_rank *rank = launcher->ranks; rank < launcher->ranks + launcher->count; rank++) {
        siginfo_t ended = {0};
        if (rank->process != 0 &&
            waitid(P_PID, (id_t)rank->process, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
            ended.si_pid != 0) {
            reap(rank);
        }
    }
    finish_if_done(launcher);
}

/* ---- Life ---- */

static void on_debugger_lost(int number, const char *reason, void *launcher) {
    launched_rank *rank = find_rank(launcher, number);
    if (rank->process != 0) {
        blame(rank, KIND(ABORTED), 0, reason, 0);
    }
}

void ranks_muster(launcher *launcher, const Hydra__Node__Muster *muster) {
    launcher->muster = copy_message(&muster->base);
    const Hydra__V1__Gang *gang = launcher->muster->gang;
    for (size_t i = 0; i < gang->n_node_of_rank; i++) {
        if (gang->node_of_rank[i] == gang->node_of_rank[gang->rank]) {
            launcher->ranks[launcher->count++] =
                (launched_rank){.launcher = launcher, .number = (int)i};
        }
    }
    launcher->timer = must(evtimer_new(launcher->base, on_timer, launcher));
    launcher->pmi =
        pmi_create(gang, &(pmi_callbacks){send_reply, send_fence, abort_rank, launcher});
    launcher->debugger = debugger_create(
        launcher->base, &(debugger_options){gang->is_debugged, on_debugger_lost, launcher});
    hydra_status status;
    if ((gang->records_messages || gang->is_debugged) &&
        !(launcher->recording = recording_create((int)gang->n_node_of_rank, &status))) {
        blame(launcher->ranks, KIND(NOT_STARTED), 0, status.message, 0);
    }
}

void ranks_seat_next(launcher *launcher, const Hydra__Node__Seat *seat) {
    source_names_start(seat->process);
    if (launcher->culprit || launcher->is_ending) {
        return;
    }
    launched_rank *rank = &launcher->ranks[launcher->seated_count];
    hydra_status status;
    if (!rank_start(rank, seat->process, &status)) {
        blame(rank, KIND(NOT_STARTED), 0, status.message, 0);
        return;
    }
    debugger_add_rank(launcher->debugger, rank->number, rank->process);
    if (++launcher->seated_count == launcher->count) {
        Hydra__Node__FromLauncher message = HYDRA__NODE__FROM_LAUNCHER__INIT;
        message.is_ready = true;
        line_send(launcher->line, &message.base);
    }
}

/* A traced process can be reaped only once its gdb has let it go. */
void ranks_free(launcher *launcher) {
    launcher->is_ending = true;
    signal_all(launcher, SIGKILL);
    debugger_destroy(launcher->debugger);
    launcher->debugger = NULL;
    for (launched_rank *rank = launcher->ranks; rank < launcher->ranks + launcher->count; rank++) {
        if (rank->process != 0) {
            reap(rank);
        }
        event_close(&rank->request);
    }
    recording_destroy(launcher->recording);
    pmi_destroy(launcher->pmi);
    event_destroy(launcher->timer);
    hydra_message_free(launcher->muster);
}
