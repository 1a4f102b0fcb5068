/* Relaying one request to a worker as a call, and the call's events back. */
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc/base/status.h"
#include "rpc/core/channel.h"
#include "rpc/core/http/private.h"

static void drop_message(exchange *exchange) {
    hy_parcel_destroy(&exchange->gateway->endpoint->budget, exchange->message);
    exchange->message = NULL;
}

static void close_bridge(exchange *exchange) {
    if (exchange->bridge) {
        hydra_status reason;
        hydra_status_set(&reason, HYDRA_CANCELLED, "the HTTP request is over");
        exchange->bridge->owner = NULL;
        hy_connection_close(exchange->bridge, &reason);
    }
}

static void conclude(exchange *exchange, const hydra_raw_message *reply,
                     const hydra_status *status) {
    if (exchange->client) {
        exchange->client->exchange = NULL;
        if (exchange->client->request) {
            hy_exchange_write_end(exchange, reply, status);
        }
    }
    hydra_call_destroy(exchange->call);
    hydra_channel_destroy(exchange->channel);
    close_bridge(exchange);
    drop_message(exchange);
    hy_buffer_free(&exchange->metadata.entries);
    hy_buffer_free(&exchange->headers.entries);
    hy_buffer_free(&exchange->trailers.entries);
    free((char *)exchange->method.name);
    free(exchange);
}

void hy_exchange_abandon(exchange *exchange) {
    exchange->client = NULL;
    if (exchange->call) {
        hydra_call_cancel(exchange->call);
    } else {
        conclude(exchange, NULL, NULL);
    }
}

static void on_written(struct evhttp_connection *connection, void *context) {
    (void)connection;
    http_client *client = context;
    if (client->exchange) {
        hydra_call_resume(client->exchange->call);
    }
}

static void relay_reply(exchange *exchange, const hydra_raw_message *reply) {
    http_client *client = exchange->client;
    if (!client || !client->request || client->is_cut_off ||
        !hy_exchange_write_message(exchange, reply, on_written, &exchange->bad_reply)) {
        hydra_call_cancel(exchange->call);
    } else if (evbuffer_get_length(bufferevent_get_output(client->socket)) >=
               exchange->gateway->rules->send_queue_bytes) {
        hydra_call_pause(exchange->call);
    }
}

static void on_call_event(hydra_call *call, const hydra_event *event, const void *callbacks,
                          void *context) {
    (void)call;
    (void)callbacks;
    exchange *exchange = context;
    const hydra_raw_message *reply = (const hydra_raw_message *)event->message;
    if (event->type == HYDRA_EVENT_MESSAGE) {
        relay_reply(exchange, reply);
    } else if (event->type == HYDRA_EVENT_DONE) {
        conclude(exchange, reply,
                 exchange->bad_reply.code != HYDRA_OK ? &exchange->bad_reply : event->status);
    }
}

static void on_bridge_ready(connection *bridge) {
    exchange *exchange = bridge->owner;
    hydra_raw_message request = HYDRA_RAW_MESSAGE_INIT;
    if (exchange->message) {
        request.data = exchange->message->data;
        request.size_bytes = exchange->message->size;
    }
    hydra_listener listener = {
        .dispatch = on_call_event, .context = exchange, .takes_messages = true};
    hydra_call_options options = {
        .timeout_ms = exchange->timeout_ms,
        .metadata = &exchange->metadata,
        .headers = &exchange->headers,
        .trailers = &exchange->trailers,
    };
    hydra_status status;
    if ((exchange->channel = hy_channel_open_over(bridge, &status))) {
        exchange->call = hydra_stub_open(exchange->channel, &exchange->method, &request.base,
                                         &listener, &options, sizeof options, &status);
    }
    drop_message(exchange);
    if (!exchange->call) {
        conclude(exchange, NULL, &status);
    }
}

static void on_bridge_closed(connection *bridge, const hydra_status *reason) {
    exchange *exchange = bridge->owner;
    if (exchange) {
        exchange->bridge = NULL;
        if (!exchange->call) {
            conclude(exchange, NULL, reason);
        }
    }
}

static const connection_events bridge_events = {.ready = on_bridge_ready,
                                                .closed = on_bridge_closed};

static relay *create_relay(const exchange *exchange) {
    const tls_link *tls = exchange->client->tls;
    const char *name = tls ? tls->peer_name : NULL;
    size_t name_size = name ? strlen(name) + 1 : 0;
    relay *relay = calloc(1, sizeof *relay + name_size);
    if (!relay) {
        return NULL;
    }
    relay->fault = exchange->fault;
    hy_socket_address_format(&exchange->client->address, relay->address);
    relay->peer = (hydra_peer){.address = relay->address, .encrypted = tls != NULL};
    if (name) {
        relay->peer.name = memcpy(relay->name, name, name_size);
        relay->peer.fingerprint =
            memcpy(relay->fingerprint, tls->peer_fingerprint, sizeof relay->fingerprint);
    }
    return relay;
}

static bool open_bridge(exchange *exchange, hydra_status *status) {
    gateway *gateway = exchange->gateway;
    const socket_address *peer = &exchange->client->address;
    relay *relay = create_relay(exchange);
    int ends[2];
    if (!relay || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) {
        hydra_status_set(status, HYDRA_UNAVAILABLE, "cannot take the request: %s",
                         hy_error_text(errno));
        free(relay);
        return false;
    }
    hy_workers_take_relayed(gateway->server, ends[0], peer, relay);
    exchange->bridge = hy_connection_adopt(gateway->loop, gateway->endpoint, ends[1], peer, status);
    if (exchange->bridge) {
        exchange->bridge->events = &bridge_events;
        exchange->bridge->owner = exchange;
    }
    return exchange->bridge != NULL;
}

void hy_exchange_start(http_client *client) {
    exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange) {
        hy_http_client_cut_off(client);
        return;
    }
    exchange->gateway = client->gateway;
    exchange->client = client;
    client->exchange = exchange;
    bool is_call = hy_exchange_read(exchange, client->request);
    struct evbuffer *body = evhttp_request_get_input_buffer(client->request);
    evbuffer_drain(body, evbuffer_get_length(body));
    hydra_status status;
    if (!is_call) {
        conclude(exchange, NULL, &exchange->fault);
    } else if (!open_bridge(exchange, &status)) {
        conclude(exchange, NULL, &status);
    }
}
