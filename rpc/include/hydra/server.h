/* Servers: create one, give it services with the generated `_serve` functions, and run it. */
#ifndef HYDRA_SERVER_H
#define HYDRA_SERVER_H

#include <hydra/call.h>
#include <hydra/interceptor.h>
#include <hydra/limits.h>
#include <hydra/loop.h>
#include <hydra/tls.h>

HYDRA_BEGIN_DECLARATIONS

typedef struct hydra_server hydra_server;
struct hydra_service;
struct ProtobufCMessage;

/* The method that `admit` and interceptors see for "GET /metrics". */
#define HYDRA_METRICS_METHOD "hydra.Metrics/Get"

/* The answer to a GET. It is copied, but only after the callback that gives it has returned. */
typedef struct hydra_page {
    const char *content_type;
    const void *data;
    size_t size_bytes;
    const char *const *headers; /* further names and values by turns, and then NULL; or NULL */
} hydra_page;

/* NULL options mean the defaults. Everything is copied, except `loop`, which must outlive it. */
typedef struct hydra_server_options {
    /*
     * "HOST:PORT", "[V6]:PORT", ":PORT" for every interface, or "unix:PATH"; or up to 16 of them
     * with commas between. Port 0 picks a free one. With none, the server answers only over
     * channels that were given it as their `.server`, and over connections that it dials.
     */
    const char *listen;

    /*
     * Announces the first TCP address through Avahi, for "mdns:NAME" to find. The name is 1 to 63
     * bytes, with no comma. Without avahi-daemon the server logs a warning and serves all the same.
     */
    const char *advertise;

    hydra_tls *tls;
    const hydra_limits *limits;

    /* Threads that run handlers and must not block [one per CPU; at most 256]. */
    int workers;
    /* Threads for methods marked blocking, started as needed [64]. Further calls wait for one. */
    int blocking_threads;
    /* Runs the server on this loop instead of on workers. */
    hydra_loop *loop;

    /* Hides the services' definitions from `hydractl` and other reflection clients. */
    bool no_reflection;

    /* They run around every call, and start before `admit`. */
    const hydra_interceptor *interceptors;
    size_t interceptor_count;

    /* ---- Callbacks ---- */

    void *context; /* for all of them, and for `metrics` and `get_page` */

    /*
     * Sees each new call before its method is looked up or a message is decoded. To refuse it, fill
     * in `refusal` and return false. It must not block, keep or finish the call.
     */
    bool (*admit)(hydra_call *call, hydra_status *refusal, void *context);

    /*
     * Sees each decoded request of an admitted call just before its handler does, on the same
     * thread. It must not block, or keep the call or the request.
     */
    void (*inspect)(const hydra_call *call, const struct ProtobufCMessage *request, void *context);

    /* Runs once, when a shutdown is complete. */
    void (*stopped)(void *context);
    hydra_log_callback *log;

    /* ---- The HTTP gateway ---- */

    /*
     * TCP addresses, as in `listen`, on which to serve the Connect protocol and /metrics; by HTTPS
     * if there is `tls`. That takes one more thread, even with a `loop`.
     */
    const char *http;
    /* Takes the place of `tls` for `http`. */
    hydra_tls *http_tls;
    /* Beside HTTPS, takes plain HTTP from a loopback peer whose Host header is loopback's too. */
    bool http_plain_on_loopback;

    /*
     * Gives the application's own metrics, to follow the server's at /metrics: Prometheus's text,
     * which the server will free(), or NULL for none. It runs as a handler does.
     */
    char *(*metrics)(void *context);

    /*
     * Answers any other GET, for anyone: `admit` is not asked. `path` is as it was sent, without
     * its query. Fill in `page`, or return false for 404. It runs on the HTTP thread, and must not
     * block.
     */
    bool (*get_page)(const char *path, hydra_page *page, void *context);
} hydra_server_options;

HYDRA_API hydra_server *hydra_server_create_sized(const hydra_server_options *options,
                                                  size_t options_size, size_t limits_size,
                                                  hydra_status *status) HYDRA_MUST_USE;

/* Binds the addresses, so that clients can connect from now on. Returns NULL if it cannot. */
static inline HYDRA_MUST_USE hydra_server *hydra_server_create(const hydra_server_options *options,
                                                               hydra_status *status) {
    return hydra_server_create_sized(options, sizeof *options, sizeof(hydra_limits), status);
}

/* The first address as bound, with its real port, or NULL. It lives as long as the server. */
HYDRA_API const char *hydra_server_address(const hydra_server *server);

/* The same for `http`. */
HYDRA_API const char *hydra_server_http_address(const hydra_server *server);

/* The services in the order added, as <hydra/stub.h> has them, and NULL past the last. */
HYDRA_API const struct hydra_service *hydra_server_service_at(const hydra_server *server,
                                                              size_t index);

/*
 * Each method's counts and latencies so far, in Prometheus's text format, for free(). Any thread,
 * once the services have been added. Returns NULL when out of memory.
 */
HYDRA_API char *hydra_server_metrics(const hydra_server *server,
                                     hydra_status *status) HYDRA_MUST_USE;

/*
 * Starts serving and returns. No service can be added afterwards. It fails if a service could not
 * be added before, or a thread cannot start.
 */
HYDRA_API bool hydra_server_start(hydra_server *server, hydra_status *status) HYDRA_MUST_USE;

/*
 * Starts the server unless it has started, and returns once it has shut down. With a `.loop` it
 * runs that loop meanwhile, and hydra_loop_stop() also makes it return. A failure to start is
 * logged, and its code returned.
 */
HYDRA_API hydra_code hydra_server_run(hydra_server *server);

/*
 * Sets what gRPC's health service says of `service`: "package.Service", a name of your own, or NULL
 * for the whole server. The server and its services start as serving, and stop at a shutdown. Calls
 * are answered either way. Any thread. Returns false when out of memory.
 */
HYDRA_API bool hydra_server_set_health(hydra_server *server, const char *service, bool is_serving);

/*
 * Begins a graceful shutdown and returns: new calls are refused, and open ones have `grace_ms`, or
 * HYDRA_UNLIMITED, before they are cancelled. Calling it again can shorten the wait. Safe from any
 * thread and from a signal handler.
 */
HYDRA_API void hydra_server_shutdown(hydra_server *server, int64_t grace_ms);

/*
 * Closes each accepted connection that has this label (see hydra_call_set_label), and ends its
 * calls with HYDRA_UNAVAILABLE and `reason`. Any thread. Returns false when out of memory.
 */
HYDRA_API bool hydra_server_disconnect(hydra_server *server, uint64_t label, const char *reason);

/*
 * Connects to a client whose channel is "listen://", and serves it as if it had dialled. The server
 * dials again, with backoff, until a hang-up or a shutdown, and logs the first of each run of
 * failures. `target` is as for a channel, without gRPC. Any thread, once the server has started.
 */
HYDRA_API bool hydra_server_dial(hydra_server *server, const char *target,
                                 hydra_status *status) HYDRA_MUST_USE;

/* Stops dialling `target` and closes its connection. Any thread. Returns false without memory. */
HYDRA_API bool hydra_server_hang_up(hydra_server *server, const char *target);

/*
 * Cancels open calls, waits for blocking handlers to return, and frees the server. A call that a
 * handler still holds stays valid until it is finished. Never call it from one of the server's own
 * handlers or callbacks, and first destroy the channels that have it as their `.server`.
 */
HYDRA_API void hydra_server_destroy(hydra_server *server);

HYDRA_END_DECLARATIONS

#endif
