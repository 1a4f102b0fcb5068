/* Sending: turning streams' messages into frames, and choosing whose turn it is. */
#include "rpc/base/bytes.h"
#include "rpc/base/clock.h"
#include "rpc/base/status.h"
#include "rpc/transport/framed.h"

/* Large messages take turns in groups of this size, since the peer must buffer each that begins. */
#define INTERLEAVED_MESSAGES 8

/* What the small frames get in each turn, and a large message at least. */
#define TURN_BYTES (64 * 1024)

static bool fits_one_frame(const stream *stream, size_t size_bytes) {
    const session_settings *theirs = &stream->session->theirs;
    return size_bytes <= hy_framed_whole_limit(theirs) && size_bytes <= theirs->max_message_bytes &&
           (int64_t)size_bytes + MESSAGE_OVERHEAD <= stream->send_window;
}

static bool attach_metadata(stream *stream, frame *frame, slice metadata) {
    if (metadata.size == 0) {
        return true;
    }
    frame->flags |= FLAG_METADATA;
    frame->metadata = metadata;
    return hy_stream_check_size(stream, "metadata", metadata.size, "max_metadata_bytes",
                                stream->session->theirs.max_metadata_bytes);
}

static bool make_open(stream *stream, frame *frame) {
    session *session = stream->session;
    uint64_t first_id = session->is_dialer ? 1 : 2;
    uint64_t id = session->our_last_id ? session->our_last_id + 2 : first_id;
    if (!attach_metadata(stream, frame, stream->metadata) ||
        !hy_session_number(session, stream, id)) {
        return false;
    }
    session->our_last_id = id;
    frame->type = FRAME_OPEN;
    frame->text = stream->method;
    if (stream->deadline_us != 0) {
        int64_t left_us = stream->deadline_us - hy_now_us();
        frame->flags |= FLAG_TIMEOUT;
        frame->timeout_us = left_us > 0 ? (uint64_t)left_us : 0;
    }
    return true;
}

static bool make_status(stream *stream, frame *frame) {
    frame->type = FRAME_STATUS;
    frame->code = stream->status->code;
    frame->text = hy_status_text(stream->status);
    return attach_metadata(stream, frame, stream->trailers);
}

/* An answer's headers go before its first message or its status. */
static bool start_answer(stream *stream) {
    if (!stream->has_started && (stream->metadata.size > 0 || stream->hurries_headers)) {
        frame headers = {.type = FRAME_HEADERS, .id = stream->id};
        if (attach_metadata(stream, &headers, stream->metadata)) {
            hy_framed_emit(stream->session, &headers);
        }
    }
    stream->has_started = true;
    return stream->session != NULL;
}

/* Sends in one frame all that is due of: opening the call, a whole message, ending this side. */
static void emit_frame(stream *stream, const payload *message, bool is_last) {
    frame frame = {.type = FRAME_DATA};
    if (stream->is_ours) {
        if (stream->id == 0 && !make_open(stream, &frame)) {
            return;
        }
        frame.flags |= is_last ? FLAG_END : 0;
    } else if (!start_answer(stream) || (is_last && !make_status(stream, &frame))) {
        return;
    }
    frame.id = stream->id;
    if (message) {
        frame.flags |= FLAG_MESSAGE | (message->is_compressed ? FLAG_COMPRESSED : 0);
        frame.rest.size = message->size;
        stream->send_window -= (int64_t)message->size + MESSAGE_OVERHEAD;
    }
    uint8_t *rest = hy_framed_begin_frame(stream->session, &frame);
    if (rest && message) {
        message->write(message, rest);
    }
    stream->has_ended = is_last;
    if (frame.type == FRAME_STATUS) {
        hy_stream_close(stream, NULL, (slice){0});
    }
}

static void copy_parcel(const payload *message, uint8_t *out) {
    hy_put_bytes(out, message->source, message->size);
}

static void emit_whole_parcel(stream *stream) {
    session *session = stream->session;
    parcel *first = hy_parcel_queue_pop(&stream->unsent);
    payload message = {.size = first->size,
                       .source = first->data,
                       .write = copy_parcel,
                       .is_compressed = first->is_compressed};
    session->events->sent(stream, first->size);
    emit_frame(stream, &message, stream->is_ending && !stream->unsent.first);
    hy_parcel_destroy(session->budget, first);
}

/* The message bytes that the stream's credit covers now. */
static int64_t usable_credit(const stream *stream) {
    return stream->send_window - (stream->sent_bytes == 0 ? MESSAGE_OVERHEAD : 0);
}

/* A larger chunk than the output has room for would only make small frames wait longer. */
static size_t next_chunk_size(const stream *stream) {
    const session *session = stream->session;
    size_t room_bytes = OUTPUT_HIGH_WATER_BYTES -
                        hy_min(session->output.size, OUTPUT_HIGH_WATER_BYTES - TURN_BYTES);
    size_t size_bytes = hy_min(stream->unsent.first->size - stream->sent_bytes, room_bytes);
    return hy_min(hy_min(size_bytes, session->theirs.max_chunk_bytes),
                  (size_t)usable_credit(stream));
}

/* Returns whether the chunk's bytes are lent, and so not in the output. */
static bool emit_or_lend(session *session, const frame *chunk) {
    if (!session->loan || chunk->rest.size < SMALLEST_LOAN_BYTES) {
        hy_framed_emit(session, chunk);
        return false;
    }
    if (!hy_framed_begin_frame(session, chunk)) {
        return false;
    }
    session->output.size -= chunk->rest.size;
    session->loan->bytes = chunk->rest;
    return true;
}

static void emit_chunk(stream *stream) {
    session *session = stream->session;
    if (!stream->is_ours && !start_answer(stream)) {
        return;
    }
    const parcel *first = stream->unsent.first;
    size_t total_bytes = first->size;
    size_t size_bytes = next_chunk_size(stream);
    uint8_t first_flags = FLAG_FIRST | (first->is_compressed ? FLAG_COMPRESSED : 0);
    frame chunk = {
        .type = FRAME_DATA,
        .flags = stream->sent_bytes == 0 ? first_flags : FLAG_CHUNK,
        .id = stream->id,
        .number = (uint32_t)total_bytes,
        .rest = {first->data + stream->sent_bytes, size_bytes},
    };
    stream->send_window = usable_credit(stream) - (int64_t)size_bytes;
    stream->sent_bytes += size_bytes;
    bool is_lent = emit_or_lend(session, &chunk);
    if (stream->session && stream->sent_bytes == total_bytes) {
        stream->sent_bytes = 0;
        parcel *spent = hy_parcel_queue_pop(&stream->unsent);
        if (is_lent) {
            session->loan->spent = spent;
        } else {
            hy_parcel_destroy(session->budget, spent);
        }
        session->events->sent(stream, total_bytes);
    }
}

static bool next_is_whole(const stream *stream) {
    const parcel *first = stream->unsent.first;
    return first && stream->sent_bytes == 0 && fits_one_frame(stream, first->size);
}

/* The queue that a stream belongs in, or NULL if it has nothing that it may send. */
static list *queue_for(const stream *stream) {
    session *session = stream->session;
    const parcel *first = stream->unsent.first;
    if (stream->id == 0) {
        return &session->unopened;
    }
    if (!first) {
        return stream->is_ending && !stream->has_ended ? &session->small : NULL;
    }
    if (next_is_whole(stream)) {
        return &session->small;
    }
    return usable_credit(stream) > 0 ? &session->bulk : NULL;
}

static list *place_in_bulk(session *session) {
    list *position = session->bulk.next;
    for (int i = 1; i < INTERLEAVED_MESSAGES && position != &session->bulk; i++) {
        position = position->next;
    }
    return position;
}

void hy_framed_schedule(stream *stream) {
    if (stream->hurries_headers && stream->session) {
        start_answer(stream);
    }
    session *session = stream->session;
    list *queue = session && !hy_list_is_linked(&stream->turn) ? queue_for(stream) : NULL;
    if (queue) {
        bool is_under_way = stream->sent_bytes > 0;
        hy_list_insert_before(is_under_way ? place_in_bulk(session) : queue, &stream->turn);
        hy_session_announce_output(session);
    }
}

/* Sends one frame for the first stream in the queue. */
static bool take_turn(list *queue) {
    list *link = hy_list_pop(queue);
    if (!link) {
        return false;
    }
    stream *stream = CONTAINER_OF(link, struct stream, turn);
    if (next_is_whole(stream)) {
        emit_whole_parcel(stream);
    } else if (stream->id == 0 || !stream->unsent.first) {
        emit_frame(stream, NULL, stream->is_ending && !stream->unsent.first);
    } else {
        emit_chunk(stream);
    }
    hy_framed_schedule(stream);
    return true;
}

static bool may_add_frames(const session *session) {
    bool has_turns = !hy_list_is_empty(&session->small) || !hy_list_is_empty(&session->bulk) ||
                     !hy_list_is_empty(&session->unopened);
    return has_turns && hy_session_has_room(session) &&
           !(session->loan && session->loan->bytes.size > 0);
}

void hy_framed_fill(session *session) {
    for (bool progress = true; progress && may_add_frames(session);) {
        size_t small_limit = session->output.size + TURN_BYTES;
        progress = false;
        for (bool more = true; more && session->output.size < small_limit;) {
            more = hy_session_may_open(session) && take_turn(&session->unopened);
            more |= take_turn(&session->small);
            progress |= more;
        }
        progress |= take_turn(&session->bulk);
    }
}

bool hy_framed_write(stream *stream, const payload *message, bool is_last) {
    session *session = stream->session;
    bool must_wait_to_open = stream->id == 0 && (session->unopened.next != &stream->turn ||
                                                 !hy_session_may_open(session));
    if (must_wait_to_open || stream->unsent.first || !hy_session_has_room(session) ||
        !fits_one_frame(stream, message->size)) {
        return false;
    }
    hy_list_remove(&stream->turn);
    stream->is_ending = is_last;
    emit_frame(stream, message, is_last);
    return true;
}
