/* What the framed protocol's source files share. */
#ifndef HYDRA_TRANSPORT_FRAMED_H
#define HYDRA_TRANSPORT_FRAMED_H

#include "rpc/transport/frame.h"
#include "rpc/transport/session_private.h"

/* The most bytes of a message that may come whole in one frame. */
static inline uint32_t hy_framed_whole_limit(const session_settings *receiver) {
    return (uint32_t)hy_min(receiver->max_chunk_bytes, LARGEST_WHOLE_MESSAGE_BYTES);
}

/* framed.c */

/* Adds a frame to the output. Returns where `rest` belongs, or NULL if the session has failed. */
uint8_t *hy_framed_begin_frame(session *session, const frame *frame);
void hy_framed_emit(session *session, const frame *frame);
void hy_framed_emit_status(session *session, frame_type type, uint64_t id,
                           const hydra_status *status);

void hy_framed_on_preface(session *session, const uint8_t *preface);
void hy_framed_on_settings(session *session, const frame *frame);

/* framed_receive.c */

/* A chunk comes as several frames, with `session->chunk` saying how much of it is left. */
void hy_framed_on_frame(session *session, const frame *frame);

/* framed_send.c and framed_input.c: see `protocol` */

void hy_framed_fill(session *session);
void hy_framed_schedule(stream *stream);
bool hy_framed_write(stream *stream, const payload *message, bool is_last);
void hy_framed_receive(session *session, slice bytes);

#endif
