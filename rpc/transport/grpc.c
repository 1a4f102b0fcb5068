/* gRPC: setting nghttp2 up, feeding it, and the frames that are about the whole connection. */
#include "rpc/transport/grpc.h"

#include <stdlib.h>

#include "rpc/base/bytes.h"

#define HTTP2_HEADER_BYTES 9

/* Only streams have flow control, as in the framed protocol, so an unread one blocks no other. */
#define CONNECTION_WINDOW_BYTES (1 << 30)

/* A client may cancel this many calls at once, and then this many a second. */
#define RESET_BURST 10000
#define RESETS_PER_SECOND 1000

/* Frames that a peer may leave unread, beyond a few for each stream that it is allowed. */
#define SPARE_QUEUED_FRAMES 16384
#define FRAMES_PER_STREAM 4

#define LARGEST_SENT_HEADER_BLOCK_BYTES (4 * 1024 * 1024)
#define HEADER_BYTES_PER_CONTINUATION 4096
#define SPARE_CONTINUATIONS 8

bool hy_grpc_check(session *session, ssize_t result) {
    if (result == NGHTTP2_ERR_NOMEM) {
        hy_session_out_of_memory(session);
    } else if (result < 0 && nghttp2_is_fatal((int)result)) {
        hy_session_protocol_error(session, "HTTP/2: %s", nghttp2_strerror((int)result));
    }
    return result >= 0;
}

static void follow_frames(http2 *http2, slice bytes) {
    while (bytes.size > 0) {
        size_t skipped = hy_min(http2->bytes_to_next_frame, bytes.size);
        http2->bytes_to_next_frame -= skipped;
        hy_slice_take(&bytes, skipped);
        while (bytes.size > 0 && http2->next_length_size < HTTP2_LENGTH_BYTES) {
            http2->next_length = http2->next_length << 8 | *hy_slice_take(&bytes, 1);
            http2->next_length_size++;
        }
        if (http2->next_length_size == HTTP2_LENGTH_BYTES) {
            http2->bytes_to_next_frame =
                HTTP2_HEADER_BYTES - HTTP2_LENGTH_BYTES + http2->next_length;
            http2->next_length = 0;
            http2->next_length_size = 0;
        }
    }
}

static bool is_inside_frame(const session *session) {
    const http2 *http2 = session->http2;
    return http2->bytes_to_next_frame > 0 || http2->next_length_size > 0 || http2->is_inside_head;
}

static void receive(session *session, slice bytes) {
    nghttp2_session *peer = session->http2->peer;
    if (bytes.size == 0) {
        return;
    }
    follow_frames(session->http2, bytes);
    hy_grpc_check(session, nghttp2_session_mem_recv(peer, bytes.data, bytes.size));
    size_t queued_count = nghttp2_session_get_outbound_queue_size(peer);
    size_t stream_count = (size_t)session->our_open_count + session->their_open_count;
    if (queued_count > SPARE_QUEUED_FRAMES + FRAMES_PER_STREAM * stream_count) {
        hydra_status status;
        hydra_status_set(&status, HYDRA_RESOURCE_EXHAUSTED,
                         "one end keeps sending but has left %zu frames unread", queued_count);
        hy_session_fail(session, &status);
    }
    if (nghttp2_session_want_write(peer)) {
        hy_session_announce_output(session);
    }
}

static void ping(session *session) {
    hy_grpc_check(session, nghttp2_submit_ping(session->http2->peer, NGHTTP2_FLAG_NONE, NULL));
    hy_session_announce_output(session);
}

static void go_away(session *session, const hydra_status *status) {
    uint32_t error = NGHTTP2_NO_ERROR;
    if (status->code == HYDRA_RESOURCE_EXHAUSTED) {
        error = NGHTTP2_ENHANCE_YOUR_CALM;
    } else if (status->code == HYDRA_INTERNAL) {
        error = NGHTTP2_PROTOCOL_ERROR;
    } else if (status->code != HYDRA_OK && !hy_list_is_empty(&session->streams)) {
        error = NGHTTP2_CANCEL; /* NO_ERROR would promise that the open calls go on */
    }
    int result = nghttp2_submit_goaway(session->http2->peer, NGHTTP2_FLAG_NONE,
                                       (int32_t)session->their_last_id, error,
                                       (const uint8_t *)status->message, strlen(status->message));
    if (status->code == HYDRA_OK) {
        hy_grpc_check(session, result);
    }
}

static void grant(stream *stream, int64_t credit) {
    session *session = stream->session;
    int64_t excess = stream->receive_window > INT32_MAX ? stream->receive_window - INT32_MAX : 0;
    stream->receive_window -= excess;
    hy_session_announce_output(session);
    hy_grpc_check(session,
                  nghttp2_submit_window_update(session->http2->peer, NGHTTP2_FLAG_NONE,
                                               (int32_t)stream->id, (int32_t)(credit - excess)));
}

static void destroy(session *session) {
    http2 *http2 = session->http2;
    if (http2) {
        nghttp2_session_del(http2->peer);
        hy_grpc_fields_free(&http2->fields);
        hy_buffer_free(&http2->head.metadata.entries);
        free(http2->authority);
        free(http2);
        session->http2 = NULL;
    }
}

static const protocol grpc = {
    .receive = receive,
    .fill = hy_grpc_fill,
    .is_inside_frame = is_inside_frame,
    .ping = ping,
    .go_away = go_away,
    .destroy = destroy,
    .schedule = hy_grpc_schedule,
    .reset = hy_grpc_reset,
    .grant = grant,
};

static void set_options(nghttp2_option *options, const session_settings *ours) {
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1); /* as gRPC */
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, LARGEST_SENT_HEADER_BLOCK_BYTES);
    nghttp2_option_set_stream_reset_rate_limit(options, RESET_BURST, RESETS_PER_SECOND);
    nghttp2_option_set_max_continuations(
        options, SPARE_CONTINUATIONS + ours->max_metadata_bytes / HEADER_BYTES_PER_CONTINUATION);
}

static bool create_peer(session *session) {
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    bool is_made =
        nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0;
    nghttp2_session *peer = NULL;
    if (is_made) {
        hy_grpc_set_receive_callbacks(callbacks);
        hy_grpc_set_send_callbacks(callbacks);
        set_options(options, session->ours);
        nghttp2_mem memory = hy_grpc_memory;
        is_made = (session->is_dialer ? nghttp2_session_client_new3 : nghttp2_session_server_new3)(
                      &peer, callbacks, session, options, &memory) == 0;
    }
    session->http2->peer = is_made ? peer : NULL;
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return is_made;
}

static bool greet(session *session) {
    const session_settings *ours = session->ours;
    nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, ours->window_bytes},
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, session->is_dialer ? 0 : ours->max_streams},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, /* which only a client says */
    };
    nghttp2_session *peer = session->http2->peer;
    return nghttp2_submit_settings(peer, NGHTTP2_FLAG_NONE, settings, session->is_dialer ? 3 : 2) ==
               0 &&
           nghttp2_session_set_local_window_size(peer, NGHTTP2_FLAG_NONE, 0,
                                                 CONNECTION_WINDOW_BYTES) == 0;
}

void hy_grpc_start(session *session, const char *authority, bool is_encrypted) {
    http2 *http2 = session->http2 = calloc(1, sizeof *http2);
    if (!http2 || !(http2->authority = strdup(authority)) || !create_peer(session) ||
        !greet(session)) {
        destroy(session);
        hy_framed_start(session); /* only so that there is a protocol to fail in */
        hy_session_out_of_memory(session);
        return;
    }
    http2->is_encrypted = is_encrypted;
    http2->bytes_to_next_frame = session->is_dialer ? 0 : NGHTTP2_CLIENT_MAGIC_LEN;
    session->protocol = &grpc;
    session->state = SESSION_AWAITING_SETTINGS;
    /* gRPC has no way to tell these, and only its clients make calls. */
    session->theirs.max_message_bytes = UINT32_MAX;
    session->theirs.max_streams = session->is_dialer;
    hy_session_announce_output(session);
}
