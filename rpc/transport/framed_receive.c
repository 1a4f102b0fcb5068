/* Receiving frames, and checking that each may come when it does. */
#include <inttypes.h>

#include "rpc/base/bytes.h"
#include "rpc/base/metadata.h"
#include "rpc/base/status.h"
#include "rpc/transport/framed.h"

/* A longer timeout is as good as none, and this one cannot overflow a deadline. */
#define LONGEST_TIMEOUT_US (INT64_MAX / 4)
#define LARGEST_SEND_WINDOW ((int64_t)1 << 40)

static bool is_our_id(const session *session, uint64_t id) {
    return (id % 2 == 1) == session->is_dialer;
}

static bool check_metadata(const session *session, slice metadata, hydra_status *status) {
    if (!hy_session_check_metadata_size(session, metadata.size, status)) {
        return false;
    }
    return metadata.size == 0 || hy_metadata_is_valid(metadata) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "the metadata is malformed, or has a character that is not allowed");
}

/* A chunk is judged whole, though the frame may be only its first piece. */
static const char *check_data(const stream *stream, const frame *frame, int64_t cost) {
    const session *session = stream->session;
    size_t size_bytes = frame->rest.size + session->chunk.left_bytes;
    bool is_whole = frame->flags & FLAG_MESSAGE;
    bool continues = frame->flags & FLAG_CHUNK;
    if (size_bytes >
        (is_whole ? hy_framed_whole_limit(session->ours) : session->ours->max_chunk_bytes)) {
        return "a frame holds more message bytes than the chunk setting allows";
    }
    if (cost + (int64_t)session->chunk.left_bytes > stream->receive_window) {
        return "a stream has sent more than its credit";
    }
    if (continues != (stream->partial != NULL)) {
        return continues ? "a chunk came with no message begun" : "a message began inside another";
    }
    if (is_whole) {
        return NULL;
    }
    size_t missing_bytes =
        continues ? stream->partial_total_bytes - stream->partial->size : frame->number;
    return size_bytes == 0 || size_bytes > missing_bytes
               ? "a chunk is empty or runs past the end of its message"
               : NULL;
}

static void receive_data(stream *stream, const frame *frame) {
    if (!(frame->flags & (FLAG_MESSAGE | FLAG_FIRST | FLAG_CHUNK))) {
        return;
    }
    int64_t cost = (int64_t)frame->rest.size + (frame->flags & FLAG_CHUNK ? 0 : MESSAGE_OVERHEAD);
    const char *fault = check_data(stream, frame, cost);
    if (fault) {
        hy_session_protocol_error(stream->session, "%s", fault);
        return;
    }
    stream->receive_window -= cost;
    stream->has_received = true;
    bool is_compressed = frame->flags & FLAG_COMPRESSED;
    if (frame->flags & FLAG_CHUNK) {
        hy_stream_add_chunk(stream, frame->rest);
    } else if (frame->flags & FLAG_FIRST) {
        if (hy_stream_begin_message(stream, frame->number, is_compressed)) {
            hy_stream_add_chunk(stream, frame->rest);
        }
    } else if (hy_stream_begin_message(stream, frame->rest.size, is_compressed)) {
        hy_stream_deliver(stream, frame->rest, NULL);
    }
    hy_stream_update_credit(stream);
}

/* The part that OPEN, DATA and STATUS share. Returns whether the stream is still open. */
static bool receive_body(stream *stream, const frame *frame, bool is_last) {
    session *session = stream->session;
    if (stream->peer_has_ended) {
        hy_session_protocol_error(session, "call %" PRIu64 " has sent data after its end",
                                  stream->id);
        return false;
    }
    stream->peer_has_ended = is_last;
    receive_data(stream, frame);
    return stream->session != NULL;
}

static void on_data(stream *stream, const frame *frame) {
    bool is_last = !stream->is_ours && (frame->flags & FLAG_END);
    if (!receive_body(stream, frame, is_last) || !is_last) {
        return;
    }
    if (stream->partial) {
        hy_session_protocol_error(stream->session, "a call ended in the middle of a message");
    } else {
        stream->session->events->ended(stream);
    }
}

static stream *accept_call(session *session, const frame *frame, hydra_status *refusal) {
    if (!check_metadata(session, frame->metadata, refusal)) {
        return NULL;
    }
    bool has_timeout = (frame->flags & FLAG_TIMEOUT) && frame->timeout_us <= LONGEST_TIMEOUT_US;
    call_head head = {
        .method = frame->text,
        .metadata = frame->metadata,
        .timeout_us = has_timeout ? (int64_t)frame->timeout_us : -1,
    };
    return hy_session_accept(session, frame->id, &head, refusal);
}

static void on_open(session *session, const frame *frame) {
    if (is_our_id(session, frame->id) || frame->id <= session->their_last_id) {
        hy_session_protocol_error(session, "a new call cannot have the id %" PRIu64, frame->id);
        return;
    }
    session->their_last_id = frame->id;
    hydra_status refusal;
    stream *stream = accept_call(session, frame, &refusal);
    if (!stream) {
        hy_framed_emit_status(session, FRAME_STATUS, frame->id, &refusal);
    } else if (stream->session) {
        on_data(stream, frame);
    }
}

static bool check_stream_metadata(stream *stream, slice metadata) {
    hydra_status status;
    if (!check_metadata(stream->session, metadata, &status)) {
        hy_stream_reset(stream, &status);
    }
    return stream->session != NULL;
}

static void on_headers(stream *stream, const frame *frame) {
    if (stream->has_received) {
        hy_session_protocol_error(stream->session, "HEADERS must come once, before any message");
    } else if (check_stream_metadata(stream, frame->metadata)) {
        stream->has_received = true;
        stream->session->events->headers(stream, frame->metadata);
    }
}

static void on_status(stream *stream, const frame *frame) {
    if (!check_stream_metadata(stream, frame->metadata) || !receive_body(stream, frame, true)) {
        return;
    }
    if (stream->partial && frame->code == HYDRA_OK) {
        hy_session_protocol_error(stream->session, "a call succeeded in the middle of a message");
        return;
    }
    hydra_status status;
    hy_status_set_untrusted(&status, frame->code, frame->text);
    hy_stream_close(stream, &status, frame->metadata);
}

static void on_cancel(stream *stream, const frame *frame) {
    hydra_status status;
    hy_status_set_untrusted(&status, frame->code == HYDRA_OK ? HYDRA_CANCELLED : frame->code,
                            frame->text);
    hy_stream_close(stream, &status, (slice){0});
}

static void on_credit(stream *stream, const frame *frame) {
    if (stream->send_window < LARGEST_SEND_WINDOW) {
        stream->send_window += frame->number;
    }
    hy_framed_schedule(stream);
}

static void on_stream_frame(session *session, const frame *frame) {
    bool is_ours = is_our_id(session, frame->id);
    bool is_for_callers = frame->type == FRAME_HEADERS || frame->type == FRAME_STATUS;
    if (frame->id == 0 || frame->id > (is_ours ? session->our_last_id : session->their_last_id)) {
        hy_session_protocol_error(session, "call %" PRIu64 " was never opened", frame->id);
        return;
    }
    if (is_ours ? frame->type == FRAME_CANCEL : is_for_callers) {
        hy_session_protocol_error(session, "a frame of type %u came from the wrong end of its call",
                                  frame->type);
        return;
    }
    stream *stream = hy_session_find(session, frame->id);
    if (!stream) {
        return; /* it crossed with our end of the call */
    }
    switch (frame->type) {
    case FRAME_HEADERS:
        on_headers(stream, frame);
        break;
    case FRAME_DATA:
        on_data(stream, frame);
        break;
    case FRAME_STATUS:
        on_status(stream, frame);
        break;
    case FRAME_CREDIT:
        on_credit(stream, frame);
        break;
    default:
        on_cancel(stream, frame);
    }
}

void hy_framed_on_frame(session *session, const frame *frame) {
    if (frame->type == FRAME_GOAWAY) {
        hy_session_on_goaway(session, frame->code, frame->id, frame->text);
    } else if (frame->type == FRAME_SETTINGS) {
        hy_framed_on_settings(session, frame);
    } else if (session->state == SESSION_AWAITING_SETTINGS) {
        hy_session_protocol_error(session, "the first frame must be SETTINGS");
    } else if (frame->type == FRAME_OPEN) {
        on_open(session, frame);
    } else if (frame->type >= FRAME_HEADERS && frame->type <= FRAME_CANCEL) {
        on_stream_frame(session, frame);
    } else if (frame->type == FRAME_PING) {
        hy_framed_emit(session, &(struct frame){.type = FRAME_PONG, .id = frame->id});
    }
}
