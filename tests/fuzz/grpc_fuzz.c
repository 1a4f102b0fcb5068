/*
 * gRPC's message parser and header fields. A real dialer opens a call on a listener; the input then
 * becomes that call's DATA, cut into frames where the input says. The listener must deliver exactly
 * the messages that a plain reading of the bytes finds. The same bytes are also given to gzip, to
 * the header fields, and to a dialer and a listener as raw HTTP/2.
 */
#include <stdlib.h>

#include "rpc/base/bytes.h"
#include "rpc/transport/grpc_headers.h"
#include "rpc/transport/gzip.h"
#include "rpc/transport/session.h"
#include "tests/fuzz/fuzz.h"

#define MOST_MESSAGE_BYTES 1000
#define MOST_CALLS 8
#define HTTP2_HEADER_BYTES 9

static const session_settings settings = {65535, 65536, MOST_MESSAGE_BYTES, 256, MOST_CALLS};

typedef struct side {
    session session;
    budget budget;
    stream streams[MOST_CALLS];
    size_t stream_count;
    size_t closed_count;
    bool checks_messages;
    slice expected; /* the DATA that has not been delivered yet */
} side;

static side *side_of(session *session) {
    return CONTAINER_OF(session, side, session);
}

/* Returns false where a parser must stop: at a message that is cut, too long or badly flagged. */
static bool take_expected(slice *data, slice *message, bool *is_compressed) {
    const uint8_t *prefix = hy_slice_take(data, GRPC_PREFIX_BYTES);
    if (!prefix || prefix[0] > 1 || hy_get_u32(prefix + 1) > MOST_MESSAGE_BYTES) {
        return false;
    }
    *is_compressed = prefix[0];
    message->size = hy_get_u32(prefix + 1);
    message->data = hy_slice_take(data, message->size);
    return message->data != NULL;
}

static bool on_message(stream *stream, slice bytes, parcel *owner) {
    side *side = side_of(stream->session);
    if (side->checks_messages) {
        slice expected = {0};
        bool is_compressed = false;
        require(take_expected(&side->expected, &expected, &is_compressed));
        require(is_compressed == stream->message_is_compressed && expected.size == bytes.size);
        require(bytes.size == 0 || !memcmp(expected.data, bytes.data, bytes.size));
    }
    hy_parcel_destroy(&side->budget, owner);
    return false;
}

static stream *on_accept(session *session, const call_head *head, hydra_status *refusal) {
    side *side = side_of(session);
    require(hy_metadata_is_valid(head->metadata));
    hydra_status_set(refusal, HYDRA_UNAVAILABLE, "no more calls");
    return side->stream_count < MOST_CALLS ? &side->streams[side->stream_count++] : NULL;
}

static void on_headers(stream *stream, slice metadata) {
    (void)stream;
    require(hy_metadata_is_valid(metadata));
}

static side *closing_side;

static void on_closed(stream *stream, const hydra_status *status, slice trailers) {
    (void)stream;
    require(status && hy_metadata_is_valid(trailers));
    closing_side->closed_count++;
}

static void ignore_session(session *session) {
    (void)session;
}

static void ignore_stream(stream *stream) {
    (void)stream;
}

static const session_events events = {
    .has_output = ignore_session,
    .ready = ignore_session,
    .accept = on_accept,
    .headers = on_headers,
    .message = on_message,
    .ended = ignore_stream,
    .closed = on_closed,
};

static void give(side *to, slice bytes) {
    closing_side = to;
    hy_session_receive(&to->session, bytes);
    hy_session_fill(&to->session);
}

static void transfer(side *from, side *to) {
    hy_session_fill(&from->session);
    give(to, (slice){from->session.output.data, from->session.output.size});
    from->session.output.size = 0;
}

static void open_call(side *dialer, side *listener) {
    *dialer = (side){.budget.limit_bytes = SIZE_MAX / 4, .stream_count = 1};
    *listener = (side){.budget.limit_bytes = SIZE_MAX / 4};
    hy_session_init_grpc(&dialer->session, &events, &settings, &dialer->budget, "fuzz:1", false);
    hy_session_init(&listener->session, &events, &settings, &listener->budget, false);
    transfer(dialer, listener);
    transfer(listener, dialer);
    dialer->streams[0].method = hy_slice_of_text("a/B");
    dialer->streams[0].may_compress = true;
    hy_session_add(&dialer->session, &dialer->streams[0]);
    transfer(dialer, listener);
    require(listener->stream_count == 1);
}

static void finish(side *side) {
    closing_side = side;
    hy_session_fail(&side->session, &(hydra_status){HYDRA_UNAVAILABLE, "the input is over"});
    require(side->closed_count == side->stream_count && side->budget.used_bytes == 0);
    hy_session_destroy(&side->session);
}

static void fuzz_messages(slice data, size_t frame_bytes) {
    side dialer;
    side listener;
    open_call(&dialer, &listener);
    listener.checks_messages = true;
    listener.expected = data;
    while (data.size > 0) {
        size_t size_bytes = hy_min(frame_bytes, data.size);
        uint8_t header[HTTP2_HEADER_BYTES] = {[HTTP2_HEADER_BYTES - 1] = 1};
        hy_put_u16(header + 1, (uint16_t)size_bytes);
        give(&listener, (slice){header, sizeof header});
        give(&listener, (slice){hy_slice_take(&data, size_bytes), size_bytes});
    }
    require(!take_expected(&listener.expected, &(slice){0}, &(bool){0}));
    finish(&dialer);
    finish(&listener);
}

static void fuzz_frames(slice bytes) {
    side dialer;
    side listener;
    open_call(&dialer, &listener);
    give(&dialer, bytes);
    give(&listener, bytes);
    finish(&dialer);
    finish(&listener);
}

static void fuzz_fields(slice value) {
    static const char *const names[] = {"grpc-timeout",  "grpc-status", "grpc-message",
                                        "grpc-encoding", "x-bin",       "grpc-accept-encoding",
                                        "content-type",  ":path",       "plain"};
    grpc_head head = {0};
    hy_grpc_head_reset(&head);
    for (size_t i = 0; i < COUNT(names); i++) {
        hy_grpc_head_add(&head, hy_slice_of_text(names[i]), value, settings.max_metadata_bytes);
    }
    slice metadata = hy_metadata_bytes(&head.metadata);
    require(hy_metadata_is_valid(metadata) && metadata.size <= settings.max_metadata_bytes);

    grpc_fields fields = {0};
    size_t count;
    hy_grpc_fields_add_status(&fields, &head.status);
    const nghttp2_nv *block = hy_grpc_fields_finish(&fields, &count);
    grpc_head again = {0};
    for (size_t i = 0; i < count; i++) {
        require(nghttp2_check_header_value_rfc9113(block[i].value, block[i].valuelen));
        hy_grpc_head_add(&again, (slice){block[i].name, block[i].namelen},
                         (slice){block[i].value, block[i].valuelen}, 0);
    }
    require(again.status.code == head.status.code);
    require(!strcmp(again.status.message, head.status.message));
    hy_grpc_fields_free(&fields);
    hy_buffer_free(&head.metadata.entries);
}

static void fuzz_gzip(slice bytes) {
    budget budget = {.limit_bytes = SIZE_MAX / 4};
    parcel *plain = hy_gzip_expand(&budget, bytes, MOST_MESSAGE_BYTES, NULL);
    require(!plain || plain->size <= MOST_MESSAGE_BYTES);
    hy_parcel_destroy(&budget, plain);
    require(budget.used_bytes == 0);
}

#define SEED(literal) fuzz_add_seed((slice){0}, BYTES(literal))

void fuzz_make_seeds(void) {
    SEED("\2\0\0\0\0\3abc\1\0\0\0\0\0\0\0\0\1x");
    SEED("\0"
         "99999999S");
    SEED("\0%41%zz, YQ,gzip");
    SEED("\0\x78\x9c\x4b\4\0\0\x62\0\x62");
    SEED("\0\0\0\x14\1\5\0\0\0\1\x88\0\x0bgrpc-status\1"
         "0\0\1a\1b");
    SEED("\0\0\0\4\3\0\0\0\0\1\0\0\0\7\0\0\x08\7\0\0\0\0\0\0\0\0\0\0\0\0\0");
}

void fuzz_one(slice input) {
    size_t frame_bytes = 1 + (size_t)fuzz_choose(&input);
    input.size = hy_min(input.size, settings.window_bytes);
    fuzz_messages(input, frame_bytes);
    fuzz_frames(input);
    fuzz_fields(input);
    fuzz_gzip(input);
}
