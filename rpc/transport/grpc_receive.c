/* gRPC: receiving requests, replies and statuses from nghttp2's callbacks. */
#include "rpc/base/bytes.h"
#include "rpc/base/clock.h"
#include "rpc/transport/grpc.h"

#define HTTP_OK 200

/* One byte of HPACK can repeat a long field, so a block is cut off well past the metadata limit. */
#define FIELD_OVERHEAD_BYTES 32
#define SPARE_HEAD_BYTES (64 * 1024)
#define HEAD_BYTES_PER_METADATA_BYTE 8

static void abort_stream(stream *stream, hydra_code code, const char *reason) {
    hydra_status status;
    hydra_status_set(&status, code, "%s", reason);
    hy_stream_reset(stream, &status);
}

/* ---- Messages ---- */

static bool begin_message(stream *stream) {
    uint8_t flag = stream->prefix[0];
    if (flag == 1 && stream->encoding == ENCODING_UNKNOWN) {
        abort_stream(stream, stream->is_ours ? HYDRA_INTERNAL : HYDRA_UNIMPLEMENTED,
                     "a message is compressed with neither gzip nor deflate");
        return false;
    }
    if (flag > 1 || (flag == 1 && stream->encoding == ENCODING_IDENTITY)) {
        abort_stream(stream, HYDRA_INTERNAL,
                     "a message's compressed flag does not agree with grpc-encoding");
        return false;
    }
    return hy_stream_begin_message(stream, hy_get_u32(stream->prefix + 1), flag);
}

/* Returns whether the prefix is whole, and the message may follow. */
static bool take_prefix(stream *stream, slice *bytes) {
    if (stream->prefix_size == GRPC_PREFIX_BYTES) {
        return true;
    }
    size_t piece = hy_min(GRPC_PREFIX_BYTES - stream->prefix_size, bytes->size);
    hy_put_bytes(stream->prefix + stream->prefix_size, hy_slice_take(bytes, piece), piece);
    stream->prefix_size += piece;
    return stream->prefix_size == GRPC_PREFIX_BYTES && begin_message(stream);
}

/* DATA frames and messages begin and end with no regard for each other. */
static void receive_bytes(stream *stream, slice bytes) {
    while (stream->session && bytes.size > 0 && take_prefix(stream, &bytes)) {
        size_t missing =
            stream->partial_total_bytes - (stream->partial ? stream->partial->size : 0);
        size_t size_bytes = hy_min(missing, bytes.size);
        slice piece = {hy_slice_take(&bytes, size_bytes), size_bytes};
        if (size_bytes == missing) {
            stream->prefix_size = 0;
        }
        if (size_bytes == stream->partial_total_bytes) {
            hy_stream_deliver(stream, piece, NULL);
        } else if (size_bytes > 0) {
            hy_stream_add_chunk(stream, piece);
        }
    }
}

static int on_data(nghttp2_session *peer, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size_bytes, void *session) {
    hy_grpc_check(session, nghttp2_session_consume_connection(peer, size_bytes));
    stream *stream = hy_session_find(session, (uint64_t)id);
    if (stream) {
        stream->receive_window -= (int64_t)size_bytes;
        receive_bytes(stream, (slice){data, size_bytes});
        if (!(flags & NGHTTP2_FLAG_END_STREAM)) {
            hy_stream_update_credit(stream);
        }
    }
    return 0;
}

/* ---- Header blocks ---- */

static int on_head_begun(nghttp2_session *peer, const nghttp2_frame *frame, void *session_pointer) {
    (void)peer, (void)frame;
    http2 *http2 = ((session *)session_pointer)->http2;
    http2->is_inside_head = true;
    http2->head_bytes = 0;
    hy_grpc_head_reset(&http2->head);
    return 0;
}

static int on_field(nghttp2_session *peer, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                    void *session_pointer) {
    (void)peer, (void)frame, (void)flags;
    session *session = session_pointer;
    size_t limit_bytes = session->ours->max_metadata_bytes;
    session->http2->head_bytes += name_size + value_size + FIELD_OVERHEAD_BYTES;
    if (session->http2->head_bytes >
        SPARE_HEAD_BYTES + HEAD_BYTES_PER_METADATA_BYTE * limit_bytes) {
        hydra_status status;
        hydra_status_set(
            &status, HYDRA_RESOURCE_EXHAUSTED,
            "a block of headers is far over the receiver's max_metadata_bytes, which is %zu",
            limit_bytes);
        hy_session_fail(session, &status);
        return NGHTTP2_ERR_PAUSE; /* which stops the parsing, and leaves the go-away to be sent */
    }
    hy_grpc_head_add(&session->http2->head, (slice){name, name_size}, (slice){value, value_size},
                     session->ours->max_metadata_bytes);
    return 0;
}

static bool check_head(const session *session, const grpc_head *head, hydra_status *status) {
    if (head->fault.code != HYDRA_OK) {
        *status = head->fault;
        return false;
    }
    return hy_session_check_metadata_size(session, head->metadata_bytes, status);
}

static stream *accept_request(session *session, int32_t id, hydra_status *refusal) {
    const grpc_head *head = &session->http2->head;
    size_t slash = head->path_size > 0 && head->path[0] == '/';
    call_head call = {
        .method = {head->path + slash, head->path_size - slash},
        .metadata = hy_metadata_bytes(&head->metadata),
        .timeout_us = head->timeout_us,
    };
    stream *accepted = check_head(session, head, refusal)
                           ? hy_session_accept(session, (uint64_t)id, &call, refusal)
                           : NULL;
    if (accepted) {
        accepted->encoding = head->encoding;
        accepted->may_compress = head->takes_gzip;
    }
    return accepted;
}

static void on_request(session *session, int32_t id) {
    const grpc_head *head = &session->http2->head;
    if (session->state != SESSION_OPEN) {
        hy_grpc_check(session, nghttp2_submit_rst_stream(session->http2->peer, NGHTTP2_FLAG_NONE,
                                                         id, NGHTTP2_REFUSED_STREAM));
        return;
    }
    session->their_last_id = (uint64_t)id;
    hydra_status refusal;
    if (!head->is_grpc || !head->is_post) {
        hydra_status_set(&refusal, HYDRA_INTERNAL, "a gRPC call is a POST of application/grpc");
        hy_grpc_refuse(session, id, head->is_grpc ? "405" : "415", &refusal);
    } else if (!accept_request(session, id, &refusal)) {
        hy_grpc_refuse(session, id, "200", &refusal);
    }
}

static void on_reply_head(stream *stream, const grpc_head *head) {
    hydra_status status;
    if (head->http_status < HTTP_OK) {
        return; /* an interim answer */
    }
    if (head->http_status != HTTP_OK || !head->is_grpc) {
        hy_grpc_head_status(head, &status);
        status.code = status.code == HYDRA_OK ? HYDRA_UNKNOWN : status.code;
        hy_stream_reset(stream, &status);
        return;
    }
    stream->has_received = true;
    stream->encoding = head->encoding;
    stream->session->events->headers(stream, hy_metadata_bytes(&head->metadata));
}

static void on_trailers(stream *stream, const grpc_head *head) {
    session *session = stream->session;
    hydra_status status;
    hy_grpc_head_status(head, &status);
    if (status.code == HYDRA_OK && stream->prefix_size > 0) {
        hydra_status_set(&status, HYDRA_INTERNAL, "the call succeeded in the middle of a message");
    }
    if (!stream->has_ended) {
        hy_grpc_check(session, nghttp2_submit_rst_stream(session->http2->peer, NGHTTP2_FLAG_NONE,
                                                         (int32_t)stream->id, NGHTTP2_NO_ERROR));
    }
    hy_stream_close(stream, &status, hy_metadata_bytes(&head->metadata));
}

static void on_reply_block(stream *stream, bool is_last) {
    const grpc_head *head = &stream->session->http2->head;
    hydra_status status;
    if (!check_head(stream->session, head, &status)) {
        hy_stream_reset(stream, &status);
    } else if (is_last) {
        on_trailers(stream, head);
    } else {
        on_reply_head(stream, head);
    }
}

/* ---- Frames ---- */

static void on_end_of_stream(stream *stream) {
    stream->peer_has_ended = true;
    if (stream->is_ours) {
        abort_stream(stream, HYDRA_INTERNAL, "the server ended the call without trailers");
    } else if (stream->prefix_size > 0) {
        abort_stream(stream, HYDRA_INTERNAL, "the requests ended in the middle of a message");
    } else {
        stream->session->events->ended(stream);
    }
}

static void on_call_frame(session *session, const nghttp2_frame *frame) {
    bool is_headers = frame->hd.type == NGHTTP2_HEADERS;
    bool is_last = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (is_headers && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        on_request(session, frame->hd.stream_id);
    }
    stream *stream = hy_session_find(session, (uint64_t)frame->hd.stream_id);
    if (stream && is_headers && stream->is_ours) {
        on_reply_block(stream, is_last);
    } else if (stream && is_last) {
        on_end_of_stream(stream);
    } else if (stream && !is_headers && frame->data.padlen > 0) {
        stream->receive_window -= (int64_t)frame->data.padlen;
        hy_stream_update_credit(stream);
    }
}

static void on_settings(session *session) {
    if (session->is_dialer) {
        uint32_t most = nghttp2_session_get_remote_settings(
            session->http2->peer, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
        session->theirs.max_streams = most > 0 ? most : 1; /* nghttp2 holds that one back */
    }
    if (session->state == SESSION_AWAITING_SETTINGS && session->refusal) {
        hy_session_fail(session, session->refusal);
    } else if (session->state == SESSION_AWAITING_SETTINGS) {
        session->state = SESSION_OPEN;
        session->events->ready(session);
    }
}

static void on_goaway(session *session, const nghttp2_goaway *goaway) {
    hydra_code code = goaway->error_code == NGHTTP2_NO_ERROR ? HYDRA_OK : HYDRA_UNAVAILABLE;
    if (goaway->error_code == NGHTTP2_ENHANCE_YOUR_CALM) {
        code = HYDRA_RESOURCE_EXHAUSTED;
    }
    slice reason = {goaway->opaque_data, goaway->opaque_data_len};
    reason = reason.size > 0 ? reason : hy_slice_of_text("the peer is going away");
    /* Whatever its error, the calls after its last id were never started. */
    if (code != HYDRA_OK && session->state >= SESSION_OPEN) {
        hy_session_on_goaway(session, HYDRA_OK, (uint64_t)goaway->last_stream_id, reason);
    }
    hy_session_on_goaway(session, code, (uint64_t)goaway->last_stream_id, reason);
}

static int on_frame(nghttp2_session *peer, const nghttp2_frame *frame, void *session_pointer) {
    (void)peer;
    session *session = session_pointer;
    session->http2->is_inside_head = false;
    if (session->state == SESSION_FAILED) {
        return 0;
    }
    if (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) {
        on_call_frame(session, frame);
    } else if (frame->hd.type == NGHTTP2_SETTINGS) {
        on_settings(session);
    } else if (frame->hd.type == NGHTTP2_GOAWAY) {
        on_goaway(session, &frame->goaway);
    }
    return 0;
}

static int on_invalid_frame(nghttp2_session *peer, const nghttp2_frame *frame, int error,
                            void *session_pointer) {
    (void)peer, (void)frame, (void)error;
    ((session *)session_pointer)->http2->is_inside_head = false;
    return 0;
}

static hydra_code code_for_reset(const stream *stream, uint32_t error) {
    switch (error) {
    case NGHTTP2_REFUSED_STREAM:
        return HYDRA_UNAVAILABLE;
    case NGHTTP2_CANCEL:
        /* A server's own timer may be a little ahead of ours. */
        return stream->deadline_us != 0 && hy_now_us() >= stream->deadline_us
                   ? HYDRA_DEADLINE_EXCEEDED
                   : HYDRA_CANCELLED;
    case NGHTTP2_ENHANCE_YOUR_CALM:
        return HYDRA_RESOURCE_EXHAUSTED;
    case NGHTTP2_INADEQUATE_SECURITY:
        return HYDRA_PERMISSION_DENIED;
    default:
        return stream->is_ours ? HYDRA_INTERNAL : HYDRA_CANCELLED;
    }
}

/* Ours has closed already, unless the stream was reset. */
static int on_stream_closed(nghttp2_session *peer, int32_t id, uint32_t error, void *session) {
    (void)peer;
    stream *stream = hy_session_find(session, (uint64_t)id);
    if (stream) {
        hydra_status status;
        hydra_status_set(&status, code_for_reset(stream, error),
                         "the %s reset the call (HTTP/2 %s)", stream->is_ours ? "server" : "client",
                         nghttp2_http2_strerror(error));
        stream->was_refused = error == NGHTTP2_REFUSED_STREAM && !stream->has_received;
        hy_stream_close(stream, &status, (slice){0});
    }
    return 0;
}

void hy_grpc_set_receive_callbacks(nghttp2_session_callbacks *callbacks) {
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_head_begun);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
}
