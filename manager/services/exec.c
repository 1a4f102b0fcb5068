/*
 * Management.Exec: runs one process on many nodes, and merges their streams into the caller's. A
 * node whose event does not fit is paused, so memory stays bounded however slow the caller is.
 */
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydra/v1/node.hydra.h"
#include "manager/node_choice.h"
#include "manager/services/services.h"

typedef struct exec exec;

/* The part of an exec that concerns one name. */
typedef struct leg {
    exec *exec;
    const char *name;
    hydra_v1_node_execution_run_stream *stream;
    bool has_outcome;
} leg;

typedef struct held_event {
    STAILQ_ENTRY(held_event) link;
    leg *leg;
    Hydra__V1__Progress *progress;
} held_event;

struct exec {
    manager *manager;
    hydra_v1_management_exec_call *call;
    const Hydra__V1__ExecRequest *request;
    hydra_nodeset *names;
    leg *legs;
    size_t open_count; /* legs that are running, and the start-up until it is over */
    STAILQ_HEAD(, held_event) held;
    bool cancelled;
    bool finished;
};

/* ---- Events to the caller ---- */

static bool try_send(leg *leg, const Hydra__V1__Progress *progress) {
    Hydra__V1__ExecEvent event = HYDRA__V1__EXEC_EVENT__INIT;
    event.node = (char *)leg->name;
    event.progress = (Hydra__V1__Progress *)progress;
    return leg->exec->cancelled ||
           hydra_v1_management_exec_send(leg->exec->call, &event) != HYDRA_FULL;
}

static void send_or_hold(leg *leg, const Hydra__V1__Progress *progress) {
    exec *exec = leg->exec;
    leg->has_outcome = progress->outcome != NULL;
    if (STAILQ_EMPTY(&exec->held) && try_send(leg, progress)) {
        return;
    }
    held_event *held = allocate(1, sizeof *held);
    held->leg = leg;
    held->progress = copy_message(&progress->base);
    STAILQ_INSERT_TAIL(&exec->held, held, link);
    if (leg->stream) {
        hydra_call_pause(leg->stream->base);
    }
}

static void send_failure(leg *leg, Hydra__V1__Outcome__Kind kind, const char *reason) {
    Hydra__V1__Outcome outcome = outcome_with_reason(kind, reason);
    Hydra__V1__Progress progress = HYDRA__V1__PROGRESS__INIT;
    progress.outcome = &outcome;
    send_or_hold(leg, &progress);
}

/* Sends what is held while there is room, and finishes the call when nothing is left. */
static void advance(exec *exec) {
    held_event *held;
    while ((held = STAILQ_FIRST(&exec->held)) && try_send(held->leg, held->progress)) {
        STAILQ_REMOVE_HEAD(&exec->held, link);
        if (held->leg->stream) {
            hydra_call_resume(held->leg->stream->base);
        }
        hydra_message_free(held->progress);
        free(held);
    }
    if (exec->open_count == 0 && STAILQ_EMPTY(&exec->held) && !exec->finished) {
        exec->finished = true;
        hydra_call_finish(exec->call->base);
    }
}

/* ---- Calls to the nodes ---- */

static void on_leg_progress(hydra_v1_node_execution_run_stream *stream,
                            const Hydra__V1__Progress *progress, void *context) {
    (void)stream;
    leg *leg = context;
    if (!leg->has_outcome) {
        send_or_hold(leg, progress);
    }
}

static void on_leg_done(hydra_v1_node_execution_run_stream *stream, const hydra_status *status,
                        void *context) {
    leg *leg = context;
    leg->stream = NULL;
    hydra_call_destroy(stream->base);
    if (!leg->has_outcome) {
        bool was_lost = status->code == HYDRA_UNAVAILABLE || status->code == HYDRA_CANCELLED;
        send_failure(leg, HYDRA__V1__OUTCOME__KIND__UNKNOWN,
                     was_lost ? "the node was lost while the command ran" : status->message);
    }
    leg->exec->open_count--;
    advance(leg->exec);
}

static void start_leg(leg *leg, const node *node) {
    static const hydra_v1_node_execution_run_callbacks callbacks = {.message = on_leg_progress,
                                                                    .done = on_leg_done};
    if (!node || !node->channel) {
        send_failure(leg, HYDRA__V1__OUTCOME__KIND__NOT_STARTED,
                     node ? "unreachable: the node is down"
                          : "no such node; see \"hydractl nodes\"");
        return;
    }
    Hydra__V1__RunRequest request = HYDRA__V1__RUN_REQUEST__INIT;
    request.process = leg->exec->request->process;
    hydra_status status;
    leg->stream =
        hydra_v1_node_execution_run_async(node->channel, &request, NULL, &callbacks, leg, &status);
    if (leg->stream) {
        leg->exec->open_count++;
    } else {
        send_failure(leg, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, status.message);
    }
}

static void start_legs(exec *exec) {
    node **nodes = nodes_named(exec->manager, exec->names);
    for (size_t i = 0; i < hydra_nodeset_count(exec->names); i++) {
        exec->legs[i] = (leg){.exec = exec, .name = hydra_nodeset_name(exec->names, i)};
        start_leg(&exec->legs[i], nodes[i]);
    }
    free(nodes);
}

/* ---- The call ---- */

static void on_recorded(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    exec *exec = context;
    exec->open_count--;
    if (status->code != HYDRA_OK) {
        exec->finished = true;
        hydra_call_fail(exec->call->base, status->code, "%s",
                        status->code == HYDRA_ALREADY_EXISTS
                            ? "this request_id has been used, and an exec runs at most once"
                            : status->message);
        return;
    }
    if (!exec->cancelled) {
        start_legs(exec);
    }
    advance(exec);
}

static void on_writable(hydra_v1_management_exec_call *call, void *context) {
    (void)call;
    advance(context);
}

static void on_cancelled(hydra_v1_management_exec_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    (void)reason;
    exec *exec = context;
    exec->cancelled = true;
    for (size_t i = 0; i < hydra_nodeset_count(exec->names); i++) {
        if (exec->legs[i].stream) {
            hydra_call_cancel(exec->legs[i].stream->base);
        }
    }
    advance(exec);
}

static void on_done(hydra_v1_management_exec_call *call, void *context) {
    (void)call;
    exec *exec = context;
    hydra_nodeset_destroy(exec->names);
    free(exec->legs);
    free(exec);
}

void handle_exec(hydra_v1_management_exec_call *call, const Hydra__V1__ExecRequest *request,
                 void *state) {
    static const hydra_v1_management_exec_events events = {
        .writable = on_writable, .cancelled = on_cancelled, .done = on_done};
    manager *manager = state;
    request_key key;
    if (!accept_request_id(call->base, request->request_id, &key)) {
        return;
    }
    hydra_status status;
    hydra_nodeset *names = process_check(request->process, &status)
                               ? choose_names(manager, request->choice, &status)
                               : NULL;
    if (!names) {
        fail_call(call->base, &status);
        return;
    }
    exec *exec = allocate(1, sizeof *exec);
    *exec = (struct exec){
        .manager = manager,
        .call = call,
        .request = request,
        .names = names,
        .legs = allocate(hydra_nodeset_count(names), sizeof(leg)),
        .open_count = 1,
    };
    STAILQ_INIT(&exec->held);
    hydra_v1_management_exec_listen(call, &events, exec);
    store_add_exec(manager->store, key, on_recorded, exec);
}
