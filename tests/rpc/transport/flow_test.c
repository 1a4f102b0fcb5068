/* Multiplexing, flow control and the buffer budget, between two sessions in memory. */
#include "tests/rpc/transport/side.h"

#define MIB ((size_t)1 << 20)
#define WINDOW 262144
#define SECOND_US INT64_C(1000000)

static side *client;
static side *server;

static void connect_with(const session_settings *settings) {
    client = side_create(true, settings);
    server = side_create(false, settings);
    converse(client, server);
}

static int disconnect(void **state) {
    (void)state;
    side_destroy(client);
    side_destroy(server);
    return 0;
}

static void a_small_message_overtakes_a_large_one(void **state) {
    (void)state;
    connect_with(NULL);
    side_queue(side_open(client, "a/Large"), 8 * MIB);
    transfer(client, server, NULL);
    transfer(server, client, NULL);
    side_queue(side_open(client, "a/Small"), 10);
    transfer(client, server, NULL);
    assert_int_equal(server->streams[1].message_count, 1);
    assert_int_equal(server->streams[0].message_count, 0);
    converse(client, server);
    assert_int_equal(server->streams[0].message_count, 1);
}

static void an_unread_stream_takes_one_message_and_one_window(void **state) {
    (void)state;
    connect_with(NULL);
    server->holds_messages = true;
    test_stream *sender = side_open(client, "a/Unread");
    for (int i = 0; i < 5; i++) {
        side_queue(sender, MIB);
    }
    converse(client, server);
    test_stream *receiver = &server->streams[0];
    for (size_t read = 1; read <= 5; read++) {
        assert_int_equal(receiver->message_count, read);
        assert_in_range(receiver->stream.partial ? receiver->stream.partial->size : 0, 0, WINDOW);
        hy_stream_release(&receiver->stream, MIB + MESSAGE_OVERHEAD);
        converse(client, server);
    }
}

static size_t delivered_count(void) {
    size_t count = 0;
    for (size_t i = 0; i < server->stream_count; i++) {
        assert_int_equal(server->streams[i].closed_count, 0);
        count += server->streams[i].message_count;
    }
    return count;
}

static void half_received_messages_cannot_deadlock_the_budget(void **state) {
    (void)state;
    connect_with(&(session_settings){16384, 65536, 1 << 24, 16384, 1024});
    server->budget.limit_bytes = 5 * MIB / 2; /* room for two, but twenty begin at once */
    for (int i = 0; i < 20; i++) {
        side_queue(side_open(client, "a/Large"), MIB);
    }
    for (int round = 1; round <= 20; round++) {
        converse(client, server);
        hy_session_tend(&server->session, round);
    }
    converse(client, server);
    assert_int_equal(delivered_count(), 20);
}

static void a_large_request_waits_while_answers_pile_up(void **state) {
    (void)state;
    connect_with(NULL);
    server->budget.limit_bytes = 64 * MIB;
    server->session.backlog_bytes = 9 * MIB;
    side_queue(side_open(client, "a/Large"), MIB);
    converse(client, server);
    hy_session_tend(&server->session, 1);
    converse(client, server);
    assert_int_equal(delivered_count(), 0);
    assert_in_range(server->budget.used_bytes, 1, WINDOW + sizeof(parcel));

    server->session.backlog_bytes = 7 * MIB;
    hy_session_tend(&server->session, 2);
    converse(client, server);
    assert_int_equal(delivered_count(), 1);
}

static void a_message_that_could_never_fit_the_budget_is_refused(void **state) {
    (void)state;
    connect_with(NULL);
    server->budget.limit_bytes = MIB;
    test_stream *sender = side_open(client, "a/Large");
    side_queue(sender, 2 * MIB);
    converse(client, server);
    assert_status(sender->status, HYDRA_RESOURCE_EXHAUSTED, "max_buffered_bytes");
}

static void a_sender_that_dawdles_in_a_message_loses_its_room_if_room_is_short(void **state) {
    (void)state;
    connect_with(NULL);
    side_queue(side_open(client, "a/Large"), 8 * MIB);
    transfer(client, server, NULL);
    int64_t again_at_us = hy_session_tend(&server->session, SECOND_US);
    assert_int_equal(again_at_us, 31 * SECOND_US);
    again_at_us = hy_session_tend(&server->session, again_at_us);

    server->budget.limit_bytes = 16 * MIB;
    transfer(server, client, NULL);
    transfer(client, server, NULL);
    again_at_us = hy_session_tend(&server->session, again_at_us);
    assert_int_equal(server->streams[0].closed_count, 0);

    hy_session_receive(&server->session, BYTES("\0\0\0\x0b\4\x20\0\0\0\0\0\0\0\1x"));
    assert_int_equal(hy_session_tend(&server->session, again_at_us), 0);
    assert_status(server->streams[0].status, HYDRA_RESOURCE_EXHAUSTED, "others needed its room");
}

static void one_connections_claims_leave_room_for_another(void **state) {
    (void)state;
    budget whole = {.limit_bytes = 64 * MIB};
    connect_with(&(session_settings){1024, 65536, 1 << 24, 16384, 1024});
    side *hog = client;
    side *hogged = server;
    hogged->budget.whole = &whole;
    for (int i = 0; i < 20; i++) {
        side_queue(side_open(hog, "a/Large"), 4 * MIB);
    }
    transfer(hog, hogged, NULL);
    assert_in_range(whole.used_bytes, 4 * MIB, 20 * MIB);

    /* Asking again in vain must not ask for a flush, or the two would take turns for ever. */
    hy_session_fill(&hogged->session);
    hy_session_tend(&hogged->session, SECOND_US);
    assert_false(hogged->session.has_announced_output);

    connect_with(NULL);
    server->budget.whole = &whole;
    side_queue(side_open(client, "a/Large"), 15 * MIB);
    converse(client, server);
    assert_int_equal(delivered_count(), 1);
    server->budget.whole = NULL;
    side_destroy(hog);
    side_destroy(hogged);
}

static void calls_over_the_stream_limit_wait_their_turn(void **state) {
    (void)state;
    connect_with(&(session_settings){WINDOW, 65536, 1 << 24, 16384, 2});
    for (int i = 0; i < 5; i++) {
        side_open(client, "a/B");
    }
    for (size_t answered = 0; answered < 5; answered++) {
        converse(client, server);
        assert_int_equal(server->stream_count, hy_min(answered + 2, 5));
        side_answer(&server->streams[answered], NULL);
    }
}

static void a_go_away_ends_only_the_calls_after_the_last_accepted(void **state) {
    (void)state;
    connect_with(NULL);
    test_stream *accepted = side_open(client, "a/Early");
    converse(client, server);
    hy_session_drain(&server->session, "closing time");
    test_stream *crossing = side_open(client, "a/Late");
    converse(client, server);
    assert_status(crossing->status, HYDRA_UNAVAILABLE, "not started: closing time");
    assert_int_equal(server->stream_count, 1);
    assert_false(hy_session_is_over(&client->session));

    side_answer(&server->streams[0], NULL);
    converse(client, server);
    assert_int_equal(accepted->closed_count, 1);
    assert_int_equal(accepted->status.code, HYDRA_OK);
    assert_true(hy_session_is_over(&client->session) && hy_session_is_over(&server->session));
}

static void a_call_that_a_go_away_ends_may_reset_the_next(void **state) {
    (void)state;
    connect_with(NULL);
    hy_session_drain(&server->session, "closing time");
    test_stream *first = side_open(client, "a/First");
    first->dependent = side_open(client, "a/Dependent");
    test_stream *last = side_open(client, "a/Last");
    converse(client, server);
    assert_status(first->status, HYDRA_UNAVAILABLE, "not started");
    assert_status(first->dependent->status, HYDRA_CANCELLED, "orphaned");
    assert_status(last->status, HYDRA_UNAVAILABLE, "not started");
}

/* The smallest windows and odd sizes reach every edge of the credit arithmetic. */
static void every_message_arrives_whatever_the_window(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 300; round++) {
        if (round > 0) {
            disconnect(NULL);
        }
        connect_with(&(session_settings){SMALLEST_WINDOW_BYTES + next_random(&seed) % 200,
                                         1 + next_random(&seed) % 100, 4096, 64, 8});
        server->holds_messages = true;
        for (int i = 0; i < 4; i++) {
            test_stream *sender = side_open(client, "a/B");
            for (int j = 0; j < 10; j++) {
                side_queue(sender, next_random(&seed) % (j % 2 ? 600 : 40));
            }
        }
        for (int step = 0; step < 10000 && delivered_count() < 40; step++) {
            converse(client, server);
            stream *reader = &server->streams[next_random(&seed) % 4].stream;
            hy_stream_release(reader, reader->held_bytes);
        }
        assert_int_equal(delivered_count(), 40);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_small_message_overtakes_a_large_one, disconnect),
        cmocka_unit_test_teardown(an_unread_stream_takes_one_message_and_one_window, disconnect),
        cmocka_unit_test_teardown(half_received_messages_cannot_deadlock_the_budget, disconnect),
        cmocka_unit_test_teardown(a_large_request_waits_while_answers_pile_up, disconnect),
        cmocka_unit_test_teardown(a_message_that_could_never_fit_the_budget_is_refused, disconnect),
        cmocka_unit_test_teardown(
            a_sender_that_dawdles_in_a_message_loses_its_room_if_room_is_short, disconnect),
        cmocka_unit_test_teardown(one_connections_claims_leave_room_for_another, disconnect),
        cmocka_unit_test_teardown(calls_over_the_stream_limit_wait_their_turn, disconnect),
        cmocka_unit_test_teardown(a_go_away_ends_only_the_calls_after_the_last_accepted,
                                  disconnect),
        cmocka_unit_test_teardown(a_call_that_a_go_away_ends_may_reset_the_next, disconnect),
        cmocka_unit_test_teardown(every_message_arrives_whatever_the_window, disconnect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
