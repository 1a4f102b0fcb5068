#include "tests/rpc/transport/side.h"

#include <stdio.h>

static side *side_of(session *session) {
    return CONTAINER_OF(session, side, session);
}

static test_stream *test_stream_of(stream *stream) {
    return CONTAINER_OF(stream, test_stream, stream);
}

static uint32_t checksum(slice bytes) {
    uint32_t sum = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        sum = sum * 31 + bytes.data[i];
    }
    return sum;
}

static void record(test_stream *stream, const char *what, slice bytes) {
    char line[HYDRA_STATUS_MESSAGE_SIZE + 64];
    snprintf(line, sizeof line, "%td %s %zu %08x\n", stream - stream->side->streams, what,
             bytes.size, checksum(bytes));
    hy_buffer_append(&stream->side->record, line, strlen(line));
}

static void ignore(session *session) {
    (void)session;
}

static test_stream *add_stream(side *side) {
    test_stream *added = &side->streams[side->stream_count++];
    added->side = side;
    added->holds_messages = side->holds_messages;
    return added;
}

static stream *on_accept(session *session, const call_head *head, hydra_status *refusal) {
    if (side_of(session)->stream_count == MOST_STREAMS) {
        hydra_status_set(refusal, HYDRA_UNAVAILABLE, "the test has no more streams");
        return NULL;
    }
    test_stream *accepted = add_stream(side_of(session));
    record(accepted, "method", head->method);
    record(accepted, head->timeout_us < 0 ? "untimed" : "timed", head->metadata);
    return &accepted->stream;
}

static void on_headers(stream *stream, slice metadata) {
    record(test_stream_of(stream), "headers", metadata);
}

static bool on_message(stream *stream, slice bytes, parcel *owner) {
    test_stream *receiver = test_stream_of(stream);
    receiver->message_count++;
    record(receiver, "message", bytes);
    hy_parcel_destroy(&receiver->side->budget, owner);
    return receiver->holds_messages;
}

static void on_ended(stream *stream) {
    record(test_stream_of(stream), "ended", (slice){0});
}

static void on_sent(stream *stream, size_t size_bytes) {
    (void)stream;
    (void)size_bytes;
}

static void on_closed(stream *stream, const hydra_status *status, slice trailers) {
    test_stream *closed = test_stream_of(stream);
    closed->closed_count++;
    if (status) {
        closed->status = *status;
        record(closed, status->message, trailers);
    }
    if (closed->dependent && closed->dependent->stream.session) {
        hy_stream_reset(&closed->dependent->stream, &(hydra_status){HYDRA_CANCELLED, "orphaned"});
    }
}

static const session_events events = {ignore,     ignore,   on_accept, on_headers,
                                      on_message, on_ended, on_sent,   on_closed};

side *side_create(bool is_dialer, const session_settings *settings) {
    side *side = calloc(1, sizeof *side);
    require(side);
    side->settings = settings ? *settings : (session_settings){262144, 65536, 1 << 24, 16384, 1024};
    side->budget.limit_bytes = (size_t)1 << 30;
    hy_session_init(&side->session, &events, &side->settings, &side->budget, is_dialer);
    return side;
}

void side_destroy(side *side) {
    hy_session_fail(&side->session, &(hydra_status){HYDRA_UNAVAILABLE, "the test is over"});
    for (size_t i = 0; i < side->stream_count; i++) {
        assert_int_equal(side->streams[i].closed_count, 1);
    }
    assert_int_equal(side->budget.used_bytes, 0);
    assert_int_equal(side->budget.reserved_bytes, 0);
    hy_session_destroy(&side->session);
    hy_buffer_free(&side->record);
    free(side);
}

test_stream *side_open(side *side, const char *method) {
    test_stream *opened = add_stream(side);
    opened->stream.method = hy_slice_of_text(method);
    hy_session_add(&side->session, &opened->stream);
    return opened;
}

void side_queue(test_stream *stream, size_t size_bytes) {
    parcel *message = hy_parcel_create(&stream->side->budget, size_bytes, NULL);
    require(message);
    for (size_t i = 0; i < size_bytes; i++) {
        message->data[i] = (uint8_t)('a' + i % 23);
    }
    hy_stream_queue(&stream->stream, message);
}

void side_answer(test_stream *stream, const hydra_status *status) {
    static const hydra_status ok;
    stream->stream.status = status ? status : &ok;
    hy_stream_end(&stream->stream);
}

bool transfer(side *from, side *to, buffer *copy) {
    hy_session_fill(&from->session);
    slice bytes = {from->session.output.data, from->session.output.size};
    if (copy) {
        hy_buffer_append(copy, bytes.data, bytes.size);
    }
    hy_session_receive(&to->session, bytes);
    from->session.output.size = 0;
    return bytes.size > 0;
}

void converse(side *a, side *b) {
    for (bool more = true; more;) {
        more = transfer(a, b, NULL);
        more |= transfer(b, a, NULL);
    }
}
