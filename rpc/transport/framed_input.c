/*
 * Cutting received bytes into frames. A frame that spans reads is gathered, unless it is a chunk:
 * that is passed on in pieces as it comes, and may even be read straight into its message.
 */
#include "rpc/base/bytes.h"
#include "rpc/transport/framed.h"

#define TYPE_OFFSET FRAME_LENGTH_BYTES
#define FLAGS_OFFSET (TYPE_OFFSET + 1)

/* A chunk's first piece. It is small so that its message has its room before the rest is copied. */
#define CHUNK_START_BYTES (FRAME_HEADER_BYTES + sizeof(uint32_t) + 1)

/* Copying less than this is cheaper than a read of its own. */
#define SMALLEST_LANDING_BYTES (16 * 1024)

static size_t frame_size(const uint8_t *header) {
    return FRAME_LENGTH_BYTES + (size_t)hy_get_u32(header);
}

static bool is_chunk(const uint8_t *header) {
    uint8_t contents = header[FLAGS_OFFSET] & (FLAG_MESSAGE | FLAG_FIRST | FLAG_CHUNK);
    return header[TYPE_OFFSET] == FRAME_DATA && (contents == FLAG_FIRST || contents == FLAG_CHUNK);
}

static bool check_length(session *session, uint32_t length, uint32_t most_message_bytes) {
    uint32_t limit = most_message_bytes + session->ours->max_metadata_bytes + FRAME_SLACK_BYTES;
    if (length > limit) {
        hydra_status status;
        hydra_status_set(&status, HYDRA_RESOURCE_EXHAUSTED,
                         "a frame of %u bytes is over the frame limit of %u; send large messages "
                         "in chunks",
                         length, limit);
        hy_session_fail(session, &status);
    }
    return length <= limit;
}

/*
 * The size of the preface, frame or start of a chunk that begins `bytes`, as far as they show it.
 * Returns 0 if that is too large, and the session has failed.
 */
static size_t next_unit_size(session *session, slice bytes) {
    if (session->state == SESSION_AWAITING_PREFACE) {
        return PREFACE_BYTES;
    }
    if (bytes.size < FRAME_LENGTH_BYTES) {
        return FRAME_LENGTH_BYTES;
    }
    uint32_t length = hy_get_u32(bytes.data);
    if (!check_length(session, length, session->ours->max_chunk_bytes)) {
        return 0;
    }
    if (bytes.size <= FLAGS_OFFSET || is_chunk(bytes.data)) {
        return hy_min(frame_size(bytes.data), CHUNK_START_BYTES);
    }
    return check_length(session, length, hy_framed_whole_limit(session->ours))
               ? frame_size(bytes.data)
               : 0;
}

static void on_unit(session *session, const uint8_t *unit, size_t size_bytes) {
    if (session->state == SESSION_AWAITING_PREFACE) {
        hy_framed_on_preface(session, unit);
        return;
    }
    frame frame;
    const char *fault =
        hy_frame_parse((slice){unit + FRAME_LENGTH_BYTES, size_bytes - FRAME_LENGTH_BYTES}, &frame);
    if (fault) {
        hy_session_protocol_error(session, "malformed frame: %s", fault);
        return;
    }
    if (size_bytes < frame_size(unit)) {
        session->chunk = (struct open_chunk){.id = frame.id,
                                             .left_bytes = frame_size(unit) - size_bytes,
                                             .is_last = frame.flags & FLAG_END};
        frame.flags &= ~FLAG_END;
    }
    hy_framed_on_frame(session, &frame);
}

static void continue_chunk(session *session, slice *bytes) {
    struct open_chunk *chunk = &session->chunk;
    size_t size_bytes = hy_min(chunk->left_bytes, bytes->size);
    chunk->left_bytes -= size_bytes;
    frame piece = {
        .type = FRAME_DATA,
        .flags = FLAG_CHUNK | (chunk->is_last && chunk->left_bytes == 0 ? FLAG_END : 0),
        .id = chunk->id,
        .rest = {hy_slice_take(bytes, size_bytes), size_bytes},
    };
    hy_framed_on_frame(session, &piece);
}

/* Gathers a unit that spans reads, taking from `bytes` no more than belongs to it. */
static void gather(session *session, slice *bytes) {
    buffer *input = &session->input;
    for (size_t wanted; (wanted = next_unit_size(session, (slice){input->data, input->size}));) {
        if (input->size == wanted) {
            on_unit(session, input->data, wanted);
            input->size = 0;
            return;
        }
        size_t size_bytes = hy_min(wanted - input->size, bytes->size);
        if (size_bytes == 0) {
            return;
        }
        if (!hy_buffer_reserve(input, wanted - input->size)) {
            hy_session_out_of_memory(session);
            return;
        }
        hy_buffer_append(input, hy_slice_take(bytes, size_bytes), size_bytes);
    }
}

void hy_framed_receive(session *session, slice bytes) {
    while (bytes.size > 0 && session->state != SESSION_FAILED && !session->http2) {
        if (session->chunk.left_bytes > 0) {
            continue_chunk(session, &bytes);
            continue;
        }
        size_t size_bytes = session->input.size == 0 ? next_unit_size(session, bytes) : SIZE_MAX;
        if (size_bytes > bytes.size) {
            gather(session, &bytes);
        } else if (size_bytes > 0) {
            on_unit(session, hy_slice_take(&bytes, size_bytes), size_bytes);
        }
    }
    if (session->input.data && session->input.size == 0) {
        hy_buffer_free(&session->input);
    }
    if (session->http2) {
        hy_session_receive(session, bytes); /* the preface turned out to be HTTP/2's */
    }
}

/* Between chunks, the guess is that the only large message goes on with the largest one. */
landing hy_session_landing(const session *session) {
    const struct open_chunk *chunk = &session->chunk;
    bool is_inside = chunk->left_bytes > 0;
    if (session->reservation_count == 0 || session->http2 || session->input.size > 0 ||
        (!is_inside && session->reservation_count > 1)) {
        return (landing){0};
    }
    const stream *stream = hy_session_find(session, chunk->id);
    if (!stream || !stream->is_reserved) {
        return (landing){0};
    }
    parcel *partial = stream->partial;
    size_t size_bytes = hy_min(stream->partial_total_bytes - partial->size,
                               is_inside ? chunk->left_bytes : session->ours->max_chunk_bytes);
    if (size_bytes < SMALLEST_LANDING_BYTES) {
        return (landing){0};
    }
    return (landing){is_inside ? 0 : FRAME_HEADER_BYTES, partial->data + partial->size, size_bytes};
}

/* Whether the header is of a chunk that belongs where these bytes are, and has them all. */
static bool is_as_guessed(const session *session, const uint8_t *header, size_t landed_bytes) {
    uint8_t flags = header[FLAGS_OFFSET];
    size_t size_bytes = frame_size(header);
    return is_chunk(header) && (flags & FLAG_CHUNK) &&
           hy_get_u64(header + FLAGS_OFFSET + 1) == session->chunk.id &&
           size_bytes >= FRAME_HEADER_BYTES + landed_bytes &&
           size_bytes <= FRAME_HEADER_BYTES + session->ours->max_chunk_bytes;
}

void hy_session_receive_landed(session *session, const landing *place, uint8_t *scratch,
                               size_t size_bytes) {
    size_t landed_bytes = size_bytes - hy_min(size_bytes, place->header_bytes);
    if (place->header_bytes > 0) {
        if (landed_bytes == 0 || !is_as_guessed(session, scratch, landed_bytes)) {
            hy_put_bytes(scratch + place->header_bytes, place->data, landed_bytes);
            hy_session_receive(session, (slice){scratch, size_bytes});
            return;
        }
        session->chunk.left_bytes = frame_size(scratch) - FRAME_HEADER_BYTES;
        session->chunk.is_last = scratch[FLAGS_OFFSET] & FLAG_END;
    }
    hy_session_receive(session, (slice){place->data, landed_bytes});
}
