/*
 * A session is one end of a connection, in the framed protocol or in gRPC: it multiplexes streams,
 * cuts and joins messages and keeps flow control. It takes bytes and gives bytes, and does no I/O.
 *
 * Events may call back into the session. The owner must not free a stream or the session inside
 * an event, since the session may look at it again before it returns.
 */
#ifndef HYDRA_TRANSPORT_SESSION_H
#define HYDRA_TRANSPORT_SESSION_H

#include "rpc/base/list.h"
#include "rpc/transport/parcel.h"

typedef struct session session;

#define GRPC_PREFIX_BYTES 5

/* A shorter chunk is copied, so that the frames after it can share its write. */
#define SMALLEST_LOAN_BYTES (32 * 1024)

/* Unsent answers may take this fraction of the room that the budget has left. */
#define BACKLOG_DIVISOR 8

/* What one end accepts. */
typedef struct session_settings {
    uint32_t window_bytes;
    uint32_t max_chunk_bytes;
    uint32_t max_message_bytes;
    uint32_t max_metadata_bytes;
    uint32_t max_streams;
} session_settings;

/* The transport's side of a call. The owner embeds it, zeroed. */
typedef struct stream {
    /* The owner sets these before they are needed, and keeps what they point to alive. */
    slice method;               /* of a call that this end opens */
    int64_t deadline_us;        /* of the same; 0 for none */
    slice metadata;             /* its metadata, or an answer's headers */
    const hydra_status *status; /* of an answer, before hy_stream_end() */
    slice trailers;
    /* The owner may set it for a call of ours. In a session it says whether the peer takes gzip. */
    bool may_compress;

    /* The owner may read these. */
    session *session;           /* NULL before it is added and once it is closed */
    bool was_refused;           /* it is closed, and the peer certainly never started it */
    bool message_is_compressed; /* during the `message` event */
    size_t held_bytes;          /* the cost of the messages that the owner holds unread */

    uint64_t id; /* 0 until a call of this end's has been opened */
    bool is_ours;
    struct stream *next_in_bucket;
    list link;

    list turn; /* in one of the session's queues while it has something to send */
    parcel_queue unsent;
    size_t sent_bytes; /* of the first unsent parcel */
    int64_t send_window;
    bool has_started; /* its OPEN or headers are sent */
    bool hurries_headers;
    bool is_ending;
    bool has_ended;

    list waiting; /* in the session's list while its half-received message waits for room */
    parcel *partial;
    size_t partial_total_bytes;
    int64_t receive_window;
    bool is_reserved;
    bool has_received;
    bool peer_has_ended;

    /* Only in gRPC. */
    uint8_t prefix[GRPC_PREFIX_BYTES]; /* of the message that is coming */
    uint8_t prefix_size;
    uint8_t encoding;
} stream;

typedef struct call_head {
    slice method;
    slice metadata;
    int64_t timeout_us; /* negative for none */
} call_head;

typedef struct session_events {
    /* There is something to send: call hy_session_fill() and send `output`, soon but not now. */
    void (*has_output)(session *session);
    /* The peer's settings have come, so calls can be opened. */
    void (*ready)(session *session);
    /* The peer opens a call. Returns its stream, or NULL with a refusal. */
    stream *(*accept)(session *session, const call_head *head, hydra_status *refusal);

    void (*headers)(stream *stream, slice metadata);
    /*
     * A whole message. `owner` is NULL if the bytes are borrowed, and otherwise the event's to
     * destroy. Returns true to hold the message, and so the sender, until hy_stream_release().
     */
    bool (*message)(stream *stream, slice bytes, parcel *owner);
    /* The caller has sent its last message. */
    void (*ended)(stream *stream);
    /* A queued parcel of this size has been sent. This event must not call into the session. */
    void (*sent)(stream *stream, size_t size_bytes);
    /* The stream has left the session. Exactly once. `status` is NULL if our answer was sent. */
    void (*closed)(stream *stream, const hydra_status *status, slice trailers);
} session_events;

typedef enum session_state {
    SESSION_AWAITING_PREFACE,
    SESSION_AWAITING_SETTINGS,
    SESSION_OPEN,
    SESSION_DRAINING,
    SESSION_FAILED,
} session_state;

/* Bytes to send after the output, which are still in their message. Zeroed, it is empty. */
typedef struct loan {
    slice bytes;
    parcel *spent; /* the message, if they are its last */
} loan;

/* A place inside a large message, where the next bytes belong if they are what is expected. */
typedef struct landing {
    size_t header_bytes; /* these come first, and belong elsewhere */
    uint8_t *data;       /* NULL if there is no such place */
    size_t size_bytes;   /* at most our max_chunk_bytes */
} landing;

struct session {
    /* The owner may read these, and takes what it has sent out of `output`. */
    session_state state;
    buffer output;
    hydra_status *failure; /* why it failed; NULL if there was no memory to say */

    /* A listener's owner may set this, to answer the peer's greeting with a go-away. */
    const hydra_status *refusal;

    /* The owner counts here, from any thread, the answers that are complete but still unsent. */
    atomic_size_t backlog_bytes;

    const struct protocol *protocol;
    struct http2 *http2; /* NULL unless it speaks gRPC */
    const session_events *events;
    const session_settings *ours;
    session_settings theirs;
    budget *budget;
    bool is_dialer;
    bool peer_takes_gzip;
    bool has_sent_preface;
    bool has_sent_goaway;
    bool drains_when_idle;
    bool has_announced_output;
    buffer input; /* the start of a frame whose end has not come */
    struct open_chunk {
        uint64_t id;       /* of the latest chunk's call */
        size_t left_bytes; /* that have yet to come */
        bool is_last;
    } chunk;
    loan *loan; /* during hy_session_fill_lending() */

    list streams;
    stream **buckets;
    size_t bucket_count;
    uint32_t our_open_count;
    uint32_t their_open_count;
    uint64_t our_last_id;
    uint64_t their_last_id;

    list unopened; /* calls that wait for the peer to allow more */
    list small;    /* streams whose next frame ends a message or a call */
    list bulk;     /* streams in the middle of a large message */

    list waiting;
    size_t reservation_count;
    size_t progress_bytes; /* of reserved messages, since they were last looked at */
    int64_t progress_due_us;
    uint64_t received_count; /* messages that have come whole */
    size_t latest_message_bytes;
};

/* A message that is not encoded yet, so that it can be encoded straight into the output. */
typedef struct payload {
    size_t size;
    const void *source;
    void (*write)(const struct payload *payload, uint8_t *out);
    bool is_compressed;
} payload;

/*
 * The pointers must outlive the session. A dialer speaks the framed protocol, and has output at
 * once. A listener speaks whichever protocol the peer's first bytes are of.
 */
void hy_session_init(session *session, const session_events *events,
                     const session_settings *settings, budget *budget, bool is_dialer);

/* A dialer that speaks gRPC. `authority` is the server's "HOST:PORT", and is copied. */
void hy_session_init_grpc(session *session, const session_events *events,
                          const session_settings *settings, budget *budget, const char *authority,
                          bool is_encrypted);

/* For a session that has failed or has no streams. */
void hy_session_destroy(session *session);

void hy_session_receive(session *session, slice bytes);

/* How much the owner had best read at once. */
size_t hy_session_read_size(const session *session);

/* For an owner that can read straight into a message. It holds until the session is next used. */
landing hy_session_landing(const session *session);

/*
 * As hy_session_receive(), for a read that put the landing's header into `scratch` and the rest at
 * its `data`. `scratch` must have room for it all.
 */
void hy_session_receive_landed(session *session, const landing *place, uint8_t *scratch,
                               size_t size_bytes);

/* Moves waiting messages into `output`, until it holds enough for one write. */
void hy_session_fill(session *session);

/* The same, but it may lend a large chunk. The loan must end before the session is next used. */
loan hy_session_fill_lending(session *session);

/* Takes what was sent off the output and the loan, and moves the loan's rest into the output. */
void hy_session_end_loan(session *session, const loan *loan, size_t sent_bytes);

/*
 * Looks after half-received messages. Returns when it wants to be called again, or 0 for not
 * before more bytes come.
 */
int64_t hy_session_tend(session *session, int64_t now_us);

static inline bool hy_session_needs_tending(const session *session) {
    return session->reservation_count > 0 || !hy_list_is_empty(&session->waiting);
}

/* Whether so many answers are unsent that the peer's new requests should wait. */
static inline bool hy_session_is_backlogged(const session *session) {
    size_t backlog_bytes = atomic_load_explicit(&session->backlog_bytes, memory_order_relaxed);
    return backlog_bytes > 0 &&
           backlog_bytes > hy_budget_free_bytes(session->budget) / BACKLOG_DIVISOR;
}

/* Whether the peer has begun a frame or a message, and is free to send the rest. */
bool hy_session_awaits_rest(const session *session);

void hy_session_ping(session *session);

/* Sends a go-away: open calls go on, and no new one starts in either direction. */
void hy_session_drain(session *session, const char *reason);

/* The same, but not until no call is open, so the peer's calls are served for that long. */
void hy_session_drain_when_idle(session *session);

/* Tells the peer why, closes every stream with that status and ignores further input. */
void hy_session_fail(session *session, const hydra_status *status);

/* The same without telling the peer. The session must not have failed yet. */
void hy_session_abandon(session *session, const hydra_status *status);

/* Whether nothing is left to do but to send `output` and close. */
static inline bool hy_session_is_over(const session *session) {
    return session->state >= SESSION_DRAINING && hy_list_is_empty(&session->streams);
}

/* ---- Streams. All but the first need a stream that is in a session ---- */

/* Adds a call of this end's to an open session. It is opened with its first message, or soon. */
void hy_session_add(session *session, stream *stream);

/*
 * Writes a message straight into the output, and with `is_last` ends this side in the same frame.
 * Returns false, having done nothing, if the message must be queued instead.
 */
bool hy_stream_write(stream *stream, const payload *message, bool is_last);

/* Whether the call is held back because the peer has as many open as it allows. */
bool hy_stream_waits_to_open(const stream *stream);

/* Takes the parcel. */
void hy_stream_queue(stream *stream, parcel *message);

/* After the queued messages, half-closes a call of ours or sends an answer's status. */
void hy_stream_end(stream *stream);

/* Sends an answer's headers without waiting for its first message. */
void hy_stream_send_headers(stream *stream);

/* Closes the stream now, dropping what is queued, and tells the peer. */
void hy_stream_reset(stream *stream, const hydra_status *status);

/* The owner has read held messages that cost this much: their sizes, plus overhead for each. */
void hy_stream_release(stream *stream, size_t cost_bytes);

#endif
