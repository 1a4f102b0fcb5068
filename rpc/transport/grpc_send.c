/* gRPC: sending requests, replies and statuses. nghttp2 pulls messages as its windows allow. */
#include "rpc/base/bytes.h"
#include "rpc/base/clock.h"
#include "rpc/transport/grpc.h"

#define CONTENT_TYPE "application/grpc"
#define ACCEPTED_ENCODINGS "identity,gzip,deflate"

/* HTTP/2's stream ids run out, so the connection is left a little before they do. */
#define LAST_USABLE_ID (INT32_MAX - 2)

static void add_reply_head(grpc_fields *fields, const char *http_status) {
    hy_grpc_fields_add(fields, ":status", http_status);
    hy_grpc_fields_add(fields, "content-type", CONTENT_TYPE);
    hy_grpc_fields_add(fields, "grpc-accept-encoding", ACCEPTED_ENCODINGS);
}

/* Sends the fields gathered so far as a reply's first block. With no `body` it is also the last. */
static void submit_reply(session *session, int32_t id, const nghttp2_data_provider *body) {
    size_t count;
    const nghttp2_nv *block = hy_grpc_fields_finish(&session->http2->fields, &count);
    hy_session_announce_output(session);
    hy_grpc_check(session,
                  block ? nghttp2_submit_response(session->http2->peer, id, block, count, body)
                        : NGHTTP2_ERR_NOMEM);
}

void hy_grpc_refuse(session *session, int32_t id, const char *http_status,
                    const hydra_status *status) {
    add_reply_head(&session->http2->fields, http_status);
    hy_grpc_fields_add_status(&session->http2->fields, status);
    submit_reply(session, id, NULL);
}

static void submit_status(stream *stream, const hydra_status *status, slice trailers) {
    session *session = stream->session;
    grpc_fields *fields = &session->http2->fields;
    if (!stream->has_started) {
        add_reply_head(fields, "200");
    }
    hy_grpc_fields_add_status(fields, status);
    hy_grpc_fields_add_metadata(fields, trailers);
    if (!stream->has_started) {
        submit_reply(session, (int32_t)stream->id, NULL);
        return;
    }
    size_t count;
    const nghttp2_nv *block = hy_grpc_fields_finish(fields, &count);
    hy_session_announce_output(session);
    hy_grpc_check(session, block ? nghttp2_submit_trailer(session->http2->peer, (int32_t)stream->id,
                                                          block, count)
                                 : NGHTTP2_ERR_NOMEM);
}

static void finish_answer(stream *stream) {
    submit_status(stream, stream->status, stream->trailers);
    hy_stream_close(stream, NULL, (slice){0});
}

/* Copies the next bytes of the first unsent message, which follow its prefix. */
static size_t copy_message(stream *stream, uint8_t *out, size_t room) {
    parcel *first = stream->unsent.first;
    uint8_t prefix[GRPC_PREFIX_BYTES] = {first->is_compressed};
    hy_put_u32(prefix + 1, (uint32_t)first->size);
    size_t size_bytes = 0;
    for (; stream->sent_bytes < sizeof prefix && size_bytes < room; size_bytes++) {
        out[size_bytes] = prefix[stream->sent_bytes++];
    }
    if (stream->sent_bytes >= sizeof prefix) {
        size_t offset = stream->sent_bytes - sizeof prefix;
        size_t piece = hy_min(first->size - offset, room - size_bytes);
        hy_put_bytes(out + size_bytes, first->data + offset, piece);
        size_bytes += piece;
        stream->sent_bytes += piece;
    }
    if (stream->sent_bytes == sizeof prefix + first->size) {
        stream->sent_bytes = 0;
        stream->session->events->sent(stream, first->size);
        hy_parcel_destroy(stream->session->budget, hy_parcel_queue_pop(&stream->unsent));
    }
    return size_bytes;
}

static ssize_t read_body(nghttp2_session *peer, int32_t id, uint8_t *out, size_t room,
                         uint32_t *flags, nghttp2_data_source *source, void *session) {
    (void)peer, (void)source;
    stream *stream = hy_session_find(session, (uint64_t)id);
    size_t size_bytes = 0;
    while (stream && stream->unsent.first && size_bytes < room) {
        size_bytes += copy_message(stream, out + size_bytes, room - size_bytes);
    }
    if (!stream || stream->unsent.first || !stream->is_ending) {
        return size_bytes > 0 ? (ssize_t)size_bytes : NGHTTP2_ERR_DEFERRED;
    }
    stream->has_ended = true;
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!stream->is_ours) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        finish_answer(stream);
    }
    return (ssize_t)size_bytes;
}

static const nghttp2_data_provider body = {.read_callback = read_body};

static void add_request_head(const stream *stream, http2 *http2) {
    grpc_fields *fields = &http2->fields;
    hy_grpc_fields_add(fields, ":method", "POST");
    hy_grpc_fields_add(fields, ":scheme", http2->is_encrypted ? "https" : "http");
    hy_grpc_fields_add_path(fields, stream->method);
    hy_grpc_fields_add(fields, ":authority", http2->authority);
    if (stream->deadline_us != 0) {
        hy_grpc_fields_add_timeout(fields, stream->deadline_us - hy_now_us());
    }
    hy_grpc_fields_add(fields, "te", "trailers");
    hy_grpc_fields_add(fields, "content-type", CONTENT_TYPE);
    if (stream->may_compress) {
        hy_grpc_fields_add(fields, "grpc-encoding", "gzip");
    }
    hy_grpc_fields_add(fields, "grpc-accept-encoding", ACCEPTED_ENCODINGS);
    hy_grpc_fields_add_metadata(fields, stream->metadata);
}

static void open_call(session *session, stream *stream) {
    http2 *http2 = session->http2;
    add_request_head(stream, http2);
    size_t count;
    const nghttp2_nv *block = hy_grpc_fields_finish(&http2->fields, &count);
    int32_t id = block ? nghttp2_submit_request(http2->peer, NULL, block, count, &body, NULL)
                       : NGHTTP2_ERR_NOMEM;
    if (id < 0) {
        hy_session_protocol_error(session, "cannot open a call: %s", nghttp2_strerror(id));
    } else if (hy_session_number(session, stream, (uint64_t)id)) {
        session->our_last_id = (uint64_t)id;
    }
    if (id >= LAST_USABLE_ID) {
        hy_session_drain(session, "the connection has used up its stream ids");
    }
}

static void start_answer(stream *stream) {
    grpc_fields *fields = &stream->session->http2->fields;
    stream->has_started = true;
    add_reply_head(fields, "200");
    if (stream->may_compress) {
        hy_grpc_fields_add(fields, "grpc-encoding", "gzip");
    }
    hy_grpc_fields_add_metadata(fields, stream->metadata);
    submit_reply(stream->session, (int32_t)stream->id, &body);
}

void hy_grpc_schedule(stream *stream) {
    session *session = stream->session;
    hy_session_announce_output(session);
    if (stream->id == 0) {
        if (!hy_list_is_linked(&stream->turn)) {
            hy_list_append(&session->unopened, &stream->turn);
        }
        return;
    }
    if (!stream->is_ours && !stream->has_started &&
        (stream->unsent.first || stream->metadata.size > 0 || stream->hurries_headers)) {
        start_answer(stream);
    }
    if (stream->session && !stream->is_ours && stream->is_ending && !stream->unsent.first) {
        finish_answer(stream); /* trailers need no window, so they do not wait for the body */
    } else if (stream->session) {
        hy_grpc_check(session,
                      nghttp2_session_resume_data(session->http2->peer, (int32_t)stream->id));
    }
}

void hy_grpc_reset(stream *stream, const hydra_status *status) {
    session *session = stream->session;
    if (!stream->is_ours && stream->sent_bytes == 0) { /* trailers cannot follow half a message */
        submit_status(stream, status, (slice){0});
        return;
    }
    hy_session_announce_output(session);
    hy_grpc_check(session, nghttp2_submit_rst_stream(session->http2->peer, NGHTTP2_FLAG_NONE,
                                                     (int32_t)stream->id, NGHTTP2_CANCEL));
}

void hy_grpc_fill(session *session) {
    while (hy_session_has_room(session)) {
        if (hy_session_may_open(session) && !hy_list_is_empty(&session->unopened)) {
            open_call(session, CONTAINER_OF(hy_list_pop(&session->unopened), stream, turn));
        }
        const uint8_t *frame;
        ssize_t size_bytes = nghttp2_session_mem_send(session->http2->peer, &frame);
        if (!hy_grpc_check(session, size_bytes)) {
            return;
        }
        if (!hy_buffer_append(&session->output, frame, (size_t)size_bytes)) {
            hy_session_out_of_memory(session);
            return;
        }
        if (size_bytes == 0 &&
            (!hy_session_may_open(session) || hy_list_is_empty(&session->unopened))) {
            return;
        }
    }
}

/* nghttp2 sends a GOAWAY of its own when the peer breaks the rules. */
static void on_own_goaway(session *session, const nghttp2_goaway *goaway) {
    if (goaway->error_code == NGHTTP2_NO_ERROR || session->state == SESSION_FAILED) {
        return;
    }
    hydra_status reason;
    hydra_status_set(&reason, HYDRA_INTERNAL, "HTTP/2 %s%s%.*s%s",
                     nghttp2_http2_strerror(goaway->error_code),
                     goaway->opaque_data_len ? ": " : "", (int)goaway->opaque_data_len,
                     goaway->opaque_data_len ? (const char *)goaway->opaque_data : "",
                     session->state < SESSION_OPEN ? " (does the peer speak gRPC, with TLS only if "
                                                     "we do?)"
                                                   : "");
    hy_session_on_goaway(session, HYDRA_UNAVAILABLE, 0, hy_slice_of_text(reason.message));
}

static int on_frame_sent(nghttp2_session *peer, const nghttp2_frame *frame, void *session_pointer) {
    session *session = session_pointer;
    int32_t id = frame->hd.stream_id;
    bool ends_answer = !session->is_dialer && frame->hd.type == NGHTTP2_HEADERS &&
                       (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
    if (frame->hd.type == NGHTTP2_GOAWAY) {
        on_own_goaway(session, &frame->goaway);
    } else if (ends_answer && nghttp2_session_get_stream_remote_close(peer, id) == 0) {
        hy_grpc_check(session,
                      nghttp2_submit_rst_stream(peer, NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR));
    }
    return 0;
}

void hy_grpc_set_send_callbacks(nghttp2_session_callbacks *callbacks) {
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
}
