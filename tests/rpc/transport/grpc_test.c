/* What other HTTP/2 peers may send, and ours never does. */
#include "tests/rpc/transport/side.h"

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define REQUEST                                                                                    \
    "\x83\x86\4\4/a/B\1\1h\x0f\x10\x10"                                                            \
    "application/grpc"

enum {
    DATA = 0,
    HEADERS = 1,
    SETTINGS = 4,
    GOAWAY = 7,
    WINDOW_UPDATE = 8
};
enum {
    ACK = 1,
    END_HEADERS = 4,
    PADDED = 8
};

static void give(side *to, uint8_t type, uint8_t flags, uint32_t id, slice body) {
    uint8_t header[9] = {0, (uint8_t)(body.size >> 8), (uint8_t)body.size, type, flags};
    hy_put_u32(header + 5, id);
    hy_session_receive(&to->session, (slice){header, sizeof header});
    hy_session_receive(&to->session, body);
}

static side *open_server(slice head) {
    side *server = side_create(false, NULL);
    hy_session_receive(&server->session, BYTES(PREFACE));
    give(server, SETTINGS, 0, 0, (slice){0});
    hy_session_fill(&server->session);
    give(server, SETTINGS, ACK, 0, (slice){0});
    give(server, HEADERS, END_HEADERS, 1, head);
    return server;
}

static void spaces_around_a_value_are_dropped(void **state) {
    (void)state;
    side *server = open_server(BYTES(REQUEST "\0\1k\3 v "));
    assert_non_null(memmem(server->record.data, server->record.size, "untimed 8 ", 10));
    side_destroy(server);
}

static void a_field_repeated_without_end_fails_the_connection(void **state) {
    (void)state;
    uint8_t head[4096];
    slice start = BYTES(REQUEST "\x40\5a-bin\x7e");
    uint8_t *rest = hy_put_bytes(head, start.data, start.size);
    memset(rest, ',', 126);
    memset(rest + 126, 0xbe, sizeof head - start.size - 126); /* each repeats that field */
    side *server = open_server((slice){head, sizeof head});
    require(server->session.failure);
    assert_status(*server->session.failure, HYDRA_RESOURCE_EXHAUSTED, "max_metadata_bytes");
    hy_session_fill(&server->session);
    assert_non_null(
        memmem(server->session.output.data, server->session.output.size, "far over", 8));
    side_destroy(server);
}

static int64_t take_credit(side *server) {
    hy_session_fill(&server->session);
    int64_t credit = 0;
    slice output = {server->session.output.data, server->session.output.size};
    for (const uint8_t *frame; output.size > 0 && (frame = hy_slice_take(&output, 9));) {
        const uint8_t *body = hy_slice_take(&output, hy_get_u16(frame + 1));
        credit += frame[3] == WINDOW_UPDATE && hy_get_u32(frame + 5) == 1 ? hy_get_u32(body) : 0;
    }
    server->session.output.size = 0;
    return credit;
}

static void padding_is_credited_once(void **state) {
    (void)state;
    side *server = open_server(BYTES(REQUEST));
    uint8_t padded[1 + 5 + 255] = {255};
    int64_t window = server->settings.window_bytes;
    for (int i = 0; i < 5000; i++) {
        window -= (int64_t)sizeof padded;
        assert_in_range(window, 0, server->settings.window_bytes);
        give(server, DATA, PADDED, 1, (slice){padded, sizeof padded});
        window += take_credit(server);
    }
    assert_int_equal(server->streams[0].message_count, 5000);
    side_destroy(server);
}

static void a_go_away_with_an_error_refuses_the_calls_after_its_last_id(void **state) {
    (void)state;
    side *client = side_create(false, NULL);
    hy_session_init_grpc(&client->session, client->session.events, &client->settings,
                         &client->budget, "h:1", false);
    give(client, SETTINGS, 0, 0, (slice){0});
    test_stream *started = side_open(client, "a/B");
    test_stream *unstarted = side_open(client, "a/B");
    hy_session_fill(&client->session);
    give(client, GOAWAY, 0, 0,
         BYTES("\0\0\0\1\0\0\0\x0b"
               "busy"));
    assert_status(started->status, HYDRA_RESOURCE_EXHAUSTED, "busy");
    assert_status(unstarted->status, HYDRA_UNAVAILABLE, "not started: busy");
    assert_false(started->stream.was_refused);
    assert_true(unstarted->stream.was_refused);
    side_destroy(client);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spaces_around_a_value_are_dropped),
        cmocka_unit_test(a_field_repeated_without_end_fails_the_connection),
        cmocka_unit_test(padding_is_credited_once),
        cmocka_unit_test(a_go_away_with_an_error_refuses_the_calls_after_its_last_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
