/* The bytes on the wire: that they are those of docs/protocol.md, and what bad ones lead to. */
#include "tests/rpc/transport/side.h"

#define PREFACE "\x89HYDRA\0\1"
#define ID(last_byte) "\0\0\0\0\0\0\0" last_byte
#define EMPTY_SETTINGS "\0\0\0\x0a\1\0" ID("\0")
#define GREETING PREFACE EMPTY_SETTINGS
#define OPEN_1 "\0\0\0\x0f\2\0" ID("\1") "\0\3a/B"

static void assert_bytes(buffer *actual, slice expected) {
    assert_int_equal(actual->size, expected.size);
    assert_memory_equal(actual->data, expected.data, expected.size);
    hy_buffer_free(actual);
}

static void a_small_unary_call_is_one_frame_each_way(void **state) {
    (void)state;
    side *client = side_create(true, NULL);
    side *server = side_create(false, NULL);
    buffer sent = {0};
    transfer(client, server, &sent);
    assert_bytes(&sent, BYTES(PREFACE "\0\0\0\x2e\1\0" ID("\0") "\0\1\0\4\0\0"
                                                                "\0\2\0\1\0\0"
                                                                "\0\3\1\0\0\0"
                                                                "\0\4\0\0\x40\0"
                                                                "\0\5\0\0\4\0"
                                                                "\0\6\0\0\0\1"));
    converse(client, server);

    test_stream *call = side_open(client, "a/B");
    side_queue(call, 2);
    hy_stream_end(&call->stream);
    transfer(client, server, &sent);
    assert_bytes(&sent, BYTES("\0\0\0\x11\2\3" ID("\1") "\0\3a/Bab"));

    side_queue(&server->streams[0], 3);
    side_answer(&server->streams[0], NULL);
    transfer(server, client, &sent);
    assert_bytes(&sent, BYTES("\0\0\0\x10\5\1" ID("\1") "\0\0\0abc"));
    assert_int_equal(call->closed_count, 1);
    side_destroy(client);
    side_destroy(server);
}

static const session_settings small_chunks = {4096, 40, 4096, 256, 16};

/* Records all that a client says in a conversation that uses every part of a frame. */
static buffer record_a_client(void) {
    side *client = side_create(true, &small_chunks);
    side *server = side_create(false, &small_chunks);
    buffer sent = {0};
    transfer(client, server, &sent);
    converse(client, server);
    test_stream *unary = side_open(client, "pkg.Service/Unary");
    unary->stream.metadata = BYTES("key\0\0\0\0\5value\0");
    unary->stream.deadline_us = INT64_MAX / 8;
    side_queue(unary, 7);
    hy_stream_end(&unary->stream);
    test_stream *chunked = side_open(client, "pkg.Service/Stream");
    test_stream *cancelled = side_open(client, "pkg.Service/Cancelled");
    side_queue(chunked, 0);
    side_queue(chunked, 130);
    side_queue(cancelled, 90);
    hy_stream_end(&chunked->stream);
    transfer(client, server, &sent);
    hy_session_ping(&client->session);
    hy_stream_reset(&cancelled->stream, &(hydra_status){HYDRA_CANCELLED, "never mind"});
    hy_session_drain(&client->session, "bye");
    transfer(client, server, &sent);
    side_destroy(client);
    side_destroy(server);
    return sent;
}

/* A server's events and answers for the bytes, given `first` of them and then `piece` at a time. */
static buffer replay(slice bytes, size_t first, size_t piece) {
    side *server = side_create(false, &small_chunks);
    for (size_t size = first; bytes.size > 0; size = hy_min(piece, bytes.size)) {
        /* A copy of exactly that size lets the sanitizer see a read past its end. */
        uint8_t *copy = malloc(size + (size == 0));
        hy_put_bytes(copy, hy_slice_take(&bytes, size), size);
        hy_session_receive(&server->session, (slice){copy, size});
        free(copy);
    }
    buffer result = {0};
    hy_buffer_append(&result, server->record.data, server->record.size);
    hy_buffer_append(&result, server->session.output.data, server->session.output.size);
    side_destroy(server);
    return result;
}

static void frames_split_at_every_byte_decode_the_same(void **state) {
    (void)state;
    buffer sent = record_a_client();
    slice bytes = {sent.data, sent.size};
    buffer whole = replay(bytes, bytes.size, 0);
    const char *expected[] = {"0 timed 14", "0 message 7",  "1 message 0", "1 message 130",
                              "1 ended",    "2 message 90", "2 never mind"};
    for (size_t i = 0; i < COUNT(expected); i++) {
        assert_non_null(memmem(whole.data, whole.size, expected[i], strlen(expected[i])));
    }
    for (size_t split = 1; split < bytes.size; split++) {
        buffer in_two = replay(bytes, split, bytes.size);
        assert_bytes(&in_two, (slice){whole.data, whole.size});
        buffer in_pieces = replay(bytes, split, split);
        assert_bytes(&in_pieces, (slice){whole.data, whole.size});
    }
    hy_buffer_free(&whole);
    hy_buffer_free(&sent);
}

static void damaged_bytes_decode_the_same_however_they_are_split(void **state) {
    (void)state;
    buffer sent = record_a_client();
    uint8_t *damaged = malloc(sent.size);
    uint64_t seed = 7;
    for (int round = 0; round < 5000; round++) {
        memcpy(damaged, sent.data, sent.size);
        for (int i = 0; i <= round % 3; i++) {
            damaged[next_random(&seed) % sent.size] ^= 1 << next_random(&seed) % 8;
        }
        slice bytes = {damaged, sent.size};
        buffer whole = replay(bytes, bytes.size, 0);
        buffer in_pieces = replay(bytes, 1, 1 + next_random(&seed) % 50);
        assert_bytes(&in_pieces, (slice){whole.data, whole.size});
        hy_buffer_free(&whole);
    }
    free(damaged);
    hy_buffer_free(&sent);
}

static void each_violation_fails_the_session_and_says_why(void **state) {
    (void)state;
    const struct {
        slice bytes;
        hydra_code code;
        const char *text;
    } cases[] = {
        {BYTES("SSH-2.0-other\r\n"), HYDRA_UNAVAILABLE, "does not speak"},
        {BYTES("\x16\3\1\0\x50\1\0\0"), HYDRA_UNAVAILABLE, "TLS"},
        {BYTES("\x89HYDRA\0\0"), HYDRA_INTERNAL, "version 0"},
        {BYTES(PREFACE OPEN_1), HYDRA_INTERNAL, "first frame must be SETTINGS"},
        {BYTES(GREETING EMPTY_SETTINGS), HYDRA_INTERNAL, "SETTINGS must come once"},
        {BYTES(PREFACE "\0\0\0\x10\1\0" ID("\0") "\0\1\0\0\0\1"), HYDRA_INTERNAL, "window of 64"},
        {BYTES(GREETING "\xff\xff\xff\xff"), HYDRA_RESOURCE_EXHAUSTED, "over the frame limit"},
        {BYTES(GREETING "\0\0\0\0"), HYDRA_INTERNAL, "shorter than"},
        {BYTES(GREETING "\0\0\0\x0d\2\0" ID("\1") "\0\3a"), HYDRA_INTERNAL, "middle of a field"},
        {BYTES(GREETING "\0\0\0\x0f\2\0" ID("\2") "\0\3a/B"), HYDRA_INTERNAL, "the id 2"},
        {BYTES(GREETING OPEN_1 OPEN_1), HYDRA_INTERNAL, "the id 1"},
        {BYTES(GREETING "\0\0\0\x0a\4\1" ID("\7")), HYDRA_INTERNAL, "never opened"},
        {BYTES(GREETING OPEN_1 "\0\0\0\x0d\5\0" ID("\1") "\0\0\0"), HYDRA_INTERNAL, "wrong end"},
        {BYTES(GREETING OPEN_1 "\0\0\0\x0b\4\x20" ID("\1") "x"), HYDRA_INTERNAL,
         "no message begun"},
        {BYTES(GREETING OPEN_1 "\0\0\0\x0a\4\x21" ID("\1")), HYDRA_INTERNAL, "more than one"},
        {BYTES(GREETING OPEN_1 "\0\0\0\x10\4\x10" ID("\1") "\0\0\0\1xy"), HYDRA_INTERNAL,
         "past the end"},
        {BYTES(GREETING OPEN_1 "\0\0\0\x0f\4\x12" ID("\1") "\0\0\0\2x"), HYDRA_INTERNAL,
         "middle of a message"},
        {BYTES(GREETING OPEN_1 "\0\0\0\x0a\4\2" ID("\1") "\0\0\0\x0a\4\1" ID("\1")), HYDRA_INTERNAL,
         "after its end"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        side *server = side_create(false, NULL);
        side *client = side_create(true, NULL);
        hy_session_receive(&server->session, cases[i].bytes);
        require(server->session.failure);
        assert_status(*server->session.failure, cases[i].code, cases[i].text);
        transfer(server, client, NULL);
        require(client->session.failure);
        assert_status(*client->session.failure, cases[i].code, cases[i].text);
        side_destroy(server);
        side_destroy(client);
    }
}

static void a_sender_that_ignores_its_credit_is_cut_off(void **state) {
    (void)state;
    side *server = side_create(false, &small_chunks);
    server->holds_messages = true;
    hy_session_receive(&server->session, BYTES(GREETING OPEN_1));
    for (int i = 0; i < 1000; i++) {
        hy_session_receive(&server->session, BYTES("\0\0\0\x0a\4\1" ID("\1")));
    }
    assert_int_equal(server->streams[0].message_count, 4096 / MESSAGE_OVERHEAD);
    assert_status(server->streams[0].status, HYDRA_INTERNAL, "more than its credit");
    side_destroy(server);
}

static void receive_each(side *receiver, const slice *pieces, size_t count) {
    for (size_t i = 0; i < count; i++) {
        hy_session_receive(&receiver->session, pieces[i]);
    }
}

static void a_claim_over_a_limit_ends_only_its_call(void **state) {
    (void)state;
    side *server = side_create(false, &(session_settings){4096, 40, 4096, 4, 1});
    const slice input[] = {
        BYTES(GREETING OPEN_1),
        BYTES("\0\0\0\x0f\2\0" ID("\3") "\0\3a/B"),
        BYTES("\0\0\0\x0f\4\x10" ID("\1") "\xff\0\0\0x"),
        BYTES("\0\0\0\x1a\2\4" ID("\5") "\0\3a/B\0\0\0\7k\0\0\0\0\0\0"),
        BYTES("\0\0\0\x15\2\4" ID("\7") "\0\3a/B\0\0\0\2k\0"),
    };
    receive_each(server, input, COUNT(input));
    const char *expected[] = {"max_streams", "max_message_bytes", "max_metadata_bytes",
                              "malformed"};
    const buffer *output = &server->session.output;
    for (size_t i = 0; i < COUNT(expected); i++) {
        assert_non_null(memmem(output->data, output->size, expected[i], strlen(expected[i])));
    }
    assert_int_equal(server->session.state, SESSION_OPEN);
    side_destroy(server);
}

static void what_a_later_version_adds_is_skipped(void **state) {
    (void)state;
    side *server = side_create(false, NULL);
    const slice input[] = {
        BYTES("\x89HYDRA\0\2"),
        BYTES("\0\0\0\x10\1\0" ID("\0") "\x7f\x7f\0\0\0\1"),
        BYTES("\0\0\0\x0d\x63\xff" ID("\x63") "new"),
        BYTES("\0\0\0\x10\2\x81" ID("\1") "\0\3a/Bx"),
    };
    receive_each(server, input, COUNT(input));
    assert_int_equal(server->session.state, SESSION_OPEN);
    assert_memory_equal(server->session.output.data, PREFACE, PREFACE_BYTES);
    assert_int_equal(server->streams[0].message_count, 1);
    side_destroy(server);
}

static void a_peer_that_pings_and_never_reads_is_cut_off(void **state) {
    (void)state;
    side *server = side_create(false, NULL);
    hy_session_receive(&server->session, BYTES(GREETING));
    for (int i = 0; i < 1000000; i++) {
        hy_session_receive(&server->session, BYTES("\0\0\0\x0a\x08\0" ID("\0")));
    }
    require(server->session.failure);
    assert_status(*server->session.failure, HYDRA_RESOURCE_EXHAUSTED, "unread");
    assert_in_range(server->session.output.size, 0, 5 << 20);
    side_destroy(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_unary_call_is_one_frame_each_way),
        cmocka_unit_test(frames_split_at_every_byte_decode_the_same),
        cmocka_unit_test(damaged_bytes_decode_the_same_however_they_are_split),
        cmocka_unit_test(each_violation_fails_the_session_and_says_why),
        cmocka_unit_test(a_sender_that_ignores_its_credit_is_cut_off),
        cmocka_unit_test(a_claim_over_a_limit_ends_only_its_call),
        cmocka_unit_test(what_a_later_version_adds_is_skipped),
        cmocka_unit_test(a_peer_that_pings_and_never_reads_is_cut_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
