/*
 * Relaying one request to a worker as a call, and the call's events back. The call opens without
 * its message, which is converted and sent only when the worker has admitted the caller.
 */
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <unistd.h>

#include "rpc/base/status.h"
#include "rpc/core/call.h"
#include "rpc/core/channel.h"
#include "rpc/core/http/private.h"

static void close_bridge(exchange *exchange) {
    if (exchange->relay) {
        exchange->relay->owner = NULL;
        hy_relay_release(exchange->relay);
    }
    if (exchange->bridge) {
        hydra_status reason;
        hydra_status_set(&reason, HYDRA_CANCELLED, "the HTTP request is over");
        exchange->bridge->owner = NULL;
        hy_connection_close(exchange->bridge, &reason);
    }
}

static void conclude(exchange *exchange, const slice *reply, const hydra_status *status) {
    if (exchange->relay && !exchange->relay->is_admitted) {
        exchange->fault_http_code = 0; /* it would tell a stranger which methods exist */
    }
    if (exchange->client) {
        exchange->client->exchange = NULL;
        if (exchange->client->request) {
            hy_exchange_write_end(exchange, reply, status);
        }
    }
    hydra_call_destroy(exchange->call);
    hydra_channel_destroy(exchange->channel);
    close_bridge(exchange);
    hy_conversion_clear(&exchange->conversion);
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
        hy_conversion_cancel(&exchange->conversion);
    } else {
        conclude(exchange, NULL, NULL);
    }
}

static bool is_awaited(const exchange *exchange) {
    const http_client *client = exchange->client;
    return client && client->request && !client->is_cut_off;
}

/* Ends the call, and takes the place of its status even if it is over already. */
static void fail(exchange *exchange, const hydra_status *status) {
    hy_status_copy(&exchange->result, status);
    hy_call_end(exchange->call, status);
}

/* Replies wait while one is being converted, or while the client is behind. */
static void pace(exchange *exchange) {
    if (exchange->conversion.is_away || !is_awaited(exchange) ||
        evbuffer_get_length(bufferevent_get_output(exchange->client->socket)) >=
            exchange->gateway->rules->send_queue_bytes) {
        hydra_call_pause(exchange->call);
    } else {
        hydra_call_resume(exchange->call);
    }
}

static void on_written(struct evhttp_connection *connection, void *context) {
    (void)connection;
    http_client *client = context;
    if (client->exchange) {
        pace(client->exchange);
    }
}

static void carry_on(exchange *exchange) {
    hy_conversion_clear(&exchange->conversion);
    if (exchange->is_over) {
        conclude(exchange, NULL, &exchange->result);
    } else {
        pace(exchange);
    }
}

static void on_request_converted(conversion *conversion) {
    exchange *exchange = CONTAINER_OF(conversion, struct exchange, conversion);
    if (conversion->fault.code != HYDRA_OK) {
        hy_call_end(exchange->call, &conversion->fault);
    } else if (!exchange->is_over) {
        hydra_raw_message request = HYDRA_RAW_MESSAGE_INIT;
        request.data = conversion->bytes.data;
        request.size_bytes = conversion->bytes.size;
        hy_call_send_last(exchange->call, &request.base);
    }
    carry_on(exchange);
}

static void on_invited(void *context) {
    exchange *exchange = context;
    hy_conversion_start(&exchange->conversion, on_request_converted);
}

static void on_streamed_reply_converted(conversion *conversion) {
    exchange *exchange = CONTAINER_OF(conversion, struct exchange, conversion);
    if (conversion->fault.code == HYDRA_OK && is_awaited(exchange) &&
        !hy_exchange_write_message(exchange, conversion->bytes, on_written)) {
        hy_status_out_of_memory(&conversion->fault);
    }
    if (conversion->fault.code != HYDRA_OK) {
        fail(exchange, &conversion->fault);
    }
    carry_on(exchange);
}

static void on_only_reply_converted(conversion *conversion) {
    conclude(CONTAINER_OF(conversion, exchange, conversion),
             conversion->fault.code == HYDRA_OK ? &conversion->bytes : NULL, &conversion->fault);
}

static void convert_reply(exchange *exchange, const hydra_raw_message *reply,
                          void (*finished)(conversion *)) {
    conversion *conversion = &exchange->conversion;
    conversion->is_reply = true;
    conversion->json_type = exchange->form->is_json ? exchange->types->reply_type : NULL;
    conversion->bytes = (slice){reply->data, reply->size_bytes};
    hy_conversion_start(conversion, finished);
}

static void on_done(exchange *exchange, const hydra_raw_message *reply,
                    const hydra_status *status) {
    exchange->is_over = true;
    if (exchange->result.code == HYDRA_OK) {
        hy_status_copy(&exchange->result, status);
    }
    if (reply) {
        convert_reply(exchange, reply, on_only_reply_converted);
    } else if (!exchange->conversion.is_away) {
        conclude(exchange, NULL, &exchange->result);
    } else if (!exchange->conversion.is_reply) {
        hy_conversion_cancel(&exchange->conversion);
    }
}

static void on_call_event(hydra_call *call, const hydra_event *event, const void *callbacks,
                          void *context) {
    (void)call;
    (void)callbacks;
    exchange *exchange = context;
    const hydra_raw_message *reply = (const hydra_raw_message *)event->message;
    if (event->type == HYDRA_EVENT_MESSAGE) {
        convert_reply(exchange, reply, on_streamed_reply_converted);
        pace(exchange);
    } else if (event->type == HYDRA_EVENT_DONE) {
        on_done(exchange, reply, event->status);
    }
}

static void on_bridge_headers(connection *bridge) {
    exchange *exchange = bridge->owner;
    if (exchange && exchange->form->is_stream && is_awaited(exchange) &&
        !hy_exchange_start_stream(exchange)) {
        hy_http_client_cut_off(exchange->client); /* out of memory */
    }
}

static void on_bridge_ready(connection *bridge) {
    exchange *exchange = bridge->owner;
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
        exchange->call = hydra_stub_open(exchange->channel, &exchange->method, NULL, &listener,
                                         &options, sizeof options, &status);
    }
    hy_buffer_free(&exchange->metadata.entries);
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

static const connection_events bridge_events = {
    .ready = on_bridge_ready, .headers = on_bridge_headers, .closed = on_bridge_closed};

static bool open_bridge(exchange *exchange, hydra_status *status) {
    gateway *gateway = exchange->gateway;
    const socket_address *peer = &exchange->client->address;
    relay *relay = exchange->relay = hy_relay_create(gateway->loop, peer, exchange->client->tls);
    int ends[2];
    if (!relay || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) {
        return hydra_status_set(status, HYDRA_UNAVAILABLE, "cannot take the request: %s",
                                hy_error_text(errno));
    }
    relay->fault = exchange->fault;
    relay->invited = on_invited;
    relay->owner = exchange;
    hy_workers_take_relayed(gateway->server, ends[0], peer, hy_relay_retain(relay));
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
    exchange->gateway = exchange->conversion.gateway = client->gateway;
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
