/*
 * What gRPC's source files share. nghttp2 does HTTP/2. Its streams may outlive ours, so its
 * callbacks find ours by id, and do nothing for one that has closed.
 */
#ifndef HYDRA_TRANSPORT_GRPC_H
#define HYDRA_TRANSPORT_GRPC_H

#include "rpc/transport/grpc_headers.h"
#include "rpc/transport/session_private.h"

#define HTTP2_LENGTH_BYTES 3

typedef struct http2 {
    nghttp2_session *peer;
    char *authority;
    bool is_encrypted;
    grpc_fields fields;
    grpc_head head;
    bool is_inside_head;
    size_t head_bytes; /* of every field in the block so far, as HTTP/2 counts them */

    /* nghttp2 does not say whether it is in the middle of a frame, so lengths are followed here. */
    size_t bytes_to_next_frame;
    uint32_t next_length;
    size_t next_length_size;
} http2;

/* Fails the session if `result` is one of nghttp2's fatal errors. Returns whether it is none. */
bool hy_grpc_check(session *session, ssize_t result);

/* grpc_memory.c */

extern const nghttp2_mem hy_grpc_memory;

/* grpc_receive.c */

void hy_grpc_set_receive_callbacks(nghttp2_session_callbacks *callbacks);

/* grpc_send.c: see `protocol` for the first three */

void hy_grpc_fill(session *session);
void hy_grpc_schedule(stream *stream);
void hy_grpc_reset(stream *stream, const hydra_status *status);

/* Answers a request that has no stream of ours, with trailers only. */
void hy_grpc_refuse(session *session, int32_t id, const char *http_status,
                    const hydra_status *status);

void hy_grpc_set_send_callbacks(nghttp2_session_callbacks *callbacks);

#endif
