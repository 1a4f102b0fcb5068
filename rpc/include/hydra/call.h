/*
 * What all calls have in common, whatever their message types. Generated code wraps a call in a
 * typed handle; pass that handle's `base` to these functions.
 *
 * A handler's call and its request stay valid until the handler finishes it, even after a cancel or
 * a deadline, and it must finish it exactly once. A client's stream stays valid until the client
 * closes or destroys it. While a call is valid, these functions are safe from any thread.
 */
#ifndef HYDRA_CALL_H
#define HYDRA_CALL_H

#include <hydra/metadata.h>
#include <hydra/status.h>

HYDRA_BEGIN_DECLARATIONS

typedef struct hydra_call hydra_call;

/* A send copies its message and never blocks. */
typedef enum hydra_send_result {
    HYDRA_SENT,   /* taken */
    HYDRA_FULL,   /* not taken: the reader is behind. `writable` runs when there is room */
    HYDRA_CLOSED, /* not taken: the call is over, or this end has closed its side */
} hydra_send_result;

/* ---- Either end ---- */

/* "package.Service/Method". */
HYDRA_API const char *hydra_call_method(const hydra_call *call);

/* Milliseconds to the deadline, or HYDRA_UNLIMITED. Never 0, so it is safe as a `timeout_ms`. */
HYDRA_API int64_t hydra_call_time_left_ms(const hydra_call *call);

/*
 * Stops and restarts the `message` callback. Messages wait meanwhile, and flow control slows the
 * sender. A pause takes effect at once from the call's own callbacks, and soon from elsewhere.
 */
HYDRA_API void hydra_call_pause(hydra_call *call);
HYDRA_API void hydra_call_resume(hydra_call *call);

/*
 * Whether later sends are compressed with gzip, where the peer accepts that. Over gRPC a client can
 * compress only if the call's options had `compress`, which the server must be told at the start.
 */
HYDRA_API void hydra_call_set_compression(hydra_call *call, bool compresses);

/* Whether the message last handed to this end had come compressed. For the thread that reads. */
HYDRA_API bool hydra_call_was_compressed(const hydra_call *call);

/* ---- Handlers ---- */

/* Finishes a call whose replies are a stream, with HYDRA_OK. */
HYDRA_API void hydra_call_finish(hydra_call *call);

/* Finishes any call with an error, after the replies already sent. */
HYDRA_API void hydra_call_fail(hydra_call *call, hydra_code code, const char *format, ...)
    HYDRA_PRINTF(3, 4);

/*
 * Whether nobody waits for the result any more: after a cancel, the deadline, a lost connection or
 * a bad message. If so, `reason` says which.
 */
HYDRA_API bool hydra_call_is_cancelled(const hydra_call *call, hydra_status *reason);

/* What the client sent with the call. */
HYDRA_API const hydra_metadata *hydra_call_metadata(const hydra_call *call);

/*
 * Lists for the handler to add to: headers before its first reply, and trailers before it finishes.
 * The call owns them.
 */
HYDRA_API hydra_metadata *hydra_call_headers(hydra_call *call);
HYDRA_API hydra_metadata *hydra_call_trailers(hydra_call *call);

/*
 * Sends the handler's headers now, even if there are none, for a stream whose first reply may be
 * long in coming. Add none afterwards. It does nothing once they have gone.
 */
HYDRA_API void hydra_call_send_headers(hydra_call *call);

/* The other end of a handler's connection. Later versions may add fields at the end. */
typedef struct hydra_peer {
    const char *address;     /* "10.0.0.7:41234", "[::1]:41234" or "unix:PATH" */
    const char *name;        /* the first DNS name, else the common name, of its certificate */
    const char *fingerprint; /* that certificate's SHA-256, as 64 hex digits */
    bool encrypted;          /* `name` and `fingerprint` are NULL unless TLS verified the peer */
    int64_t process_id;      /* of the process that connected to a Unix socket; otherwise 0 */
} hydra_peer;

/* Lives as long as the call. NULL for a client's call. */
HYDRA_API const hydra_peer *hydra_call_peer(const hydra_call *call);

/*
 * Ties the call's connection to a non-zero label, such as the id of the credential that it showed,
 * for hydra_server_disconnect(). Returns false if the connection already has another.
 */
HYDRA_API bool hydra_call_set_label(hydra_call *call, uint64_t label) HYDRA_MUST_USE;

/* The label of the call's connection, or 0. */
HYDRA_API uint64_t hydra_call_label(const hydra_call *call);

/* ---- Clients ---- */

/* Cancels every call that was given it, now and later, so any kind of call can be interrupted. */
typedef struct hydra_canceller hydra_canceller;

/* Returns NULL when out of memory. Calls keep what they need, so it may be destroyed first. */
HYDRA_API hydra_canceller *hydra_canceller_create(void) HYDRA_MUST_USE;
HYDRA_API void hydra_canceller_cancel(hydra_canceller *canceller);
HYDRA_API void hydra_canceller_destroy(hydra_canceller *canceller);

/* NULL options mean the defaults. */
typedef struct hydra_call_options {
    int64_t timeout_ms;             /* for the whole call; by default there is none */
    const hydra_metadata *metadata; /* copied and sent */
    hydra_canceller *canceller;
    bool compress; /* starts with hydra_call_set_compression() on */

    /*
     * Lists of the caller's, to which the server's are added: headers before the first reply, and
     * trailers before the status. They must outlive the call.
     */
    hydra_metadata *headers;
    hydra_metadata *trailers;

    /*
     * A handler's unfinished call, on whose behalf this one is made. This one ends by its deadline
     * at the latest, and is cancelled if it is.
     */
    hydra_call *parent;

    bool wait_for_ready; /* while no server can be reached, waits instead of failing */
    bool fail_fast;      /* overrides `wait_for_ready`, here or in the channel's options */
} hydra_call_options;

/* Tells the server that no more requests follow. */
HYDRA_API void hydra_call_close_send(hydra_call *call);

/* Ends the call with HYDRA_CANCELLED, unless it has ended, and tells the handler. */
HYDRA_API void hydra_call_cancel(hydra_call *call);

/*
 * Gives up a client's stream, cancelling it if it is still open. It never blocks and is safe in the
 * stream's callbacks. `done` still runs exactly once.
 */
HYDRA_API void hydra_call_destroy(hydra_call *call);

HYDRA_END_DECLARATIONS

#endif
