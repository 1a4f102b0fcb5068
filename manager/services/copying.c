/*
 * The Copying service: joins the caller's stream to a node's. A side whose piece does not fit is
 * paused, so the manager holds one piece each way.
 */

#include "cluster/program/memory.h"
#include "hydra/v1/copy.hydra.h"
#include "manager/nodes.h"
#include "manager/services/services.h"

typedef struct relay {
    manager *manager;
    hydra_v1_copying_copy_call *caller; /* NULL once finished */
    hydra_v1_copying_copy_stream *node; /* NULL before the order, and after its end */
    int references;

    Hydra__V1__CopyRequest *held_request;
    bool caller_ended;
    Hydra__V1__CopyResponse *held_response;
    bool node_ended;
    hydra_status result;
} relay;

static void release(relay *relay) {
    if (--relay->references == 0) {
        hydra_message_free(relay->held_request);
        hydra_message_free(relay->held_response);
        free(relay);
    }
}

static void finish(relay *relay, const hydra_status *status) {
    if (relay->caller && status->code == HYDRA_OK) {
        hydra_call_finish(relay->caller->base);
    } else if (relay->caller) {
        fail_call(relay->caller->base, status);
    }
    relay->caller = NULL;
    if (relay->node) {
        hydra_call_cancel(relay->node->base);
    }
}

/* ---- From the node ---- */

static void on_response(hydra_v1_copying_copy_stream *stream,
                        const Hydra__V1__CopyResponse *response, void *context) {
    relay *relay = context;
    if (relay->caller && hydra_v1_copying_copy_send(relay->caller, response) == HYDRA_FULL) {
        relay->held_response = copy_message(&response->base);
        hydra_call_pause(stream->base);
    }
}

static void on_caller_writable(hydra_v1_copying_copy_call *call, void *context) {
    relay *relay = context;
    if (!relay->caller || !relay->held_response ||
        hydra_v1_copying_copy_send(call, relay->held_response) == HYDRA_FULL) {
        return;
    }
    hydra_message_free(relay->held_response);
    relay->held_response = NULL;
    if (relay->node_ended) {
        finish(relay, &relay->result);
    } else {
        hydra_call_resume(relay->node->base);
    }
}

static void on_node_done(hydra_v1_copying_copy_stream *stream, const hydra_status *status,
                         void *context) {
    relay *relay = context;
    hydra_call_destroy(stream->base);
    relay->node = NULL;
    relay->node_ended = true;
    relay->result = *status;
    if (status->code == HYDRA_UNAVAILABLE || status->code == HYDRA_CANCELLED) {
        hydra_status_set(&relay->result, HYDRA_ABORTED, "the node was lost during the copy");
    }
    if (!relay->held_response || status->code != HYDRA_OK) {
        finish(relay, &relay->result);
    }
    release(relay);
}

/* ---- To the node ---- */

static void on_node_writable(hydra_v1_copying_copy_stream *stream, void *context) {
    relay *relay = context;
    if (!relay->caller || !relay->held_request ||
        hydra_v1_copying_copy_write(stream, relay->held_request) == HYDRA_FULL) {
        return;
    }
    hydra_message_free(relay->held_request);
    relay->held_request = NULL;
    if (relay->caller_ended) {
        hydra_call_close_send(stream->base);
    }
    hydra_call_resume(relay->caller->base);
}

static bool call_node(relay *relay, const Hydra__V1__CopyOrder *order, hydra_status *status) {
    static const hydra_v1_copying_copy_callbacks callbacks = {
        .message = on_response, .writable = on_node_writable, .done = on_node_done};
    if (!order) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the first request has no order");
    }
    const node *node = nodes_find_member(relay->manager, order->node);
    if (!node || !node->channel) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION, "%s",
                                node ? "unreachable: the node is down"
                                     : "no such node; see \"hydractl nodes\"");
    }
    relay->node = hydra_v1_copying_copy_async(node->channel, NULL, &callbacks, relay, status);
    relay->references += relay->node != NULL;
    return relay->node != NULL;
}

static void on_request(hydra_v1_copying_copy_call *call, const Hydra__V1__CopyRequest *request,
                       void *context) {
    relay *relay = context;
    if (!relay->caller || relay->node_ended) {
        return;
    }
    hydra_status status;
    if (!relay->node && !call_node(relay, request->order, &status)) {
        finish(relay, &status);
    } else if (hydra_v1_copying_copy_write(relay->node, request) == HYDRA_FULL) {
        relay->held_request = copy_message(&request->base);
        hydra_call_pause(call->base);
    }
}

static void on_caller_end(hydra_v1_copying_copy_call *call, void *context) {
    (void)call;
    relay *relay = context;
    relay->caller_ended = true;
    if (!relay->node && !relay->node_ended) {
        finish(relay, &(hydra_status){HYDRA_INVALID_ARGUMENT, "the call has no order"});
    } else if (relay->node && !relay->held_request) {
        hydra_call_close_send(relay->node->base);
    }
}

/* ---- The call ---- */

static void on_cancelled(hydra_v1_copying_copy_call *call, const hydra_status *reason,
                         void *context) {
    (void)call;
    finish(context, reason);
}

static void on_caller_done(hydra_v1_copying_copy_call *call, void *context) {
    (void)call;
    release(context);
}

static void handle_copy(hydra_v1_copying_copy_call *call, void *state) {
    static const hydra_v1_copying_copy_events events = {.message = on_request,
                                                        .end = on_caller_end,
                                                        .writable = on_caller_writable,
                                                        .cancelled = on_cancelled,
                                                        .done = on_caller_done};
    relay *relay = allocate(1, sizeof *relay);
    *relay = (struct relay){.manager = state, .caller = call, .references = 1};
    hydra_v1_copying_copy_listen(call, &events, relay);
}

void copying_serve(manager *manager) {
    hydra_v1_copying_serve(manager->server, &(hydra_v1_copying_handlers){.copy = handle_copy},
                           manager);
}
