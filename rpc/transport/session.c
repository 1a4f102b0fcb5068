/* The session as a whole: greeting the peer, writing frames, going away and failing. */
#include <stdlib.h>

#include "rpc/base/bytes.h"
#include "rpc/base/status.h"
#include "rpc/transport/session_private.h"

/*
 * A session never stops reading, or two that both write could deadlock. So a peer that asks for
 * pongs and refusals without reading them is cut off when this much has piled up.
 */
#define MOST_UNREAD_OUTPUT_BYTES (4 * 1024 * 1024)

#define TLS_ALERT_RECORD 0x15
#define TLS_HANDSHAKE_RECORD 0x16

/* What holds for a setting that the peer leaves out. */
static const session_settings default_settings = {
    .window_bytes = 256 * 1024,
    .max_chunk_bytes = 64 * 1024,
    .max_message_bytes = 16 * 1024 * 1024,
    .max_metadata_bytes = 16 * 1024,
    .max_streams = 1024,
};

void hy_session_announce_output(session *session) {
    if (!session->has_announced_output) {
        session->has_announced_output = true;
        session->events->has_output(session);
    }
}

static uint8_t *append_frame(session *session, const frame *frame) {
    hy_session_announce_output(session);
    size_t size_bytes = hy_frame_size(frame);
    uint8_t *out = hy_buffer_extend(&session->output, size_bytes);
    return out ? hy_frame_write_head(frame, size_bytes, out) : NULL;
}

uint8_t *hy_session_begin_frame(session *session, const frame *frame) {
    if (session->state == SESSION_FAILED) {
        return NULL;
    }
    if (session->output.size > MOST_UNREAD_OUTPUT_BYTES) {
        hydra_status status;
        hydra_status_set(&status, HYDRA_RESOURCE_EXHAUSTED,
                         "one end keeps sending but has left %d bytes of answers unread",
                         MOST_UNREAD_OUTPUT_BYTES);
        hy_session_fail(session, &status);
        return NULL;
    }
    uint8_t *rest = append_frame(session, frame);
    if (!rest) {
        hy_session_out_of_memory(session);
    }
    return rest;
}

void hy_session_emit(session *session, const frame *frame) {
    uint8_t *rest = hy_session_begin_frame(session, frame);
    if (rest) {
        hy_put_bytes(rest, frame->rest.data, frame->rest.size);
    }
}

static frame status_frame(frame_type type, uint64_t id, const hydra_status *status) {
    return (frame){
        .type = type, .id = id, .code = status->code, .text = hy_slice_of_text(status->message)};
}

void hy_session_emit_status(session *session, frame_type type, uint64_t id,
                            const hydra_status *status) {
    frame frame = status_frame(type, id, status);
    hy_session_emit(session, &frame);
}

static bool send_preface(session *session) {
    if (!session->has_sent_preface) {
        hy_session_announce_output(session);
        uint8_t preface[PREFACE_BYTES];
        hy_put_u16(hy_put_bytes(preface, PREFACE_MAGIC, PREFACE_MAGIC_BYTES), PROTOCOL_VERSION);
        session->has_sent_preface = hy_buffer_append(&session->output, preface, sizeof preface);
    }
    return session->has_sent_preface;
}

static uint8_t *put_setting(uint8_t *out, setting_id id, uint32_t value) {
    return hy_put_u32(hy_put_u16(out, id), value);
}

static void greet(session *session) {
    if (!send_preface(session)) {
        hy_session_out_of_memory(session);
        return;
    }
    const session_settings *ours = session->ours;
    uint8_t pairs[SETTING_FEATURES * SETTING_BYTES];
    uint8_t *out = put_setting(pairs, SETTING_WINDOW, ours->window_bytes);
    out = put_setting(out, SETTING_MAX_CHUNK, ours->max_chunk_bytes);
    out = put_setting(out, SETTING_MAX_MESSAGE, ours->max_message_bytes);
    out = put_setting(out, SETTING_MAX_METADATA, ours->max_metadata_bytes);
    out = put_setting(out, SETTING_MAX_STREAMS, ours->max_streams);
    put_setting(out, SETTING_FEATURES, 0);
    hy_session_emit(session, &(frame){.type = FRAME_SETTINGS, .rest = {pairs, sizeof pairs}});
}

void hy_session_init(session *session, const session_events *events,
                     const session_settings *settings, budget *budget, bool is_dialer) {
    *session = (struct session){
        .events = events,
        .ours = settings,
        .theirs = default_settings,
        .budget = budget,
        .is_dialer = is_dialer,
    };
    hy_list_init(&session->streams);
    hy_list_init(&session->unopened);
    hy_list_init(&session->small);
    hy_list_init(&session->bulk);
    hy_list_init(&session->waiting);
    if (is_dialer) {
        greet(session);
    }
}

void hy_session_destroy(session *session) {
    hy_buffer_free(&session->output);
    hy_buffer_free(&session->input);
    free(session->buckets);
    free(session->failure);
}

static void refuse_stranger(session *session, uint8_t first_byte) {
    bool is_tls = first_byte == TLS_HANDSHAKE_RECORD || first_byte == TLS_ALERT_RECORD;
    hydra_status status;
    hydra_status_set(&status, HYDRA_UNAVAILABLE, "%s",
                     is_tls ? "one end uses TLS and the other does not"
                            : "the peer does not speak Hydra's framed protocol");
    hy_session_fail(session, &status);
}

void hy_session_on_preface(session *session, const uint8_t *preface) {
    if (memcmp(preface, PREFACE_MAGIC, PREFACE_MAGIC_BYTES) != 0) {
        refuse_stranger(session, preface[0]);
        return;
    }
    /* A dialer names the newest version it knows, and the listener the one that both will use. */
    unsigned version = hy_get_u16(preface + PREFACE_MAGIC_BYTES);
    if (version == 0 || (session->is_dialer && version > PROTOCOL_VERSION)) {
        hy_session_protocol_error(session, "there is no protocol version %u here", version);
        return;
    }
    session->state = SESSION_AWAITING_SETTINGS;
}

static void apply_setting(session_settings *settings, unsigned id, uint32_t value) {
    uint32_t *fields[] = {
        [SETTING_WINDOW] = &settings->window_bytes,
        [SETTING_MAX_CHUNK] = &settings->max_chunk_bytes,
        [SETTING_MAX_MESSAGE] = &settings->max_message_bytes,
        [SETTING_MAX_METADATA] = &settings->max_metadata_bytes,
        [SETTING_MAX_STREAMS] = &settings->max_streams,
    };
    if (id >= SETTING_WINDOW && id <= SETTING_MAX_STREAMS) {
        *fields[id] = value;
    }
}

void hy_session_on_settings(session *session, const frame *frame) {
    if (session->state != SESSION_AWAITING_SETTINGS || frame->rest.size % SETTING_BYTES != 0) {
        hy_session_protocol_error(session, "SETTINGS must come once, in pairs of 6 bytes");
        return;
    }
    session_settings *theirs = &session->theirs;
    for (size_t i = 0; i < frame->rest.size; i += SETTING_BYTES) {
        const uint8_t *pair = frame->rest.data + i;
        apply_setting(theirs, hy_get_u16(pair), hy_get_u32(pair + sizeof(uint16_t)));
    }
    if (theirs->window_bytes < SMALLEST_WINDOW_BYTES || theirs->max_chunk_bytes == 0) {
        hy_session_protocol_error(session, "SETTINGS need a window of 64 and a chunk of 1 or more");
        return;
    }
    /* Larger chunks than our own would only make small frames wait longer. */
    theirs->max_chunk_bytes = hy_min(theirs->max_chunk_bytes, default_settings.max_chunk_bytes);
    if (session->refusal) {
        hy_session_fail(session, session->refusal);
    } else if (!session->is_dialer) {
        greet(session);
    }
    if (session->state != SESSION_FAILED) {
        session->state = SESSION_OPEN;
        session->events->ready(session);
    }
}

void hy_session_ping(session *session) {
    hy_session_emit(session, &(frame){.type = FRAME_PING});
}

/* Whether the peer will never answer the call: it is unopened, or comes after `last_id`. */
static bool is_unstarted(list *link, uint64_t last_id) {
    const stream *stream = CONTAINER_OF(link, struct stream, link);
    return stream->is_ours && (stream->id == 0 || stream->id > last_id);
}

static void move_unstarted_to_front(list *streams, uint64_t last_id) {
    list others;
    hy_list_init(&others);
    for (list *link = streams->next, *next; link != streams; link = next) {
        next = link->next;
        if (!is_unstarted(link, last_id)) {
            hy_list_remove(link);
            hy_list_append(&others, link);
        }
    }
    for (list *link; (link = hy_list_pop(&others));) {
        hy_list_append(streams, link);
    }
}

static void begin_draining(session *session, uint64_t last_id, slice reason) {
    session->state = SESSION_DRAINING;
    hydra_status status;
    hy_status_set_untrusted(&status, HYDRA_UNAVAILABLE, reason);
    hydra_status_set(&status, status.code, "the call was not started: %s", status.message);
    /* One stream's event may close any other, so no place in the list is kept across it. */
    list *streams = &session->streams;
    move_unstarted_to_front(streams, last_id);
    while (!hy_list_is_empty(streams) && is_unstarted(streams->next, last_id)) {
        stream *unstarted = CONTAINER_OF(streams->next, stream, link);
        unstarted->was_refused = true;
        hy_stream_close(unstarted, &status, (slice){0});
    }
    hy_session_announce_output(session);
}

void hy_session_drain(session *session, const char *reason) {
    if (session->has_sent_goaway || session->state == SESSION_FAILED) {
        return;
    }
    hydra_status status;
    if (session->state < SESSION_OPEN) {
        hydra_status_set(&status, HYDRA_UNAVAILABLE, "%s", reason);
        hy_session_fail(session, &status);
        return;
    }
    session->has_sent_goaway = true;
    hydra_status_set(&status, HYDRA_OK, "%s", reason);
    hy_session_emit_status(session, FRAME_GOAWAY, session->their_last_id, &status);
    if (session->state != SESSION_FAILED) {
        begin_draining(session, UINT64_MAX, hy_slice_of_text(reason));
    }
}

void hy_session_drain_when_idle(session *session) {
    session->drains_when_idle = true;
    hy_session_announce_output(session);
}

static void close_everything(session *session, const hydra_status *status) {
    session->state = SESSION_FAILED;
    session->failure = malloc(sizeof *session->failure);
    if (session->failure) {
        hy_status_copy(session->failure, status);
    }
    while (!hy_list_is_empty(&session->streams)) {
        hy_stream_close(CONTAINER_OF(session->streams.next, stream, link), status, (slice){0});
    }
    hy_session_announce_output(session);
}

void hy_session_on_goaway(session *session, const frame *frame) {
    if (frame->code == HYDRA_OK && session->state >= SESSION_OPEN) {
        begin_draining(session, frame->id, frame->text);
        return;
    }
    hydra_status status;
    hy_status_set_untrusted(&status, frame->code == HYDRA_OK ? HYDRA_UNAVAILABLE : frame->code,
                            frame->text);
    close_everything(session, &status);
}

void hy_session_fail(session *session, const hydra_status *status) {
    if (session->state == SESSION_FAILED) {
        return;
    }
    if (send_preface(session)) {
        frame goaway = status_frame(FRAME_GOAWAY, session->their_last_id, status);
        append_frame(session, &goaway);
    }
    close_everything(session, status);
}

void hy_session_protocol_error(session *session, const char *format, ...) {
    hydra_status status;
    va_list arguments;
    va_start(arguments, format);
    hy_status_format(&status, HYDRA_INTERNAL, format, arguments);
    va_end(arguments);
    hydra_status_set(&status, HYDRA_INTERNAL, "protocol error: %s", status.message);
    hy_session_fail(session, &status);
}

void hy_session_out_of_memory(session *session) {
    hydra_status status;
    hy_status_out_of_memory(&status);
    hy_session_fail(session, &status);
}
