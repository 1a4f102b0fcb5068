/* A gateway's life, and accepting its connections. */
#include <errno.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <unistd.h>

#include "rpc/base/clock.h"
#include "rpc/base/status.h"
#include "rpc/core/http/private.h"

/* Room for the request line and HTTP's own headers, beyond max_metadata_bytes. */
#define SPARE_HEAD_BYTES 4096

/* Out of descriptors, a listener stays readable, so the loop would spin if it did not rest. */
#define REST_US (100 * MICROSECONDS_PER_MS)

/* For a connection that there was no memory to adopt. Others have timers of their own. */
#define FALLBACK_TIMEOUT_SECONDS 10

/* The threads for conversions that would hold up the gateway's own. */
#define MOST_CONVERTERS 2

/* evhttp keeps a listener's context for itself. */
static _Thread_local gateway *this_gateway;

static struct evhttp_bound_socket *bound_at(const gateway *gateway, size_t index) {
    struct evhttp_bound_socket **all = (struct evhttp_bound_socket **)gateway->bound.data;
    return index < gateway->bound.size / sizeof(void *) ? all[index] : NULL;
}

void hy_gateway_review(gateway *gateway) {
    bool is_resting = hy_timer_is_running(&gateway->rest);
    bool accepts = gateway->client_count < gateway->rules->max_connections && !is_resting;
    if (gateway->side_door) {
        struct evconnlistener *door = evhttp_bound_socket_get_listener(gateway->side_door);
        (is_resting ? evconnlistener_disable : evconnlistener_enable)(door);
    }
    struct evhttp_bound_socket *bound;
    for (size_t i = 0; (bound = bound_at(gateway, i)); i++) {
        struct evconnlistener *listener = evhttp_bound_socket_get_listener(bound);
        (accepts ? evconnlistener_enable : evconnlistener_disable)(listener);
    }
    if (gateway->holds_server && gateway->client_count == 0) {
        gateway->holds_server = false;
        gateway->server->connection_count--;
        hy_eventfd_signal(gateway->server->attention_fd);
    }
}

static void on_rested(timer *rest) {
    hy_gateway_review(CONTAINER_OF(rest, gateway, rest));
}

static void on_accept_error(struct evconnlistener *listener, void *http) {
    (void)listener;
    (void)http;
    if (!this_gateway->is_failing) {
        hy_log(this_gateway->rules, HYDRA_LOG_WARNING, "cannot accept HTTP connections: %s%s",
               hy_error_text(errno), errno == EMFILE ? " (raise `ulimit -n`)" : "");
    }
    this_gateway->is_failing = true;
    hy_timer_start(this_gateway->loop, &this_gateway->rest, hy_now_us() + REST_US);
    hy_gateway_review(this_gateway);
}

static bool accept_on(gateway *gateway, int fd) {
    struct evconnlistener *listener =
        evconnlistener_new(gateway->loop->base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    if (!listener) {
        return false;
    }
    evconnlistener_set_error_cb(listener, on_accept_error);
    void *bound = hy_buffer_reserve(&gateway->bound, sizeof bound)
                      ? evhttp_bind_listener(gateway->http, listener)
                      : NULL;
    if (!bound) {
        evconnlistener_free(listener);
    }
    return bound && hy_buffer_append(&gateway->bound, &bound, sizeof bound);
}

static void configure(gateway *gateway, struct evhttp *http) {
    evhttp_set_max_headers_size(http, (ev_ssize_t)gateway->most_head_bytes);
    evhttp_set_max_body_size(http, (ev_ssize_t)gateway->most_body_bytes);
    evhttp_set_timeout(http, FALLBACK_TIMEOUT_SECONDS);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT |
                                         EVHTTP_REQ_DELETE | EVHTTP_REQ_OPTIONS | EVHTTP_REQ_PATCH);
    evhttp_set_bevcb(http, hy_http_client_create, gateway);
    evhttp_set_gencb(http, hy_http_client_on_request, gateway);
}

static bool open_side_door(gateway *gateway) {
    struct event_base *base = gateway->loop->base;
    if (!(gateway->side_http = evhttp_new(base))) {
        return false;
    }
    configure(gateway, gateway->side_http);
    evhttp_set_bevcb(gateway->side_http, hy_http_client_create_stand_in, gateway);
    int fd = hy_plain_open_side_door(&gateway->side_door_address);
    if (fd < 0) {
        return false;
    }
    struct evconnlistener *door =
        evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_CLOSE_ON_FREE, 0, fd);
    if (!door) {
        close(fd);
        return false;
    }
    evconnlistener_set_error_cb(door, on_accept_error);
    if (!(gateway->side_door = evhttp_bind_listener(gateway->side_http, door))) {
        evconnlistener_free(door);
    }
    return gateway->side_door != NULL;
}

static void on_start(task *starting) {
    gateway *gateway = this_gateway = CONTAINER_OF(starting, struct gateway, starting);
    bool is_ready = (gateway->http = evhttp_new(gateway->loop->base)) != NULL;
    if (is_ready) {
        configure(gateway, gateway->http);
    }
    for (size_t i = 0; is_ready && hy_listeners_fd_at(gateway->listeners, i) >= 0; i++) {
        is_ready = accept_on(gateway, hy_listeners_fd_at(gateway->listeners, i));
    }
    if (is_ready && gateway->takes_plain_too && !open_side_door(gateway)) {
        gateway->takes_plain_too = false;
        hy_log(gateway->rules, HYDRA_LOG_ERROR, "cannot serve plain HTTP beside HTTPS: %s",
               hy_error_text(errno));
    }
    gateway->is_ready = is_ready;
    sem_post(&gateway->started);
}

static void wind_down(gateway *gateway, bool spares_answers) {
    gateway->is_draining = true;
    struct evhttp_bound_socket *bound;
    for (size_t i = 0; (bound = bound_at(gateway, i)); i++) {
        evhttp_del_accept_socket(gateway->http, bound);
    }
    if (gateway->side_door) {
        evhttp_del_accept_socket(gateway->side_http, gateway->side_door);
        gateway->side_door = NULL;
    }
    hy_buffer_free(&gateway->bound);
    hy_listeners_close(gateway->listeners);
    gateway->listeners = NULL;
    hy_timer_stop(gateway->loop, &gateway->rest);
    for (list *link = gateway->clients.next; link != &gateway->clients; link = link->next) {
        http_client *client = CONTAINER_OF(link, http_client, link);
        if (!spares_answers || !client->is_answering) {
            hy_http_client_cut_off(client);
        }
    }
    hy_gateway_review(gateway);
}

static void on_drain(task *draining) {
    gateway *gateway = CONTAINER_OF(draining, struct gateway, draining);
    gateway->holds_server = true;
    wind_down(gateway, true);
}

static void on_abort(task *aborting) {
    wind_down(CONTAINER_OF(aborting, gateway, aborting), false);
}

/* It comes back at the end of each turn, until the clients have gone. */
static void on_stop(task *stopping) {
    gateway *gateway = CONTAINER_OF(stopping, struct gateway, stopping);
    wind_down(gateway, false);
    if (gateway->client_count > 0) {
        hy_loop_defer(gateway->loop, stopping);
        return;
    }
    if (gateway->http) {
        evhttp_free(gateway->http);
    }
    if (gateway->side_http) {
        evhttp_free(gateway->side_http);
    }
}

static bool take_limits(gateway *gateway, const endpoint *rules, hydra_status *status) {
    gateway->rules = rules;
    gateway->most_body_bytes = (size_t)rules->settings.max_message_bytes + ENVELOPE_HEAD_BYTES;
    gateway->most_head_bytes = (size_t)rules->settings.max_metadata_bytes + SPARE_HEAD_BYTES;
    gateway->json.max_nesting = (int64_t)rules->decoding.max_nesting;
    gateway->json.max_decoded_bytes = (int64_t)rules->decoding.max_decoded_bytes;
    hydra_limits limits = {
        .max_message_bytes = HYDRA_UNLIMITED,
        .max_metadata_bytes = HYDRA_UNLIMITED,
        .max_buffered_bytes = (int64_t)rules->budget.limit_bytes,
        .keepalive_interval_ms = HYDRA_OFF,
    };
    return (gateway->endpoint = hy_endpoint_create(&limits, sizeof limits, status)) != NULL;
}

static bool bind_addresses(gateway *gateway, const char *listen, hydra_status *status) {
    if (!(gateway->listeners = hy_listeners_open(listen, gateway->rules, status))) {
        return false;
    }
    if (hy_listeners_have_unix(gateway->listeners)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "cannot serve HTTP on %s: give HOST:PORT or :PORT", listen);
    }
    hy_socket_address_format(hy_listeners_first(gateway->listeners), gateway->address);
    return true;
}

gateway *hy_gateway_create(hydra_server *server, const hydra_server_options *options,
                           hydra_status *status) {
    gateway *gateway = calloc(1, sizeof *gateway);
    if (!gateway) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    gateway->server = server;
    gateway->tls = hy_tls_retain(options->http_tls ? options->http_tls : options->tls);
    gateway->takes_plain_too = gateway->tls && options->http_plain_on_loopback;
    gateway->get_page = options->get_page;
    hy_pool_init(&gateway->converters, MOST_CONVERTERS);
    gateway->rest.expired = on_rested;
    hy_list_init(&gateway->clients);
    sem_init(&gateway->started, false, 0);
    hy_task_init(&gateway->starting, on_start);
    hy_task_init(&gateway->draining, on_drain);
    hy_task_init(&gateway->aborting, on_abort);
    hy_task_init(&gateway->stopping, on_stop);
    if ((gateway->tls && !hy_tls_take_for_server(gateway->tls, status)) ||
        !take_limits(gateway, server->endpoint, status) ||
        !bind_addresses(gateway, options->http, status) || !hy_http_serve_metrics(server, status)) {
        hy_gateway_destroy(gateway);
        return NULL;
    }
    return gateway;
}

const char *hy_gateway_address(const gateway *gateway) {
    return gateway->address;
}

static hydra_schema *create_schema(const registry *registry, hydra_status *status) {
    buffer files = {0};
    size_t count = 0;
    const hydra_service *service;
    for (size_t i = 0; (service = hy_registry_service_at(registry, i)); i++) {
        if (service->file && !hy_buffer_append(&files, &service->file, sizeof(void *))) {
            hy_buffer_free(&files);
            hy_status_out_of_memory(status);
            return NULL;
        }
        count += service->file != NULL;
    }
    hydra_schema *schema =
        hydra_schema_create((const hydra_proto_file *const *)files.data, count, status);
    hy_buffer_free(&files);
    return schema;
}

bool hy_gateway_start(gateway *gateway, hydra_status *status) {
    if (!gateway || gateway->loop) {
        return !gateway || gateway->is_ready || hy_status_out_of_memory(status);
    }
    if (!gateway->schema && !(gateway->schema = create_schema(gateway->rules->registry, status))) {
        return false;
    }
    if (!(gateway->loop = hy_loop_create_with_thread("hydra-http", status))) {
        return false;
    }
    hy_loop_retain(gateway->loop); /* the acceptor may post to it after its thread has ended */
    hy_loop_post(gateway->loop, &gateway->starting);
    while (sem_wait(&gateway->started) != 0 && errno == EINTR) {
    }
    return gateway->is_ready || hy_status_out_of_memory(status);
}

void hy_gateway_drain(gateway *gateway) {
    if (gateway) {
        gateway->server->connection_count++;
        hy_loop_post(gateway->loop, &gateway->draining);
    }
}

void hy_gateway_abort(gateway *gateway) {
    if (gateway) {
        hy_loop_post(gateway->loop, &gateway->aborting);
    }
}

void hy_gateway_stop(gateway *gateway) {
    if (gateway && gateway->loop) {
        hy_loop_post(gateway->loop, &gateway->stopping);
        hy_pool_stop(&gateway->converters); /* they hand their work back to the thread */
        hy_loop_end_thread(gateway->loop, true);
    }
}

void hy_gateway_destroy(gateway *gateway) {
    if (gateway) {
        hy_listeners_close(gateway->listeners);
        hy_pool_destroy(&gateway->converters);
        hy_buffer_free(&gateway->clients_by_fd);
        hydra_schema_destroy(gateway->schema);
        hydra_tls_destroy(gateway->tls);
        hy_endpoint_release(gateway->endpoint);
        hy_loop_release(gateway->loop);
        sem_destroy(&gateway->started);
        free(gateway);
    }
}
