/*
 * One call to each of many nodes. A node whose event does not fit is paused, and so is the caller
 * while a node has no room for its input, so memory stays bounded however slow either is.
 */
#include "manager/services/fan_out.h"

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydra/v1/node.hydra.h"
#include "manager/node_choice.h"

/* The part that concerns one name. */
typedef struct leg {
    fan_out *fan_out;
    const char *name;
    hydra_call *call;                        /* NULL unless it is open */
    hydra_v1_node_execution_run_stream *run; /* the same call, if it takes requests */
    bool has_outcome;
    bool awaits_request;
} leg;

typedef struct held_event {
    STAILQ_ENTRY(held_event) link;
    leg *leg;
    Hydra__V1__Progress *progress; /* NULL for a detached run that is still going */
} held_event;

struct fan_out {
    manager *manager;
    hydra_call *call;
    event_sender *send;
    hydra_nodeset *names;
    leg *legs;
    size_t leg_count;
    size_t open_count;
    int64_t detached_id;
    STAILQ_HEAD(, held_event) held;

    Hydra__V1__RunRequest *held_request; /* what `awaiting_count` legs had no room for */
    size_t awaiting_count;
    bool input_has_ended;

    bool has_started;
    bool is_cancelled;
    bool is_finished;
};

/* ---- Events to the caller ---- */

static bool try_send(const leg *leg, const Hydra__V1__Progress *progress) {
    const fan_out *fan_out = leg->fan_out;
    Hydra__V1__ExecEvent event = HYDRA__V1__EXEC_EVENT__INIT;
    event.node = (char *)leg->name;
    event.progress = (Hydra__V1__Progress *)progress;
    event.still_running = !progress;
    event.detached_id = fan_out->detached_id;
    return fan_out->is_cancelled || fan_out->send(fan_out->call, &event) != HYDRA_FULL;
}

static void send_or_hold(leg *leg, const Hydra__V1__Progress *progress) {
    fan_out *fan_out = leg->fan_out;
    if (leg->has_outcome) {
        return;
    }
    leg->has_outcome = !progress || progress->outcome;
    if (STAILQ_EMPTY(&fan_out->held) && try_send(leg, progress)) {
        return;
    }
    held_event *held = allocate(1, sizeof *held);
    held->leg = leg;
    held->progress = progress ? copy_message(&progress->base) : NULL;
    STAILQ_INSERT_TAIL(&fan_out->held, held, link);
    if (leg->call) {
        hydra_call_pause(leg->call);
    }
}

static void send_failure(leg *leg, Hydra__V1__Outcome__Kind kind, const char *reason) {
    Hydra__V1__Outcome outcome = outcome_with_reason(kind, reason);
    Hydra__V1__Progress progress = HYDRA__V1__PROGRESS__INIT;
    progress.outcome = &outcome;
    send_or_hold(leg, &progress);
}

/* Sends what is held while there is room, and finishes the call when nothing is left. */
void fan_out_advance(fan_out *fan_out) {
    held_event *held;
    while ((held = STAILQ_FIRST(&fan_out->held)) && try_send(held->leg, held->progress)) {
        STAILQ_REMOVE_HEAD(&fan_out->held, link);
        if (held->leg->call) {
            hydra_call_resume(held->leg->call);
        }
        hydra_message_free(held->progress);
        free(held);
    }
    if (fan_out->has_started && fan_out->open_count == 0 && STAILQ_EMPTY(&fan_out->held) &&
        !fan_out->is_finished) {
        fan_out->is_finished = true;
        hydra_call_finish(fan_out->call);
    }
}

void fan_out_cancel(fan_out *fan_out) {
    fan_out->is_cancelled = true;
    for (size_t i = 0; i < fan_out->leg_count; i++) {
        if (fan_out->legs[i].call) {
            hydra_call_cancel(fan_out->legs[i].call);
        }
    }
    fan_out_advance(fan_out);
}

/* ---- Requests to the nodes ---- */

static void close_sending_if_due(const fan_out *fan_out) {
    for (size_t i = 0; fan_out->input_has_ended && !fan_out->held_request && i < fan_out->leg_count;
         i++) {
        if (fan_out->legs[i].run) {
            hydra_call_close_send(fan_out->legs[i].call);
        }
    }
}

static void broadcast(fan_out *fan_out, const Hydra__V1__RunRequest *request) {
    for (leg *leg = fan_out->legs; leg < fan_out->legs + fan_out->leg_count; leg++) {
        leg->awaits_request =
            leg->run && hydra_v1_node_execution_run_write(leg->run, request) == HYDRA_FULL;
        fan_out->awaiting_count += leg->awaits_request;
    }
    if (fan_out->awaiting_count > 0) {
        fan_out->held_request = copy_message(&request->base);
        hydra_call_pause(fan_out->call);
    }
    close_sending_if_due(fan_out);
}

static void stop_awaiting(leg *leg) {
    fan_out *fan_out = leg->fan_out;
    leg->awaits_request = false;
    if (--fan_out->awaiting_count == 0) {
        hydra_message_free(fan_out->held_request);
        fan_out->held_request = NULL;
        close_sending_if_due(fan_out);
        hydra_call_resume(fan_out->call);
    }
}

void fan_out_add_input(fan_out *fan_out, const Hydra__V1__Input *input) {
    Hydra__V1__RunRequest request = HYDRA__V1__RUN_REQUEST__INIT;
    request.input = (Hydra__V1__Input *)input;
    broadcast(fan_out, &request);
}

void fan_out_end_input(fan_out *fan_out) {
    fan_out->input_has_ended = true;
    close_sending_if_due(fan_out);
}

/* ---- The nodes' calls ---- */

static void end_leg(leg *leg, const hydra_status *status) {
    fan_out *fan_out = leg->fan_out;
    hydra_call_destroy(leg->call);
    leg->call = NULL;
    leg->run = NULL;
    if (leg->awaits_request) {
        stop_awaiting(leg);
    }
    if (status->code == HYDRA_OK && fan_out->detached_id) {
        send_or_hold(leg, NULL);
    } else {
        bool was_lost = status->code == HYDRA_UNAVAILABLE || status->code == HYDRA_CANCELLED;
        send_failure(leg, HYDRA__V1__OUTCOME__KIND__UNKNOWN,
                     was_lost ? "the node was lost while the command ran" : status->message);
    }
    fan_out->open_count--;
    fan_out_advance(fan_out);
}

static void on_run_progress(hydra_v1_node_execution_run_stream *stream,
                            const Hydra__V1__Progress *progress, void *context) {
    (void)stream;
    send_or_hold(context, progress);
}

static void on_run_writable(hydra_v1_node_execution_run_stream *stream, void *context) {
    leg *leg = context;
    if (leg->awaits_request &&
        hydra_v1_node_execution_run_write(stream, leg->fan_out->held_request) != HYDRA_FULL) {
        stop_awaiting(leg);
    }
}

static void on_run_done(hydra_v1_node_execution_run_stream *stream, const hydra_status *status,
                        void *context) {
    (void)stream;
    end_leg(context, status);
}

static void on_tend_progress(hydra_v1_node_detached_tend_stream *stream,
                             const Hydra__V1__Progress *progress, void *context) {
    (void)stream;
    send_or_hold(context, progress);
}

static void on_tend_done(hydra_v1_node_detached_tend_stream *stream, const hydra_status *status,
                         void *context) {
    (void)stream;
    end_leg(context, status);
}

/* A Run for no `order`. */
static hydra_call *call_node(leg *leg, const node *node, const Hydra__V1__DetachedOrder *order,
                             hydra_status *status) {
    static const hydra_v1_node_execution_run_callbacks run_callbacks = {
        .message = on_run_progress, .writable = on_run_writable, .done = on_run_done};
    static const hydra_v1_node_detached_tend_callbacks tend_callbacks = {
        .message = on_tend_progress, .done = on_tend_done};
    if (!node || !node->channel) {
        hydra_status_set(status, HYDRA_UNAVAILABLE, "%s",
                         node ? "unreachable: the node is down"
                              : "no such node; see \"hydractl nodes\"");
        return NULL;
    }
    if (order) {
        hydra_v1_node_detached_tend_stream *stream = hydra_v1_node_detached_tend_async(
            node->channel, order, NULL, &tend_callbacks, leg, status);
        return stream ? stream->base : NULL;
    }
    leg->run = hydra_v1_node_execution_run_async(node->channel, NULL, &run_callbacks, leg, status);
    return leg->run ? leg->run->base : NULL;
}

static void start_legs(fan_out *fan_out, const Hydra__V1__DetachedOrder *order) {
    node **nodes = nodes_named(fan_out->manager, fan_out->names);
    for (size_t i = 0; i < fan_out->leg_count && !fan_out->is_cancelled; i++) {
        leg *leg = &fan_out->legs[i];
        hydra_status status;
        leg->call = call_node(leg, nodes[i], order, &status);
        if (leg->call) {
            fan_out->open_count++;
        } else {
            send_failure(leg, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, status.message);
        }
    }
    free(nodes);
    fan_out->has_started = true;
}

void fan_out_run(fan_out *fan_out, const Hydra__V1__RunRequest *request) {
    start_legs(fan_out, NULL);
    broadcast(fan_out, request);
    if (!fan_out->held_request) {
        hydra_call_resume(fan_out->call);
    }
    fan_out_advance(fan_out);
}

void fan_out_tend(fan_out *fan_out, const Hydra__V1__DetachedOrder *order) {
    fan_out->detached_id = order->id;
    start_legs(fan_out, order);
    fan_out_advance(fan_out);
}

fan_out *fan_out_create(manager *manager, hydra_call *call, event_sender *send,
                        hydra_nodeset *names) {
    fan_out *fan_out = allocate(1, sizeof *fan_out);
    *fan_out = (struct fan_out){.manager = manager, .call = call, .send = send, .names = names};
    STAILQ_INIT(&fan_out->held);
    fan_out->leg_count = hydra_nodeset_count(names);
    fan_out->legs = allocate(fan_out->leg_count, sizeof(leg));
    for (size_t i = 0; i < fan_out->leg_count; i++) {
        fan_out->legs[i] = (leg){.fan_out = fan_out, .name = hydra_nodeset_name(names, i)};
    }
    return fan_out;
}

void fan_out_destroy(fan_out *fan_out) {
    if (fan_out) {
        hydra_nodeset_destroy(fan_out->names);
        free(fan_out->legs);
        free(fan_out);
    }
}
