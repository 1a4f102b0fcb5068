/* Channels. */
#include "rpc/core/channel.h"

#include <stdlib.h>
#include <string.h>

#include "rpc/base/options.h"
#include "rpc/base/references.h"
#include "rpc/base/status.h"
#include "rpc/core/call.h"
#include "rpc/core/server.h"

static bool explain_lost_reverse(const hydra_channel *channel, hydra_status *status) {
    return hydra_status_set(status, HYDRA_UNAVAILABLE, "the connection from %s has closed",
                            channel->reversed->address);
}

bool hy_channel_check_usable(const hydra_channel *channel, hydra_status *status) {
    if (channel->is_closed) {
        return hydra_status_set(status, HYDRA_CANCELLED, "the channel is being destroyed");
    }
    return !channel->reversed || !channel->reversed->is_closed ||
           explain_lost_reverse(channel, status);
}

static void attach(hydra_call *call, connection *connection) {
    hy_list_append(&call->channel->calls, &call->queue_link);
    call->carrier = connection;
    connection->carried_count++;
    hy_session_add(&connection->session, &call->stream);
}

static void end_for_closing(hydra_call *call) {
    hy_call_abort(call, HYDRA_CANCELLED, "%s was cancelled: its channel was destroyed",
                  call->method_name);
}

static bool is_balanced(const hydra_channel *channel) {
    return channel->balancer.policy != HYDRA_FIRST_TO_ANSWER;
}

static connection *choose_connection(const hydra_call *call) {
    hydra_channel *channel = call->channel;
    if (is_balanced(channel)) {
        return hy_balancer_choose(&channel->balancer, call->carrier);
    }
    connection *only = channel->reversed ? channel->reversed : channel->current;
    return only && hy_connection_takes_calls(only) ? only : NULL;
}

static void seek_connection(hydra_channel *channel, dial_pace pace) {
    if (channel->reception) {
        hy_reception_start(channel->reception);
    } else {
        hy_dialer_dial(channel->dialer, pace);
    }
}

void hy_channel_route_call(hydra_call *call) {
    hydra_channel *channel = call->channel;
    if (channel->is_closed) {
        end_for_closing(call);
    }
    if (hy_call_has(call, CALL_ENDING)) {
        return;
    }
    hy_list_remove(&call->queue_link);
    connection *connection = choose_connection(call);
    if (connection) {
        attach(call, connection);
    } else if (channel->reversed) {
        hydra_status status;
        explain_lost_reverse(channel, &status);
        hy_call_end(call, &status);
    } else {
        hy_list_append(&channel->waiting_calls, &call->queue_link);
        seek_connection(channel, call->waits_for_ready ? DIAL_AFTER_BACKOFF : DIAL_SOON);
    }
}

void hy_channel_start_call(hydra_call *call) {
    call->is_started = true;
    hy_retry_begin(call);
    hy_call_start_deadline(call);
    hy_channel_route_call(call);
}

static hydra_call *pop_call(list *calls) {
    list *link = hy_list_pop(calls);
    return link ? CONTAINER_OF(link, hydra_call, queue_link) : NULL;
}

static void on_connection_closed(connection *connection, const hydra_status *reason) {
    hydra_channel *channel = connection->owner;
    if (channel->current == connection) {
        channel->current = NULL;
    }
    hy_balancer_on_closed(&channel->balancer, connection);
    if (!channel->is_closed) {
        hy_log(channel->endpoint, HYDRA_LOG_DEBUG, "%s", reason->message);
    }
}

static const connection_events own_connection_events = {.closed = on_connection_closed};

void hy_channel_on_connected(void *channel_pointer, connection *connection,
                             const candidate *server) {
    hydra_channel *channel = channel_pointer;
    connection->events = &own_connection_events;
    connection->owner = channel;
    hy_list_append(&channel->connections, &connection->link);
    hy_status_clear(&channel->dial_failure);
    if (is_balanced(channel)) {
        hy_dialer_stop(channel->dialer);
        hy_balancer_adopt(&channel->balancer, connection, server);
    } else {
        channel->current = connection;
        channel->current_server = *server;
    }
    hy_log(channel->endpoint, HYDRA_LOG_DEBUG, "connected to %s", connection->address);
    for (hydra_call *call;
         hy_connection_takes_calls(connection) && (call = pop_call(&channel->waiting_calls));) {
        if (!hy_call_has(call, CALL_ENDING)) {
            attach(call, connection);
            hy_call_nudge(call);
        }
    }
    if (!hy_list_is_empty(&channel->waiting_calls)) {
        seek_connection(channel, DIAL_SOON);
    }
}

void hy_channel_on_dial_failed(void *owner, const hydra_status *status) {
    hydra_channel *channel = owner;
    hy_status_copy(&channel->dial_failure, status);
    hy_log(channel->endpoint, HYDRA_LOG_DEBUG, "%s", status->message);
    list disappointed;
    hy_list_init(&disappointed);
    hy_list_move(&disappointed, &channel->waiting_calls);
    for (hydra_call *call; (call = pop_call(&disappointed));) {
        if (call->waits_for_ready) {
            hy_channel_route_call(call);
        } else {
            hy_call_end(call, status);
        }
    }
}

static bool current_has_moved(const hydra_channel *channel) {
    const candidate *server = &channel->current_server;
    return channel->current && server->instance != 0 && !hy_dialer_lists(channel->dialer, server) &&
           hy_resolver_findings(server->source)->found.count > 0;
}

/* A name service is only a hint, so it never ends a call: it only says where the next ones go. */
static void on_findings_changed(void *owner) {
    hydra_channel *channel = owner;
    hy_balancer_update(&channel->balancer);
    if (current_has_moved(channel)) {
        hy_session_drain_when_idle(&channel->current->session);
        channel->current = NULL;
    }
}

static const dialer_events own_dialer_events = {.connected = hy_channel_on_connected,
                                                .failed = hy_channel_on_dial_failed,
                                                .changed = on_findings_changed};

static void close_on_loop(task *closing) {
    hydra_channel *channel = CONTAINER_OF(closing, hydra_channel, closing);
    hy_list_move(&channel->calls, &channel->waiting_calls);
    for (hydra_call *call; (call = pop_call(&channel->calls));) {
        end_for_closing(call);
        hy_call_await_outcome(call);
        hy_call_advance(call);
    }
    hy_balancer_stop(&channel->balancer);
    hy_dialer_destroy(channel->dialer);
    channel->dialer = NULL;
    hy_reception_destroy(channel->reception);
    channel->reception = NULL;
    hy_connection_close_all(&channel->connections, "the client closed its channel");
    hy_channel_release(channel);
}

static hydra_channel *allocate(hydra_status *status) {
    hydra_channel *channel = calloc(1, sizeof *channel);
    if (!channel) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    channel->references = 1;
    hy_balancer_init(&channel->balancer, channel, HYDRA_FIRST_TO_ANSWER);
    hy_list_init(&channel->connections);
    hy_list_init(&channel->waiting_calls);
    hy_list_init(&channel->calls);
    hy_task_init(&channel->closing, close_on_loop);
    return channel;
}

static bool configure(hydra_channel *channel, const hydra_channel_options *options,
                      size_t limits_size, hydra_status *status) {
    endpoint *endpoint = hy_endpoint_create(options->limits, limits_size, status);
    if (!(channel->endpoint = endpoint)) {
        return false;
    }
    if ((endpoint->tls = hy_tls_retain(options->tls))) {
        hy_tls_take_for_channel(endpoint->tls);
    }
    endpoint->log = options->log;
    endpoint->log_context = options->context;
    if (!hy_interceptors_copy(&endpoint->client_interceptors, options->interceptors,
                              options->interceptor_count, status)) {
        return false;
    }
    if (options->server) {
        if (options->server->given_loop && options->server->given_loop != options->loop) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "the channel's `server` has a `loop`, so the channel needs the "
                                    "same one: its handlers run where the channel does");
        }
        endpoint->registry = hy_registry_retain(options->server->endpoint->registry);
        if (!hy_registry_seal(endpoint->registry, status)) {
            return false;
        }
    }
    return hy_metadata_extend(&channel->metadata, hy_metadata_bytes(options->metadata)) ||
           hy_status_out_of_memory(status);
}

static bool set_policies(hydra_channel *channel, const hydra_channel_options *options,
                         hydra_status *status) {
    if ((unsigned)options->balancing > HYDRA_LEAST_LOADED) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "balancing is %d; give HYDRA_FIRST_TO_ANSWER, HYDRA_ROUND_ROBIN or "
                                "HYDRA_LEAST_LOADED",
                                (int)options->balancing);
    }
    channel->balancer.policy = options->balancing;
    channel->waits_for_ready = options->wait_for_ready;
    return hy_retry_configure(&channel->retrying, options, status);
}

static bool take_loop(hydra_channel *channel, hydra_loop *given, hydra_status *status) {
    hydra_loop *loop = given ? given : hy_loop_create_with_thread("hydra-channel", status);
    channel->has_own_thread = loop && !given;
    channel->loop = loop ? hy_loop_retain(loop) : NULL;
    return loop != NULL;
}

static bool take_target(hydra_channel *channel, const char *target, hydra_status *status) {
    if (!strncmp(target, LISTEN_PREFIX, strlen(LISTEN_PREFIX))) {
        channel->reception = hy_reception_create(target + strlen(LISTEN_PREFIX), channel, status);
        return channel->reception != NULL;
    }
    channel->dialer = hy_dialer_create(target, channel->loop, channel->endpoint, &own_dialer_events,
                                       channel, status);
    return channel->dialer != NULL;
}

hydra_channel *hydra_channel_open_sized(const char *target, const hydra_channel_options *given,
                                        size_t options_size, size_t limits_size,
                                        hydra_status *status) {
    hydra_channel_options options;
    hydra_channel *channel = hy_options_read(&options, sizeof options, given, options_size, status)
                                 ? allocate(status)
                                 : NULL;
    if (channel &&
        !(configure(channel, &options, limits_size, status) &&
          set_policies(channel, &options, status) && take_loop(channel, options.loop, status) &&
          take_target(channel, target ? target : "", status))) {
        hy_loop_end_thread(channel->has_own_thread ? channel->loop : NULL, true);
        hy_channel_release(channel);
        return NULL;
    }
    return channel;
}

hydra_channel *hy_channel_open_over(connection *connection, hydra_status *status) {
    hydra_channel *channel = allocate(status);
    if (channel) {
        channel->loop = hy_loop_retain(connection->loop);
        channel->endpoint = hy_endpoint_retain(connection->endpoint);
        channel->reversed = hy_connection_retain(connection);
    }
    return channel;
}

hydra_channel *hydra_channel_open_reverse(hydra_call *call, hydra_status *status) {
    if (hy_call_is_client(call)) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "only a handler's call can be reversed");
        return NULL;
    }
    return hy_channel_open_over(call->connection, status);
}

typedef struct recheck {
    hydra_channel *channel; /* a reference */
    int64_t timeout_ms;
} recheck;

static void recheck_on_loop(void *context) {
    recheck *recheck = context;
    hydra_channel *channel = recheck->channel;
    for (list *link = channel->connections.next; link != &channel->connections; link = link->next) {
        hy_connection_check_path(CONTAINER_OF(link, connection, link), recheck->timeout_ms);
    }
    if (channel->dialer) {
        hy_dialer_restart(channel->dialer);
    }
    hy_balancer_restart(&channel->balancer);
    hy_channel_release(channel);
    free(recheck);
}

bool hydra_channel_recheck(hydra_channel *channel, int64_t timeout_ms) {
    recheck *recheck = malloc(sizeof *recheck);
    if (!recheck) {
        return false;
    }
    *recheck = (struct recheck){hy_channel_retain(channel), timeout_ms};
    if (!hydra_loop_post(channel->loop, recheck_on_loop, recheck)) {
        hy_channel_release(channel);
        free(recheck);
        return false;
    }
    return true;
}

void hydra_channel_destroy(hydra_channel *channel) {
    if (!channel) {
        return;
    }
    hydra_loop *loop = hy_loop_retain(channel->loop);
    channel->is_closed = true;
    bool has_own_thread = channel->has_own_thread;
    bool waits = hy_current_loop == NULL; /* two loops must not wait for each other */
    hy_loop_post(loop, &channel->closing);
    if (has_own_thread) {
        hy_loop_end_thread(loop, waits);
    } else if (waits) {
        hy_loop_catch_up(loop);
    }
    hy_loop_release(loop);
}

hydra_channel *hy_channel_retain(hydra_channel *channel) {
    hy_reference_add(&channel->references);
    return channel;
}

void hy_channel_release(hydra_channel *channel) {
    if (channel && hy_reference_drop(&channel->references)) {
        hy_connection_release(channel->reversed);
        hy_endpoint_release(channel->endpoint);
        hy_loop_release(channel->loop);
        hy_buffer_free(&channel->metadata.entries);
        free(channel);
    }
}
