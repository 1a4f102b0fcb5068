/* Joining two streaming calls, so that each slows the other. */
#include "cluster/program/relay.h"

#include <inttypes.h>

#include "cluster/program/memory.h"
#include "cluster/skeleton/common.h"
#include "hydra/v1/skeleton.hydra.h"

static const hydra_method raw_exchange = {
    .name = "hydra.v1.Items/ExchangeItems",
    .request = &hydra_raw_message_descriptor,
    .reply = &hydra_raw_message_descriptor,
    .flags = HYDRA_STREAMS_REQUESTS | HYDRA_STREAMS_REPLIES,
};

typedef struct relay_end {
    hydra_call *call;       /* NULL once it is given up */
    ProtobufCMessage *held; /* for this call, which was full. The other is paused meanwhile */
} relay_end;

struct relay {
    relay_end worker;
    relay_end client;
    bool is_on_node;
    bool worker_has_ended;
    int open_calls;           /* those whose last event is still to come */
    ProtobufCBinaryData news; /* an encoded WorkerMessage that waits for room */
    void (*ended)(const hydra_status *status, void *context);
    void *context;
};

static void pass_on(const ProtobufCMessage *message, relay_end *from, relay_end *to) {
    if (from->call && to->call && hydra_stub_send(to->call, message) == HYDRA_FULL) {
        to->held = copy_message(message);
        hydra_call_pause(from->call);
    }
}

static void flush(relay_end *from, relay_end *to) {
    if (!to->held || (to->call && hydra_stub_send(to->call, to->held) == HYDRA_FULL)) {
        return;
    }
    hydra_message_free(to->held);
    to->held = NULL;
    if (from->call) {
        hydra_call_resume(from->call);
    }
}

static void flush_news(relay *relay) {
    hydra_raw_message message = HYDRA_RAW_MESSAGE_INIT;
    message.data = relay->news.data;
    message.size_bytes = relay->news.len;
    if (message.data && hydra_stub_send(relay->client.call, &message.base) != HYDRA_FULL) {
        free(relay->news.data);
        relay->news.data = NULL;
    }
}

void relay_tell(relay *relay, const Hydra__V1__NodeNews *news) {
    Hydra__V1__WorkerMessage message = HYDRA__V1__WORKER_MESSAGE__INIT;
    hydra__v1__worker_message__set_news(&message, (Hydra__V1__NodeNews *)news);
    free(relay->news.data);
    relay->news.data = must(hydra_message_encode(&message.base, &relay->news.len, NULL));
    flush_news(relay);
}

static void pass_on_end(relay *relay) {
    if (relay->worker_has_ended && relay->client.call && !relay->client.held) {
        hydra_call_close_send(relay->client.call);
    }
}

static void release(relay *relay) {
    if (--relay->open_calls == 0) {
        hydra_message_free(relay->worker.held);
        hydra_message_free(relay->client.held);
        free(relay->news.data);
        free(relay);
    }
}

/* Unless the job is no run or has given up on the worker, it should call again. */
static void finish(hydra_call *call, const hydra_status *status) {
    bool is_final = status->code == HYDRA_FAILED_PRECONDITION || status->code == WORKER_OUTRUN;
    if (status->code == HYDRA_OK) {
        hydra_call_finish(call);
    } else {
        hydra_call_fail(call, is_final ? status->code : HYDRA_ABORTED, "%s", status->message);
    }
}

static void finish_worker_call(relay *relay, const hydra_status *status) {
    if (relay->worker.call) {
        finish(relay->worker.call, status);
        relay->worker.call = NULL;
        flush(&relay->client, &relay->worker);
    }
}

/* The node has lost the worker itself, and says so by ending the requests. */
static void lose_worker(relay *relay, const hydra_status *reason) {
    finish_worker_call(relay, reason);
    if (relay->is_on_node) {
        relay->worker_has_ended = true;
        pass_on_end(relay);
    } else if (relay->client.call) {
        hydra_call_cancel(relay->client.call);
    }
}

static void on_worker_event(hydra_call *call, const hydra_event *event, const void *callbacks,
                            void *context) {
    (void)call;
    (void)callbacks;
    relay *relay = context;
    switch (event->type) {
    case HYDRA_EVENT_MESSAGE:
        pass_on(event->message, &relay->worker, &relay->client);
        break;
    case HYDRA_EVENT_WRITABLE:
        flush(&relay->client, &relay->worker);
        break;
    case HYDRA_EVENT_END:
        relay->worker_has_ended = true;
        pass_on_end(relay);
        break;
    case HYDRA_EVENT_CANCELLED:
        lose_worker(relay, event->status);
        break;
    case HYDRA_EVENT_DONE:
        release(relay);
        break;
    }
}

static void on_client_event(hydra_call *call, const hydra_event *event, const void *callbacks,
                            void *context) {
    (void)callbacks;
    relay *relay = context;
    if (event->type == HYDRA_EVENT_MESSAGE) {
        pass_on(event->message, &relay->client, &relay->worker);
    } else if (event->type == HYDRA_EVENT_WRITABLE) {
        flush_news(relay);
        flush(&relay->worker, &relay->client);
        pass_on_end(relay);
    } else if (event->type == HYDRA_EVENT_DONE) {
        relay->client.call = NULL;
        finish_worker_call(relay, event->status);
        relay->ended(event->status, relay->context);
        hydra_call_destroy(call);
        release(relay);
    }
}

static void add_metadata(hydra_metadata *metadata, const char *key, char *value) {
    if (hydra_metadata_add(metadata, key, value) == HYDRA_RESOURCE_EXHAUSTED) {
        out_of_memory();
    }
    free(value);
}

static hydra_call *call_onward(relay *relay, const relay_route *route, hydra_status *status) {
    hydra_metadata *metadata = must(hydra_metadata_create());
    add_metadata(metadata, WORKER_JOB_KEY, format_text("%" PRId64, route->job));
    add_metadata(metadata, WORKER_TASK_KEY, format_text("%" PRId64, route->task));
    if (route->node) {
        add_metadata(metadata, WORKER_NODE_KEY, copy_text(route->node));
    }
    hydra_listener listener = {
        .dispatch = on_client_event, .context = relay, .takes_messages = true};
    hydra_call_options options = {.metadata = metadata};
    hydra_call *call = hydra_stub_open(route->channel, &raw_exchange, NULL, &listener, &options,
                                       sizeof options, status);
    hydra_metadata_destroy(metadata);
    return call;
}

relay *relay_start(hydra_call *call, const relay_route *route) {
    relay *relay = allocate(1, sizeof *relay);
    hydra_status status;
    relay->client.call = call_onward(relay, route, &status);
    if (!relay->client.call) {
        finish(call, &status);
        free(relay);
        return NULL;
    }
    relay->ended = route->ended;
    relay->context = route->context;
    relay->worker.call = call;
    relay->is_on_node = !route->node;
    relay->open_calls = 2;
    hydra_stub_listen(
        call,
        &(hydra_listener){.dispatch = on_worker_event, .context = relay, .takes_messages = true});
    return relay;
}

static void invoke(hydra_call *call, const ProtobufCMessage *request, const void *handlers,
                   void *state) {
    (void)request;
    relay_handler *const *handler = handlers;
    (*handler)(call, state);
}

void relay_serve(hydra_server *server, relay_handler *handler, void *state) {
    hydra_binding binding = {.method = &raw_exchange, .invoke = invoke};
    hydra_stub_serve(server, &hydra_v1_items_service, &binding, 1, &handler, sizeof handler, state);
}
