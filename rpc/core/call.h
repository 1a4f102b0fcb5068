/*
 * A call, at either end. Users act on it from any thread by setting flags and filling its outbox;
 * its loop then does whatever the flags ask for, in hy_call_advance(). Inside the loop a small
 * message skips all that and takes no lock.
 */
#ifndef HYDRA_CORE_CALL_H
#define HYDRA_CORE_CALL_H

#include <hydra/stub.h>
#include <stdalign.h>

#include "rpc/base/metadata.h"
#include "rpc/base/references.h"
#include "rpc/core/connection.h"
#include "rpc/core/retry.h"

#define CALL_ARENA_BYTES 1280 /* a kilobyte of data, and its struct */

enum call_flags {
    /* Set by the user. */
    CALL_HAS_OUTBOX = 1 << 0,
    CALL_SEND_CLOSED = 1 << 1, /* for a handler: it has finished, and `result` is set */
    CALL_FINISHING = 1 << 2,   /* a handler's claim to set `result` */
    CALL_LISTENING = 1 << 3,   /* `listener` is set */
    CALL_PAUSED = 1 << 4,
    CALL_WANTS_ROOM = 1 << 5,   /* cleared by the loop when there is some */
    CALL_WATCHED = 1 << 6,      /* some thread waits on `changed` */
    CALL_POSTED = 1 << 7,       /* `nudge` is on its way to the loop */
    CALL_HAS_CHILDREN = 1 << 8, /* `children` is set up */
    CALL_LAUNCHING = 1 << 9,    /* the loop must not settle it yet, even if it has ended */
    CALL_SENDS_HEADERS = 1 << 10,

    /* Set by whoever is first to know how the call ends. */
    CALL_ENDING = 1 << 11, /* the claim to set `outcome` */
    CALL_ENDED = 1 << 12,  /* it is set, and unread messages no longer count */

    /* Set by the loop. */
    CALL_INPUT_ENDED = 1 << 13, /* no more messages will come; for a client, `result` is set */
    CALL_SETTLED = 1 << 14,     /* the loop is done with the call */
};

struct hydra_call {
    union {
        hydra_call *self; /* makes the call its own typed handle */
        list spare_link;
    };
    atomic_uint flags;
    atomic_int references; /* the loop's, the user's, and one while `nudge` is posted */
    atomic_bool compresses;
    bool was_compressed;        /* the message last decoded, for whichever thread reads messages */
    atomic_size_t queued_bytes; /* sent by the user, and not yet by the session */
    atomic_size_t consumed_bytes; /* read by the user, and not yet credited to the peer */

    /* Fixed once the call has started. */
    hydra_loop *loop;
    endpoint *endpoint;
    budget *budget;
    const hydra_method *method;
    const char *method_name;
    int64_t deadline_us; /* or 0 */
    hydra_metadata metadata;
    hydra_listener listener;
    const interceptors *interceptors; /* NULL if nobody observes the call */
    size_t intercepted_count;         /* those that are owed their `end` */
    int64_t started_at_us;

    /* Only for a handler. */
    connection *connection; /* a reference */
    const route *route;
    task job; /* for a blocking method */
    hydra_metadata headers;
    hydra_metadata trailers;
    hydra_metadata sent_headers;
    list children;        /* under `lock` */
    size_t backlog_bytes; /* its part of its session's; set before CALL_SEND_CLOSED */

    /* Only for a client. */
    hydra_channel *channel;     /* a reference */
    hydra_canceller *canceller; /* a reference */
    list canceller_link;
    hydra_call *parent; /* a reference */
    list sibling_link;
    bool waits_for_ready;
    hydra_metadata *received_headers;
    hydra_metadata *received_trailers;

    /* The loop's. */
    stream stream;
    list queue_link; /* in one of its channel's lists, or its connection's `postponed` */
    task step;
    timer deadline;
    retry_state retry;
    connection *carrier; /* of a client's latest attempt; only for comparing once that has closed */
    const ProtobufCMessage *only_reply;
    bool is_started;   /* a client's is known to its channel; a handler's is the handler's */
    bool is_detached;  /* it has left its session, or will never join one */
    bool is_abandoned; /* counted in its connection's abandoned_count */
    bool has_taken_headers;
    bool has_message;
    bool owes_writable;
    bool has_told_end;
    bool has_told_cancel;

    task nudge;
    parcel_queue outbox;       /* under `lock` */
    parcel_queue inbox;        /* the same */
    size_t arena_charge_bytes; /* what `arena` costs the budget */
    arena arena;               /* for whichever thread reads messages */

    /* From here on, nothing is cleared when a call is reused. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    void *interceptor_states[HYDRA_MAX_INTERCEPTORS];
    alignas(max_align_t) uint8_t callbacks[HYDRA_LISTENER_CALLBACKS_SIZE];
    alignas(max_align_t) uint8_t arena_storage[CALL_ARENA_BYTES];
    uint8_t small_request[SMALL_REQUEST_BYTES];
    hydra_status result;  /* the handler's status, at both ends */
    hydra_status outcome; /* how the call ended here */
};

static inline hydra_call *hy_call_of(stream *stream) {
    return CONTAINER_OF(stream, hydra_call, stream);
}

static inline bool hy_call_has(const hydra_call *call, unsigned any_of) {
    return (atomic_load(&call->flags) & any_of) != 0;
}

static inline bool hy_call_is_client(const hydra_call *call) {
    return call->channel != NULL;
}

/* Whether the messages that come to this end are a stream, rather than exactly one. */
static inline bool hy_call_receives_stream(const hydra_call *call) {
    return call->method->flags &
           (hy_call_is_client(call) ? HYDRA_STREAMS_REPLIES : HYDRA_STREAMS_REQUESTS);
}

/* ---- call.c: any thread ---- */

/* It has the loop's reference. The caller sets `channel` or `connection`, which keep both alive. */
hydra_call *hy_call_create(hydra_loop *loop, endpoint *endpoint);
void hy_call_release(hydra_call *call);

/*
 * Once a user's function has set a flag, the loop may run a callback that gives the call up. So
 * each such function keeps a reference of its own until it returns.
 */
static inline void hy_call_retain(hydra_call *call) {
    hy_reference_add(&call->references);
}

void hy_call_wake_watchers(hydra_call *call);

static inline void hy_call_wake(hydra_call *call) {
    if (hy_call_has(call, CALL_WATCHED)) {
        hy_call_wake_watchers(call);
    }
}

/* Sets flags, and wakes any thread that waits for them. Returns the flags from before. */
static inline unsigned hy_call_set(hydra_call *call, unsigned flags) {
    unsigned before = atomic_fetch_or(&call->flags, flags);
    if (before & CALL_WATCHED) {
        hy_call_wake_watchers(call);
    }
    return before;
}

/* Makes the loop look at the call soon. */
void hy_call_nudge(hydra_call *call);

/* Decides how the call ends, or returns false if that is decided. For a holder of a reference. */
bool hy_call_decide(hydra_call *call, const hydra_status *outcome);

/* The same, and has the loop tell the peer. */
void hy_call_end(hydra_call *call, const hydra_status *outcome);
void hy_call_abort(hydra_call *call, hydra_code code, const char *format, ...) HYDRA_PRINTF(3, 4)
    __attribute__((cold));

/* For a call that is CALL_ENDING: another thread may be in the middle of copying its outcome. */
void hy_call_await_outcome(const hydra_call *call);

/*
 * Waits until `is_ready`, which runs under the call's lock. Returns false, having ended the call,
 * if this thread is the loop's.
 */
bool hy_call_wait(hydra_call *call, bool (*is_ready)(const hydra_call *call));

bool hy_call_set_listener(hydra_call *call, const hydra_listener *listener, hydra_status *status);

/* ---- call_advance.c: inside the loop ---- */

void hy_call_advance(hydra_call *call);
void hy_call_emit(hydra_call *call, hydra_event_type type, const ProtobufCMessage *message,
                  const hydra_status *status);
void hy_call_start_deadline(hydra_call *call);
void hy_call_on_closed(stream *stream, const hydra_status *status, slice trailers);

/* ---- call_send.c ---- */

/*
 * Any thread. Sends a message that needs no room in the queue, or none, and closes this side. A
 * handler's `result` must be set.
 */
void hy_call_send_last(hydra_call *call, const ProtobufCMessage *message);

/* Whether the message is of the type that this end sends. If not, says why. */
bool hy_call_check_message(const hydra_call *call, const ProtobufCMessage *message,
                           hydra_status *status);

/* Inside the loop: gives the outbox to the stream, and tells a sender that was full. */
void hy_call_push_output(hydra_call *call);
void hy_call_on_sent(stream *stream, size_t size_bytes);

/* ---- call_receive.c ---- */

/* Inside the loop: gives held messages to the listener, and credit for read ones to the peer. */
void hy_call_pull_input(hydra_call *call);
/* Adds to a list of the client's, unless it has none or the call is over. */
void hy_call_keep_metadata(hydra_call *call, hydra_metadata *list, slice metadata);
void hy_call_on_headers(stream *stream, slice metadata);
bool hy_call_on_message(stream *stream, slice bytes, parcel *owner);
void hy_call_on_ended(stream *stream);

/* Starts a handler whose only request is in the inbox. */
void hy_call_start_with_held_request(hydra_call *call);

/* Frees the message in the arena. */
void hy_call_clear_arena(hydra_call *call);

/* Any thread. Takes the next held message, for hy_call_consume(), or returns NULL. */
parcel *hy_call_take_parcel(hydra_call *call);
void hy_call_consume(hydra_call *call, parcel *message);

/* Decodes a held reply for hydra_message_free(). If it is bad, ends the call and returns NULL. */
ProtobufCMessage *hy_call_decode_owned(hydra_call *call, const parcel *held);

/* ---- handler.c: inside the loop ---- */

stream *hy_handler_accept(session *session, const call_head *head, hydra_status *refusal);

/* Hands the call over. `request` is NULL if requests stream, or a blocking method's is held. */
void hy_handler_start(hydra_call *call, const ProtobufCMessage *request);

/* ---- backlog.c: for handlers' calls ---- */

/* Any thread. Counts a lone reply that could not be sent at once. */
void hy_backlog_add(hydra_call *call, size_t size_bytes);

/* Inside the loop. If it returns true the request must be held, and its handler starts later. */
bool hy_backlog_postpones(hydra_call *call);

/* Inside the loop, once a call that was counted has left its session. */
void hy_backlog_remove(hydra_call *call);

/* ---- offspring.c: any thread ---- */

void hy_offspring_add(hydra_call *parent, hydra_call *child);
void hy_offspring_remove(hydra_call *child);

/* For a call that is CALL_ENDED and CALL_HAS_CHILDREN. */
void hy_offspring_end(hydra_call *parent);

/* ---- canceller.c: any thread ---- */

void hy_canceller_add(hydra_canceller *canceller, hydra_call *call);
void hy_canceller_remove(hydra_call *call);

#endif
