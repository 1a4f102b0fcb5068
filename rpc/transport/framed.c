/* The framed protocol: greeting the peer, and writing the frames that are not messages. */
#include "rpc/transport/framed.h"

#include "rpc/base/bytes.h"

/*
 * A session never stops reading, or two that both write could deadlock. So a peer that asks for
 * pongs and refusals without reading them is cut off when this much has piled up.
 */
#define MOST_UNREAD_OUTPUT_BYTES (4 * 1024 * 1024)

static uint8_t *append_frame(session *session, const frame *frame) {
    hy_session_announce_output(session);
    size_t size_bytes = hy_frame_size(frame);
    uint8_t *out = hy_buffer_extend(&session->output, size_bytes);
    return out ? hy_frame_write_head(frame, size_bytes, out) : NULL;
}

uint8_t *hy_framed_begin_frame(session *session, const frame *frame) {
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

void hy_framed_emit(session *session, const frame *frame) {
    uint8_t *rest = hy_framed_begin_frame(session, frame);
    if (rest) {
        hy_put_bytes(rest, frame->rest.data, frame->rest.size);
    }
}

static frame status_frame(frame_type type, uint64_t id, const hydra_status *status) {
    return (frame){
        .type = type, .id = id, .code = status->code, .text = hy_slice_of_text(status->message)};
}

void hy_framed_emit_status(session *session, frame_type type, uint64_t id,
                           const hydra_status *status) {
    frame frame = status_frame(type, id, status);
    hy_framed_emit(session, &frame);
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
    put_setting(out, SETTING_FEATURES, FEATURE_GZIP);
    hy_framed_emit(session, &(frame){.type = FRAME_SETTINGS, .rest = {pairs, sizeof pairs}});
}

/* An HTTP/1 request starts with a method in capitals, and a space. */
static bool is_http_request(const uint8_t *preface) {
    size_t length = 0;
    while (length < PREFACE_BYTES - 1 && preface[length] >= 'A' && preface[length] <= 'Z') {
        length++;
    }
    return length > 0 && preface[length] == ' ';
}

/* curl or a browser would not understand a go-away. */
static void refuse_http_request(session *session) {
    static const hydra_status status = {HYDRA_UNAVAILABLE, "the peer sent HTTP/1 to the RPC port"};
    static const char answer[] =
        "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
        "This port speaks Hydra's protocol and gRPC. Use the server's HTTP port, if it has one.\n";
    hy_session_announce_output(session);
    if (hy_buffer_append(&session->output, answer, sizeof answer - 1)) {
        hy_session_abandon(session, &status);
    } else {
        hy_session_out_of_memory(session);
    }
}

static const char *explain_stranger(const session *session, const uint8_t *preface) {
    if (preface[0] == TLS_HANDSHAKE_RECORD || preface[0] == TLS_ALERT_RECORD) {
        return "one end uses TLS and the other does not";
    }
    if (!session->is_dialer) {
        return "the peer does not speak Hydra's framed protocol, nor gRPC";
    }
    if (!memcmp(preface, HTTP1_ANSWER_START, strlen(HTTP1_ANSWER_START))) {
        return "this is an HTTP port; use the server's RPC port (for a gRPC server, write grpc://)";
    }
    return "the peer does not speak Hydra's framed protocol (for a gRPC server, write grpc://)";
}

static void refuse_stranger(session *session, const uint8_t *preface) {
    if (!session->is_dialer && is_http_request(preface)) {
        refuse_http_request(session);
        return;
    }
    hydra_status status;
    hydra_status_set(&status, HYDRA_UNAVAILABLE, "%s", explain_stranger(session, preface));
    hy_session_fail(session, &status);
}

void hy_framed_on_preface(session *session, const uint8_t *preface) {
    if (!session->is_dialer && !memcmp(preface, HTTP2_PREFACE_START, PREFACE_BYTES)) {
        hy_grpc_start(session, "", false);
        hy_session_receive(session, (slice){preface, PREFACE_BYTES});
        return;
    }
    if (memcmp(preface, PREFACE_MAGIC, PREFACE_MAGIC_BYTES) != 0) {
        refuse_stranger(session, preface);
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

static void apply_setting(session *session, unsigned id, uint32_t value) {
    session_settings *settings = &session->theirs;
    uint32_t *fields[] = {
        [SETTING_WINDOW] = &settings->window_bytes,
        [SETTING_MAX_CHUNK] = &settings->max_chunk_bytes,
        [SETTING_MAX_MESSAGE] = &settings->max_message_bytes,
        [SETTING_MAX_METADATA] = &settings->max_metadata_bytes,
        [SETTING_MAX_STREAMS] = &settings->max_streams,
    };
    if (id >= SETTING_WINDOW && id <= SETTING_MAX_STREAMS) {
        *fields[id] = value;
    } else if (id == SETTING_FEATURES) {
        session->peer_takes_gzip = value & FEATURE_GZIP;
    }
}

void hy_framed_on_settings(session *session, const frame *frame) {
    if (session->state != SESSION_AWAITING_SETTINGS || frame->rest.size % SETTING_BYTES != 0) {
        hy_session_protocol_error(session, "SETTINGS must come once, in pairs of 6 bytes");
        return;
    }
    session_settings *theirs = &session->theirs;
    for (size_t i = 0; i < frame->rest.size; i += SETTING_BYTES) {
        const uint8_t *pair = frame->rest.data + i;
        apply_setting(session, hy_get_u16(pair), hy_get_u32(pair + sizeof(uint16_t)));
    }
    if (theirs->window_bytes < SMALLEST_WINDOW_BYTES || theirs->max_chunk_bytes == 0) {
        hy_session_protocol_error(session, "SETTINGS need a window of 64 and a chunk of 1 or more");
        return;
    }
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

static bool is_inside_frame(const session *session) {
    return session->input.size > 0 || session->chunk.left_bytes > 0;
}

static void ping(session *session) {
    hy_framed_emit(session, &(frame){.type = FRAME_PING});
}

static void go_away(session *session, const hydra_status *status) {
    frame goaway = status_frame(FRAME_GOAWAY, session->their_last_id, status);
    if (status->code == HYDRA_OK) {
        hy_framed_emit(session, &goaway);
    } else if (send_preface(session)) {
        append_frame(session, &goaway);
    }
}

static void reset(stream *stream, const hydra_status *status) {
    hy_framed_emit_status(stream->session, stream->is_ours ? FRAME_CANCEL : FRAME_STATUS,
                          stream->id, status);
}

static void grant(stream *stream, int64_t credit) {
    hy_framed_emit(stream->session,
                   &(frame){.type = FRAME_CREDIT, .id = stream->id, .number = (uint32_t)credit});
}

static const protocol framed = {
    .receive = hy_framed_receive,
    .fill = hy_framed_fill,
    .is_inside_frame = is_inside_frame,
    .ping = ping,
    .go_away = go_away,
    .schedule = hy_framed_schedule,
    .write = hy_framed_write,
    .reset = reset,
    .grant = grant,
};

void hy_framed_start(session *session) {
    session->protocol = &framed;
    if (session->is_dialer) {
        greet(session);
    }
}
