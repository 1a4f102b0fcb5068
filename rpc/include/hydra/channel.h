/* Channels: a client's way to a server. Generated stubs make calls on one, from any thread. */
#ifndef HYDRA_CHANNEL_H
#define HYDRA_CHANNEL_H

#include <hydra/server.h>

HYDRA_BEGIN_DECLARATIONS

typedef struct hydra_channel hydra_channel;

/* Which of a target's servers gets a call. */
typedef enum hydra_balancing {
    HYDRA_FIRST_TO_ANSWER, /* one server gets them all, for as long as it stays connected */
    HYDRA_ROUND_ROBIN,     /* each connected server in turn */
    HYDRA_LEAST_LOADED,    /* the one with the fewest of this channel's calls open */
} hydra_balancing;

/* NULL options mean the defaults. Everything is copied, except `loop`, which must outlive it. */
typedef struct hydra_channel_options {
    hydra_tls *tls;
    const hydra_limits *limits;
    const hydra_metadata *metadata; /* sent with every call, before the call's own */

    /* Runs the channel and its callbacks on this loop instead of on a thread of its own. */
    hydra_loop *loop;

    /*
     * Answers calls that the other end makes back over this channel's connection, with this
     * server's services and `admit`, but on the channel's loop and within the channel's limits. No
     * service can be added to it afterwards.
     */
    hydra_server *server;

    hydra_log_callback *log;
    void *context; /* for `log` */

    hydra_balancing balancing;
    bool wait_for_ready; /* for every call; see hydra_call_options */

    /*
     * A call that ends as HYDRA_UNAVAILABLE is repeated if no server started it, or if its method
     * is idempotent and no reply has been handed over. Each of these may be HYDRA_UNLIMITED.
     */
    int64_t max_attempts;     /* of one call: 5 by default, and 1 never repeats */
    int64_t retry_budget;     /* repeats in hand: 1,024 by default. Ten successes earn one back */
    int64_t max_replay_bytes; /* a call that has sent more is not repeated: 1 MiB by default */

    /* They run around every call that is made on the channel. */
    const hydra_interceptor *interceptors;
    size_t interceptor_count;
} hydra_channel_options;

HYDRA_API hydra_channel *hydra_channel_open_sized(const char *target,
                                                  const hydra_channel_options *options,
                                                  size_t options_size, size_t limits_size,
                                                  hydra_status *status) HYDRA_MUST_USE;

/*
 * `target` is "HOST:PORT", "[V6]:PORT", "unix:PATH" or "mdns:NAME", after "grpc://" or "grpcs://"
 * for gRPC; or up to 16 of them with commas between, among which `balancing` chooses. Returns
 * NULL if the target or an option is wrong.
 *
 * The channel connects at the first call, and reconnects with backoff. Calls that find no server
 * end with HYDRA_UNAVAILABLE, unless they wait for ready.
 *
 * For "listen://ADDRESS", as in a server's `listen`, it waits for hydra_server_dial() instead. It
 * has one server at a time, and calls wait until one connects or fails its handshake.
 */
static inline HYDRA_MUST_USE hydra_channel *
hydra_channel_open(const char *target, const hydra_channel_options *options, hydra_status *status) {
    return hydra_channel_open_sized(target, options, sizeof *options, sizeof(hydra_limits), status);
}

/*
 * A channel to the services of the peer that made a handler's `call`, over the same connection.
 * It may outlive the call and the server; its calls end with HYDRA_UNAVAILABLE once the connection
 * is gone. Its callbacks run on the connection's worker, so handlers there must not block on it.
 */
HYDRA_API hydra_channel *hydra_channel_open_reverse(hydra_call *call,
                                                    hydra_status *status) HYDRA_MUST_USE;

/*
 * For when this machine has slept, or its network has changed. The channel starts any dial afresh,
 * with no backoff, and pings its servers. It closes a connection whose peer's machine has not taken
 * the ping within `timeout_ms`; a server that is only busy keeps its connection. Any thread.
 * Returns false when out of memory. It does nothing for a reverse channel.
 */
HYDRA_API bool hydra_channel_recheck(hydra_channel *channel, int64_t timeout_ms);

/*
 * Ends the channel's open calls with HYDRA_CANCELLED and frees it. Their callbacks have run when
 * it returns, unless it is called from a Hydra callback; then they run soon after. Streams must
 * still be closed or destroyed.
 */
HYDRA_API void hydra_channel_destroy(hydra_channel *channel);

HYDRA_END_DECLARATIONS

#endif
