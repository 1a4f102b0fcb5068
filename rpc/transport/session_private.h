/* What the session and its two protocols share. */
#ifndef HYDRA_TRANSPORT_SESSION_PRIVATE_H
#define HYDRA_TRANSPORT_SESSION_PRIVATE_H

#include "rpc/transport/session.h"

/* How much output is made ahead of the socket. More would only make small frames wait behind it. */
#define OUTPUT_HIGH_WATER_BYTES (256 * 1024)

/* What differs between the framed protocol and gRPC. */
typedef struct protocol {
    void (*receive)(session *session, slice bytes);
    void (*fill)(session *session);
    bool (*is_inside_frame)(const session *session);
    void (*ping)(session *session);
    /* Graceful if the status is HYDRA_OK. Otherwise it must not fail the session again. */
    void (*go_away)(session *session, const hydra_status *status);
    void (*destroy)(session *session); /* may be NULL */

    /* The stream may have something new to send. */
    void (*schedule)(stream *stream);
    /* As hy_stream_write(). May be NULL. */
    bool (*write)(stream *stream, const payload *message, bool is_last);
    /* Tells the peer that an opened stream is over. */
    void (*reset)(stream *stream, const hydra_status *status);
    void (*grant)(stream *stream, int64_t credit);
} protocol;

/* Each sets the session's protocol. A dialer greets its peer now. */
void hy_framed_start(session *session);
void hy_grpc_start(session *session, const char *authority, bool is_encrypted);

/* session.c: the connection as a whole */

void hy_session_announce_output(session *session);

static inline bool hy_session_has_room(const session *session) {
    return session->output.size < OUTPUT_HIGH_WATER_BYTES;
}

/* The peer has gone away: gracefully, having accepted calls up to `last_id`, if `code` is OK. */
void hy_session_on_goaway(session *session, hydra_code code, uint64_t last_id, slice reason);

void hy_session_protocol_error(session *session, const char *format, ...) HYDRA_PRINTF(2, 3)
    __attribute__((cold));
void hy_session_out_of_memory(session *session) __attribute__((cold));

/* session_streams.c: the table of streams */

static inline bool hy_session_may_open(const session *session) {
    return session->state == SESSION_OPEN && session->our_open_count < session->theirs.max_streams;
}

/* Offers the peer's new call to the owner. Returns its stream, or NULL with a refusal. */
stream *hy_session_accept(session *session, uint64_t id, const call_head *head,
                          hydra_status *refusal);

/* Makes the stream findable under `id`. Returns false if the session has failed instead. */
bool hy_session_number(session *session, stream *stream, uint64_t id);
stream *hy_session_find(const session *session, uint64_t id);

/* Ends the stream if the peer would refuse `what`, whose limit is called `limit_name`. */
bool hy_stream_check_size(stream *stream, const char *what, size_t size_bytes,
                          const char *limit_name, uint32_t limit_bytes);

/* Says why received metadata of this size is refused, if it is. */
bool hy_session_check_metadata_size(const session *session, size_t size_bytes,
                                    hydra_status *status);

/* Takes the stream out of its session, frees what it holds, and tells the owner. */
void hy_stream_close(stream *stream, const hydra_status *status, slice trailers);

/* session_messages.c. After any of these the stream may be closed */

/* Returns false if the message is too large. Follow it with the whole message, or with chunks. */
bool hy_stream_begin_message(stream *stream, size_t total_bytes, bool is_compressed);
void hy_stream_deliver(stream *stream, slice bytes, parcel *owner);
/* The chunk is not empty, and does not run past the end of its message. */
void hy_stream_add_chunk(stream *stream, slice chunk);

/* Gives the peer whatever credit is due, after it has used some. */
void hy_stream_update_credit(stream *stream);
void hy_stream_drop_partial(stream *stream);

#endif
