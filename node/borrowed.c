/* A node that runs as a batch job. */
#include "node/borrowed.h"

#include <inttypes.h>
#include <unistd.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydra/v1/management.hydra.h"
#include "node/probes/probes.h"

#define TICK_MS 250
#define OFFER_INTERVAL_MS MS_PER_SECOND
#define CALL_TIMEOUT_MS (30 * MS_PER_SECOND)
#define BYTES_PER_MIB (1024LL * 1024)
#define LONGEST_GRANT_SECONDS (PROCESS_MAX_TIMEOUT_MS / MS_PER_SECOND)

/* A batch system may round a time limit up by this much. */
#define ROUNDING_SECONDS 60

/*
 * A batch system ends a job by signalling its processes in no set order, so a task may end of that
 * before the node hears. An outcome is held back for this long, and dropped if the node then stops.
 */
#define DOUBT_AFTER_SIGNAL_MS 2000
#define DOUBT_AFTER_EXIT_MS 500
#define FIRST_SIGNAL_STATUS 128

/* Its CPU is idle meanwhile, so a success is held for no more than this part of the task's time. */
#define SUCCESS_DOUBT_DIVISOR 5

#define NEVER INT64_MAX

struct borrowing {
    node *node;
    struct event *tick;
    struct event *doubt_timer;
    int64_t next_doubt_ends_ms;
    bool is_attached;
    bool has_been_attached;
    bool is_released;
    int64_t lonely_since_ms; /* it has had neither the manager nor anything to run */
    int64_t offered_ms;
};

/* ---- What was granted ---- */

typedef struct amount {
    int64_t granted;
    int64_t asked;
} amount;

static int64_t known_of(amount amount, int64_t most) {
    int64_t known = amount.granted > 0 ? amount.granted : amount.asked;
    return known < 0 ? 0 : known < most ? known : most;
}

static int64_t choose_memory(const node_options *options, amount mib) {
    Hydra__V1__Report__Space machine = HYDRA__V1__REPORT__SPACE__INIT;
    int64_t bytes = known_of(mib, INT32_MAX) * BYTES_PER_MIB;
    bool is_beyond_machine =
        probe_memory(settings_sensor_root(options), &machine) && machine.total_bytes < bytes;
    return is_beyond_machine ? 0 : bytes;
}

bool grant_apply(const char *text, node_options *options, hydra_status *status) {
    amount cpus;
    amount gpus;
    amount mib;
    amount seconds;
    int patience_seconds = 0;
#define AMOUNT "%18" SCNd64 "/%18" SCNd64 " "
    sscanf(text, AMOUNT AMOUNT AMOUNT AMOUNT "%9d", &cpus.granted, &cpus.asked, &gpus.granted,
           &gpus.asked, &mib.granted, &mib.asked, &seconds.granted, &seconds.asked,
           &patience_seconds);
    if (patience_seconds <= 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "--borrowed is for the manager's own script, and \"%.100s\" is not "
                                "what this version writes: use the same Hydra on both",
                                text);
    }
    if (seconds.granted > seconds.asked && seconds.granted - seconds.asked <= ROUNDING_SECONDS) {
        seconds.granted = seconds.asked;
    }
    options->cpus = known_of(cpus, NODE_MAX_CPUS) > 0 ? (int)known_of(cpus, NODE_MAX_CPUS) : 1;
    options->memory_bytes = choose_memory(options, mib);
    options->refuses_multicast = true;
    options->grant.gpus = (int)known_of(gpus, REPORT_MAX_DEVICES);
    options->grant.ends_ms =
        monotonic_ms() + known_of(seconds, LONGEST_GRANT_SECONDS) * MS_PER_SECOND;
    options->grant.patience_ms = (int64_t)patience_seconds * MS_PER_SECOND;
    return true;
}

/* ---- Outcomes that the batch system may have caused ---- */

static int64_t doubt_exit_ms(const attempt *attempt) {
    const Hydra__V1__Outcome *outcome = attempt->outcome;
    if (attempt->has_had_sigterm || outcome->code >= FIRST_SIGNAL_STATUS) {
        return DOUBT_AFTER_SIGNAL_MS;
    }
    int64_t share_ms = outcome->wall_ms / SUCCESS_DOUBT_DIVISOR;
    return outcome->code == 0 && share_ms < DOUBT_AFTER_EXIT_MS ? share_ms : DOUBT_AFTER_EXIT_MS;
}

static int64_t doubt_ms(const attempt *attempt) {
    switch (attempt->outcome->kind) {
    case HYDRA__V1__OUTCOME__KIND__EXITED:
        return doubt_exit_ms(attempt);
    case HYDRA__V1__OUTCOME__KIND__SAVED:
    case HYDRA__V1__OUTCOME__KIND__NODE_FAULT:
    case HYDRA__V1__OUTCOME__KIND__TIMED_OUT:
    case HYDRA__V1__OUTCOME__KIND__OUT_OF_MEMORY:
        return 0;
    default:
        return DOUBT_AFTER_SIGNAL_MS;
    }
}

bool borrowing_may_tell(borrowing *borrowing, attempt *attempt) {
    if (!borrowing || doubt_ms(attempt) == 0) {
        return true;
    }
    int64_t now_ms = monotonic_ms();
    if (attempt->doubted_until_ms == 0) {
        attempt->doubted_until_ms = now_ms + doubt_ms(attempt);
    }
    if (now_ms >= attempt->doubted_until_ms) {
        return true;
    }
    if (attempt->doubted_until_ms < borrowing->next_doubt_ends_ms) {
        borrowing->next_doubt_ends_ms = attempt->doubted_until_ms;
        timer_start(borrowing->doubt_timer, attempt->doubted_until_ms - now_ms);
    }
    return false;
}

/* Those that are still in doubt set the timer again. */
static void pump_doubted(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    borrowing *borrowing = context;
    borrowing->next_doubt_ends_ms = NEVER;
    attempt *each;
    TAILQ_FOREACH(each, &borrowing->node->attempts, link) {
        if (each->doubted_until_ms != 0) {
            delivery_pump(each);
        }
    }
}

/* ---- Leaving ---- */

/* If the manager agrees it revokes the node's certificate, which is what ends the node. */
static void ignore_answer(const Hydra__V1__LeaveResponse *reply, const hydra_status *status,
                          void *context) {
    (void)reply, (void)status, (void)context;
}

static void offer_to_leave(const node *node, int64_t idle_ms, bool is_stopping) {
    Hydra__V1__LeaveRequest request = HYDRA__V1__LEAVE_REQUEST__INIT;
    request.idle_ms = idle_ms;
    request.is_stopping = is_stopping;
    hydra_call_options options = {.timeout_ms = CALL_TIMEOUT_MS};
    hydra_status status;
    if (!hydra_v1_management_leave_async(node->channel, &request, &options, ignore_answer, NULL,
                                         &status)) {
        log_warning("cannot offer to leave: %s", status.message);
    }
}

static void leave(node *node, const char *reason) {
    log_info("leaving: %s", reason);
    event_base_loopbreak(node->loop.base);
}

static void on_tick(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    borrowing *borrowing = context;
    node *node = borrowing->node;
    const grant *grant = &node->options->grant;
    int64_t now_ms = monotonic_ms();
    int64_t idle_ms = node_idle_ms(node);
    timer_start(borrowing->tick, TICK_MS);
    if (borrowing->is_attached || idle_ms == 0) {
        borrowing->lonely_since_ms = now_ms;
    }
    if (now_ms >= grant->ends_ms) {
        leave(node, "the allocation's time is up");
    } else if (now_ms - borrowing->lonely_since_ms >= grant->patience_ms) {
        node->failed = true;
        leave(node, "the manager cannot be reached, and there is nothing to run");
    } else if (borrowing->is_attached && TAILQ_EMPTY(&node->attempts) &&
               idle_ms >= OFFER_INTERVAL_MS &&
               now_ms - borrowing->offered_ms >= OFFER_INTERVAL_MS) {
        borrowing->offered_ms = now_ms;
        offer_to_leave(node, idle_ms, false);
    }
}

/* ---- The interface ---- */

borrowing *borrowing_start(node *node) {
    if (node->options->grant.ends_ms == 0) {
        return NULL;
    }
    borrowing *borrowing = allocate(1, sizeof *borrowing);
    borrowing->node = node;
    borrowing->lonely_since_ms = monotonic_ms();
    borrowing->tick = must(evtimer_new(node->loop.base, on_tick, borrowing));
    borrowing->doubt_timer = must(evtimer_new(node->loop.base, pump_doubted, borrowing));
    borrowing->next_doubt_ends_ms = NEVER;
    timer_start(borrowing->tick, TICK_MS);
    return borrowing;
}

/* From here on the log goes wherever the batch job's output does. */
static void drop_start_log(const node_options *options) {
    if (options->start_log && options->start_log[0]) {
        unlink(options->start_log);
        dup2(STDOUT_FILENO, STDERR_FILENO);
    }
}

void borrowing_note_attached(borrowing *borrowing, bool is_attached) {
    if (!borrowing) {
        return;
    }
    if (is_attached && !borrowing->has_been_attached) {
        drop_start_log(borrowing->node->options);
        borrowing->has_been_attached = true;
    }
    borrowing->is_attached = is_attached;
}

void borrowing_note_release(borrowing *borrowing) {
    borrowing->is_released = true;
    leave(borrowing->node, "the allocation is over");
}

void borrowing_stop(borrowing *borrowing) {
    if (borrowing) {
        event_del(borrowing->tick);
        event_del(borrowing->doubt_timer);
        if (borrowing->is_attached && !borrowing->is_released) {
            offer_to_leave(borrowing->node, 0, true);
        }
    }
}

void borrowing_destroy(borrowing *borrowing) {
    if (borrowing) {
        event_free(borrowing->tick);
        event_free(borrowing->doubt_timer);
        free(borrowing);
    }
}
