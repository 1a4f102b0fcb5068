/* The NodeDetached service. A reader follows a run's files, so it never slows the process. */
#include "node/exec/detached.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "hydra/v1/node.hydra.h"
#include "node/exec/detached_runs.h"

/* A start is answered after this long, so that a misspelled program is reported at once. */
#define START_WAIT_MS 250

/* A Tend call. */
typedef struct visit {
    hydra_v1_node_detached_tend_call *call; /* NULL once finished */
    Hydra__V1__DetachedAction action;
    detached_run *run; /* NULL if there is none, and then `refusal` says why */
    hydra_status refusal;
    run_watcher watcher;
    struct event *start_timer;

    int64_t offsets[OUTPUT_PIPE_COUNT];
    int64_t ends[OUTPUT_PIPE_COUNT]; /* a READ of a process that keeps writing stops here */
    bool has_told_loss;
} visit;

static void finish(visit *visit) {
    if (!visit->call) {
        return;
    }
    if (visit->run) {
        LIST_REMOVE(&visit->watcher, link);
    }
    event_destroy(visit->start_timer);
    hydra_call_finish(visit->call->base);
    visit->call = NULL;
}

/* ---- Sending. Each of these returns false if it has to be tried again ---- */

static bool send_progress(const visit *visit, const Hydra__V1__Progress *progress) {
    return hydra_v1_node_detached_tend_send(visit->call, progress) == HYDRA_SENT;
}

/* Takes the text. */
static bool send_remark(const visit *visit, char *text) {
    Hydra__V1__Progress progress = HYDRA__V1__PROGRESS__INIT;
    progress.error_output = text_as_bytes(text);
    bool is_sent = send_progress(visit, &progress);
    free(text);
    return is_sent;
}

static void conclude(visit *visit, Hydra__V1__Outcome outcome) {
    Hydra__V1__Progress progress = HYDRA__V1__PROGRESS__INIT;
    progress.outcome = &outcome;
    if (send_progress(visit, &progress)) {
        finish(visit);
    }
}

static void conclude_with_failure(visit *visit, Hydra__V1__Outcome__Kind kind,
                                  const hydra_status *status) {
    char reason[HYDRA_STATUS_MESSAGE_SIZE];
    conclude(visit, outcome_with_reason(kind, escape_text(status->message, reason, sizeof reason)));
}

static bool skip_dropped(visit *visit, int index) {
    int64_t dropped_bytes =
        tail_file_first_kept(&visit->run->outputs[index]) - visit->offsets[index];
    if (dropped_bytes <= 0) {
        return true;
    }
    if (!send_remark(visit,
                     format_text("hydra-node: %" PRId64 " earlier bytes of %s were dropped\n",
                                 dropped_bytes, index == 0 ? "output" : "error output"))) {
        return false;
    }
    visit->offsets[index] += dropped_bytes;
    return true;
}

static bool send_output(visit *visit, int index) {
    const tail_file *file = &visit->run->outputs[index];
    bool is_bounded = visit->action == HYDRA__V1__DETACHED_ACTION__READ && visit->run->slot;
    int64_t end = is_bounded ? visit->ends[index] : file->added_bytes;
    if (!skip_dropped(visit, index)) {
        return false;
    }
    for (int64_t left; (left = end - visit->offsets[index]) > 0;) {
        uint8_t buffer[OUTPUT_CHUNK_BYTES];
        ProtobufCBinaryData chunk = {(size_t)left < sizeof buffer ? (size_t)left : sizeof buffer,
                                     buffer};
        hydra_status status;
        if (!tail_file_read(file, visit->offsets[index], chunk, &status)) {
            conclude_with_failure(visit, HYDRA__V1__OUTCOME__KIND__UNKNOWN, &status);
            return false;
        }
        Hydra__V1__Progress progress = HYDRA__V1__PROGRESS__INIT;
        *(index == 0 ? &progress.output : &progress.error_output) = chunk;
        if (!send_progress(visit, &progress)) {
            return false;
        }
        visit->offsets[index] += (int64_t)chunk.len;
    }
    return true;
}

static bool tell_loss(visit *visit) {
    const hydra_status *loss = &visit->run->loss;
    if (loss->code == HYDRA_OK || visit->has_told_loss) {
        return true;
    }
    visit->has_told_loss =
        send_remark(visit, format_text("hydra-node: some output was lost: %s\n", loss->message));
    return visit->has_told_loss;
}

/* ---- The actions ---- */

static void advance_reading(visit *visit) {
    if (!send_output(visit, 0) || !send_output(visit, 1) || !tell_loss(visit)) {
        return;
    }
    if (!visit->run->slot) {
        conclude(visit, slot_outcome_message(&visit->run->outcome));
    } else if (visit->action == HYDRA__V1__DETACHED_ACTION__READ) {
        finish(visit);
    }
}

static void advance_start(visit *visit) {
    const detached_run *run = visit->run;
    if (run->slot && evtimer_pending(visit->start_timer, NULL)) {
        return;
    }
    bool has_failed = !run->slot && (run->outcome.kind == HYDRA__V1__OUTCOME__KIND__NOT_STARTED ||
                                     run->outcome.kind == HYDRA__V1__OUTCOME__KIND__NODE_FAULT);
    conclude(visit, has_failed ? slot_outcome_message(&run->outcome)
                               : outcome_with_reason(HYDRA__V1__OUTCOME__KIND__EXITED, ""));
}

static void advance(void *context) {
    visit *visit = context;
    if (!visit->call) {
        return;
    }
    if (!visit->run) {
        conclude_with_failure(visit, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, &visit->refusal);
    } else if (visit->action == HYDRA__V1__DETACHED_ACTION__START) {
        advance_start(visit);
    } else if (visit->action != HYDRA__V1__DETACHED_ACTION__END) {
        advance_reading(visit);
    } else if (!visit->run->slot) {
        conclude(visit, outcome_with_reason(HYDRA__V1__OUTCOME__KIND__EXITED, ""));
    }
}

static void on_start_wait_over(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    advance(context);
}

static void act(visit *visit, node *node, const Hydra__V1__DetachedOrder *order) {
    if (order->action == HYDRA__V1__DETACHED_ACTION__START) {
        visit->run =
            detached_runs_start(node->detached, order->id, order->process, &visit->refusal);
        visit->start_timer = must(evtimer_new(node->loop.base, on_start_wait_over, visit));
        timer_start(visit->start_timer, START_WAIT_MS);
        return;
    }
    visit->run = detached_runs_find(node->detached, order->id);
    if (!visit->run) {
        hydra_status_set(&visit->refusal, HYDRA_NOT_FOUND,
                         "the run never started here, or %d newer ones have replaced it",
                         MAX_DETACHED_RUNS);
    } else if (order->action == HYDRA__V1__DETACHED_ACTION__END && visit->run->slot) {
        slot_stop(visit->run->slot);
    }
}

/* ---- The calls ---- */

static void on_writable(hydra_v1_node_detached_tend_call *call, void *context) {
    (void)call;
    advance(context);
}

static void on_cancelled(hydra_v1_node_detached_tend_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    (void)reason;
    finish(context);
}

static void on_done(hydra_v1_node_detached_tend_call *call, void *context) {
    (void)call;
    free(context);
}

static void tend(hydra_v1_node_detached_tend_call *call, const Hydra__V1__DetachedOrder *order,
                 void *state) {
    static const hydra_v1_node_detached_tend_events events = {
        .writable = on_writable, .cancelled = on_cancelled, .done = on_done};
    visit *visit = allocate(1, sizeof *visit);
    visit->call = call;
    visit->action = order->action;
    visit->watcher = (run_watcher){.changed = advance, .context = visit};
    hydra_v1_node_detached_tend_listen(call, &events, visit);
    act(visit, state, order);
    if (visit->run) {
        LIST_INSERT_HEAD(&visit->run->watchers, &visit->watcher, link);
        for (int i = 0; i < OUTPUT_PIPE_COUNT; i++) {
            visit->ends[i] = visit->run->outputs[i].added_bytes;
        }
    }
    advance(visit);
}

static void list_runs(hydra_v1_node_detached_list_runs_call *call,
                      const Hydra__V1__ListRunsRequest *request, void *state) {
    (void)request;
    const node *node = state;
    int64_t running[MAX_DETACHED_RUNS];
    int64_t succeeded[MAX_DETACHED_RUNS];
    int64_t failed[MAX_DETACHED_RUNS];
    Hydra__V1__ListRunsResponse reply = HYDRA__V1__LIST_RUNS_RESPONSE__INIT;
    reply.running = running;
    reply.succeeded = succeeded;
    reply.failed = failed;
    const detached_run *run;
    for (size_t i = 0; (run = detached_runs_at(node->detached, i)); i++) {
        Hydra__V1__Outcome outcome = slot_outcome_message(&run->outcome);
        if (run->slot) {
            running[reply.n_running++] = run->id;
        } else if (outcome_succeeded(&outcome)) {
            succeeded[reply.n_succeeded++] = run->id;
        } else {
            failed[reply.n_failed++] = run->id;
        }
    }
    hydra_v1_node_detached_list_runs_reply(call, &reply);
}

void detached_serve(node *node) {
    static const hydra_v1_node_detached_handlers handlers = {.tend = tend, .list_runs = list_runs};
    hydra_v1_node_detached_serve(node->server, &handlers, node);
}
