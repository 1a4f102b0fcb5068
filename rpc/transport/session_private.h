/* What the session's source files share. */
#ifndef HYDRA_TRANSPORT_SESSION_PRIVATE_H
#define HYDRA_TRANSPORT_SESSION_PRIVATE_H

#include "rpc/transport/frame.h"
#include "rpc/transport/session.h"

/* session.c: the connection as a whole */

void hy_session_announce_output(session *session);

/* Adds a frame to the output. Returns where `rest` belongs, or NULL if the session has failed. */
uint8_t *hy_session_begin_frame(session *session, const frame *frame);
void hy_session_emit(session *session, const frame *frame);
void hy_session_emit_status(session *session, frame_type type, uint64_t id,
                            const hydra_status *status);

void hy_session_protocol_error(session *session, const char *format, ...) HYDRA_PRINTF(2, 3);
void hy_session_out_of_memory(session *session);

void hy_session_on_preface(session *session, const uint8_t *preface);
void hy_session_on_settings(session *session, const frame *frame);
void hy_session_on_goaway(session *session, const frame *frame);

/* session_streams.c: the table of streams */

void hy_session_link(session *session, stream *stream, bool is_ours);

/* Makes the stream findable under `id`. Returns false if the session has failed instead. */
bool hy_session_number(session *session, stream *stream, uint64_t id);
stream *hy_session_find(const session *session, uint64_t id);

/* Takes the stream out of its session, frees what it holds, and tells the owner. */
void hy_stream_close(stream *stream, const hydra_status *status, slice trailers);

static inline bool hy_session_is_our_id(const session *session, uint64_t id) {
    return (id % 2 == 1) == session->is_dialer;
}

/* session_send.c */

/* Puts the stream in the right queue, if it has something that it may send. */
void hy_stream_schedule(stream *stream);

/* session_messages.c */

/* Takes the message or chunk in a frame, if it has one. The stream may be closed afterwards. */
void hy_stream_receive_data(stream *stream, const frame *frame);
void hy_stream_drop_partial(stream *stream);

#endif
