/* A server's life: creating, starting, shutting down and destroying it. */
#include "rpc/core/server.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "rpc/base/clock.h"
#include "rpc/base/options.h"
#include "rpc/base/status.h"
#include "rpc/reflection/reflection.h"
#include "rpc/transport/tls.h"

#define MOST_WORKERS 256
#define DEFAULT_BLOCKING_THREADS 64
#define LONGEST_GRACE_MS ((int64_t)INT32_MAX * 1000)

static size_t usable_cpu_count(void) {
    cpu_set_t cpus;
    bool is_known = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    return hy_min(is_known ? (size_t)CPU_COUNT(&cpus) : MOST_WORKERS, MOST_WORKERS);
}

static bool check_options(const hydra_server_options *options, hydra_status *status) {
    if (options->workers < 0 || options->workers > MOST_WORKERS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "workers is %d, but must be from 1 to %d, or 0 for one per CPU",
                                options->workers, MOST_WORKERS);
    }
    if (options->loop && options->workers != 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a server runs on `workers` or on a `loop`, not both");
    }
    if (options->blocking_threads < HYDRA_UNLIMITED) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "blocking_threads is negative");
    }
    return (!options->advertise || hy_discovery_check_name(options->advertise, status)) &&
           (!options->tls || hy_tls_take_for_server(options->tls, status));
}

static bool make_endpoint(hydra_server *server, const hydra_server_options *options,
                          size_t limits_size, hydra_status *status) {
    endpoint *endpoint = hy_endpoint_create(options->limits, limits_size, status);
    if (!(server->endpoint = endpoint)) {
        return false;
    }
    endpoint->tls = hy_tls_retain(options->tls);
    endpoint->log = options->log;
    endpoint->log_context = options->context;
    hydra_status_set(&server->full, HYDRA_RESOURCE_EXHAUSTED,
                     "the server already has %zu connections, which is max_connections",
                     endpoint->max_connections);
    int threads = options->blocking_threads ? options->blocking_threads : DEFAULT_BLOCKING_THREADS;
    if (!(endpoint->registry = hy_registry_create(server->worker_count, (size_t)threads, status))) {
        return false;
    }
    endpoint->registry->admit = options->admit;
    endpoint->registry->inspect = options->inspect;
    endpoint->registry->context = options->context;
    return hy_interceptors_copy(&endpoint->registry->interceptors, options->interceptors,
                                options->interceptor_count, status);
}

static bool bind_addresses(hydra_server *server, const hydra_server_options *options,
                           hydra_status *status) {
    if (options->listen) {
        if (!(server->listeners = hy_listeners_open(options->listen, server->endpoint, status))) {
            return false;
        }
        hy_socket_address_format(hy_listeners_first(server->listeners), server->address);
    }
    if (options->http && !(server->gateway = hy_gateway_create(server, options, status))) {
        return false;
    }
    if (!options->advertise) {
        return true;
    }
    if (!server->listeners || !hy_listeners_first_tcp(server->listeners)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "cannot advertise \"%s\": the server listens on no TCP address",
                                options->advertise);
    }
    return (server->advertised_name = strdup(options->advertise)) ||
           hy_status_out_of_memory(status);
}

static bool make_workers(hydra_server *server, const hydra_server_options *options,
                         hydra_status *status) {
    server->worker_count = options->workers ? (size_t)options->workers : usable_cpu_count();
    if (options->loop || !(options->listen || options->http)) {
        server->worker_count = 1;
    }
    server->workers = calloc(server->worker_count, sizeof *server->workers);
    server->attention_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return (server->workers && server->attention_fd >= 0) ||
           hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "cannot create a server: %s",
                            hy_error_text(errno));
}

/* The registry owns it, since calls can outlive the server. */
static bool add_health(hydra_server *server, hydra_status *status) {
    registry *registry = server->endpoint->registry;
    registry->destroy_health = hy_health_destroy;
    return (registry->health = hy_health_create())
               ? hy_health_serve(registry->health, server, status)
               : hy_status_out_of_memory(status);
}

hydra_server *hydra_server_create_sized(const hydra_server_options *given, size_t options_size,
                                        size_t limits_size, hydra_status *status) {
    hydra_server_options options;
    if (!hy_options_read(&options, sizeof options, given, options_size, status) ||
        !check_options(&options, status)) {
        return NULL;
    }
    hydra_server *server = calloc(1, sizeof *server);
    if (!server) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    server->attention_fd = -1;
    server->given_loop = options.loop;
    server->stopped = options.stopped;
    server->metrics = options.metrics;
    server->context = options.context;
    pthread_mutex_init(&server->lock, NULL);
    pthread_cond_init(&server->has_stopped_changed, NULL);
    if (!make_workers(server, &options, status) ||
        !make_endpoint(server, &options, limits_size, status) ||
        !bind_addresses(server, &options, status) || !add_health(server, status) ||
        (!options.no_reflection && !hy_reflection_serve(server, status))) {
        hydra_server_destroy(server);
        return NULL;
    }
    return server;
}

hydra_code hydra_stub_serve(hydra_server *server, const hydra_service *service,
                            const hydra_binding *bindings, size_t binding_count,
                            const void *handlers, size_t handlers_size, void *state) {
    if (!server) {
        return HYDRA_INVALID_ARGUMENT;
    }
    hydra_code code = hy_registry_add(server->endpoint->registry, service, bindings, binding_count,
                                      handlers, handlers_size, state);
    if (code == HYDRA_FAILED_PRECONDITION) {
        hy_log(server->endpoint, HYDRA_LOG_ERROR, "cannot serve %s: the server has started",
               service->name);
    }
    return code;
}

const char *hydra_server_address(const hydra_server *server) {
    return server->address[0] ? server->address : NULL;
}

bool hydra_server_set_health(hydra_server *server, const char *service, bool is_serving) {
    return hy_health_set(server->endpoint->registry->health, service ? service : "", is_serving);
}

const char *hydra_server_http_address(const hydra_server *server) {
    return server->gateway ? hy_gateway_address(server->gateway) : NULL;
}

const hydra_service *hydra_server_service_at(const hydra_server *server, size_t index) {
    return hy_registry_service_at(server->endpoint->registry, index);
}

char *hydra_server_metrics(const hydra_server *server, hydra_status *status) {
    return hy_metrics_write(server->endpoint->registry, status);
}

static void stop_accepting(hydra_server *server) {
    hy_listeners_close(server->listeners);
    server->listeners = NULL;
    hy_advertiser_withdraw(server->advertiser);
}

static void announce_stopped(hydra_server *server) {
    hy_timer_stop(server->acceptor, &server->grace);
    hy_watcher_want(&server->attention, false, false);
    if (server->stopped) {
        server->stopped(server->context);
    }
    pthread_mutex_lock(&server->lock);
    server->has_stopped = true;
    if (server->runs_given_loop) {
        hydra_loop_stop(server->given_loop);
    }
    pthread_cond_broadcast(&server->has_stopped_changed);
    pthread_mutex_unlock(&server->lock);
}

static void on_attention(watcher *attention, bool writable) {
    (void)writable;
    hydra_server *server = CONTAINER_OF(attention, hydra_server, attention);
    hy_eventfd_clear(attention->fd);
    if (!server->is_draining) {
        server->is_draining = true;
        stop_accepting(server);
        hy_health_stop(server->endpoint->registry->health);
        hy_workers_drain(server);
    }
    if (server->connection_count == 0) {
        announce_stopped(server);
    } else {
        hy_timer_start(server->acceptor, &server->grace, server->stop_by_us);
    }
}

static void on_grace_over(timer *grace) {
    hy_workers_abort(CONTAINER_OF(grace, hydra_server, grace));
}

void hydra_server_shutdown(hydra_server *server, int64_t grace_ms) {
    if (grace_ms < 0 || grace_ms > LONGEST_GRACE_MS) {
        grace_ms = LONGEST_GRACE_MS;
    }
    int64_t at_us = hy_now_us() + grace_ms * MICROSECONDS_PER_MS;
    int64_t earlier_us = server->stop_by_us;
    while ((earlier_us == 0 || at_us < earlier_us) &&
           !atomic_compare_exchange_weak(&server->stop_by_us, &earlier_us, at_us)) {
    }
    hy_eventfd_signal(server->attention_fd);
}

static void start_on_acceptor(task *starting) {
    hydra_server *server = CONTAINER_OF(starting, hydra_server, starting);
    server->grace.expired = on_grace_over;
    hy_watcher_init(&server->attention, server->acceptor, server->attention_fd, on_attention);
    if (!hy_watcher_want(&server->attention, true, false)) {
        hy_log(server->endpoint, HYDRA_LOG_ERROR, "cannot serve: %s", hy_error_text(errno));
        stop_accepting(server);
        announce_stopped(server);
    } else if (server->listeners) {
        hy_listeners_start(server->listeners, server->acceptor, hy_workers_take_connection, server);
    }
}

static hydra_loop *loop_named(hydra_server *server, const char *name, hydra_status *status) {
    return server->given_loop ? server->given_loop : hy_loop_create_with_thread(name, status);
}

/* It picks up where an earlier try failed. */
static bool start_threads(hydra_server *server, hydra_status *status) {
    for (worker *each = server->workers; each < server->workers + server->worker_count; each++) {
        if (!each->loop) {
            hy_worker_init(each, server, loop_named(server, "hydra-worker", status));
        }
        if (!each->loop) {
            return false;
        }
    }
    return server->acceptor || (server->acceptor = loop_named(server, "hydra-acceptor", status));
}

static bool start_advertising(hydra_server *server, hydra_status *status) {
    if (!server->advertised_name || server->advertiser) {
        return true;
    }
    advertisement advertisement = {
        .name = server->advertised_name,
        .address = &hy_listeners_first_tcp(server->listeners)->any,
        .encrypted = server->endpoint->tls != NULL,
        .log = server->endpoint->log,
        .log_context = server->context,
    };
    return (server->advertiser = hy_advertiser_create(&advertisement, status)) != NULL;
}

bool hydra_server_start(hydra_server *server, hydra_status *status) {
    if (!server) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the server is NULL");
    }
    if (server->is_started) {
        return true;
    }
    if (!hy_registry_seal(server->endpoint->registry, status) || !start_threads(server, status) ||
        !start_advertising(server, status) || !hy_gateway_start(server->gateway, status)) {
        return false;
    }
    server->is_started = true;
    hy_task_init(&server->starting, start_on_acceptor);
    hy_loop_post(server->acceptor, &server->starting);
    return true;
}

hydra_code hydra_server_run(hydra_server *server) {
    hydra_status status;
    if (!hydra_server_start(server, &status)) {
        if (server) {
            hy_log(server->endpoint, HYDRA_LOG_ERROR, "%s", status.message);
        }
        return status.code;
    }
    pthread_mutex_lock(&server->lock);
    while (!server->has_stopped && !server->given_loop) {
        pthread_cond_wait(&server->has_stopped_changed, &server->lock);
    }
    bool runs_given_loop = server->runs_given_loop = !server->has_stopped;
    pthread_mutex_unlock(&server->lock);
    if (runs_given_loop) {
        hydra_loop_run(server->given_loop);
        server->runs_given_loop = false;
    }
    return HYDRA_OK;
}

static void free_server(hydra_server *server) {
    hy_listeners_close(server->listeners);
    hy_advertiser_destroy(server->advertiser);
    hy_gateway_destroy(server->gateway);
    if (server->endpoint && server->endpoint->registry) {
        hy_pool_stop(&server->endpoint->registry->pool);
    }
    hy_endpoint_release(server->endpoint);
    if (server->attention_fd >= 0) {
        close(server->attention_fd);
    }
    pthread_cond_destroy(&server->has_stopped_changed);
    pthread_mutex_destroy(&server->lock);
    free(server->advertised_name);
    free(server->workers);
    free(server);
}

static void end_on_acceptor(task *ending) {
    hydra_server *server = CONTAINER_OF(ending, hydra_server, ending);
    stop_accepting(server);
    hy_workers_abort(server);
    hy_timer_stop(server->acceptor, &server->grace);
    hy_watcher_stop(&server->attention); /* workers may still signal it */
}

static void end_and_free(task *ending) {
    end_on_acceptor(ending);
    free_server(CONTAINER_OF(ending, hydra_server, ending));
}

/* Blocking handlers may need the loop in order to return, and this may be the loop's thread. */
static void wait_on_given_loop(hydra_server *server) {
    hy_loop_catch_up(server->given_loop);
    while (!hy_pool_is_idle(&server->endpoint->registry->pool)) {
        usleep(MICROSECONDS_PER_MS);
        hy_loop_catch_up(server->given_loop);
    }
}

static void end_threads(hydra_server *server) {
    hy_loop_end_thread(server->acceptor, true);
    for (size_t i = 0; server->workers && i < server->worker_count; i++) {
        hy_loop_end_thread(server->workers[i].loop, true);
    }
}

void hydra_server_destroy(hydra_server *server) {
    if (!server) {
        return;
    }
    hy_gateway_stop(server->gateway);
    bool must_not_wait = server->is_started && server->given_loop && hy_current_loop;
    if (server->is_started) {
        hy_task_init(&server->ending, must_not_wait ? end_and_free : end_on_acceptor);
        hy_loop_post(server->acceptor, &server->ending);
    }
    if (must_not_wait) {
        return;
    }
    if (!server->given_loop) {
        end_threads(server);
    } else if (server->is_started) {
        wait_on_given_loop(server);
    }
    free_server(server);
}
