/* The pace, with simulated receivers and simulated time. */
#include "cluster/multicast/pace.h"
#include "tests/cluster/support.h"

#define BLOCK_COUNT 50000
#define RECEIVER_COUNT 4
#define PATIENCE_MS 200
#define TICK_MS 20
#define SENT_PER_MS 200
#define LONGEST_RUN_MS 100000
#define QUEUE_ROOM 8192

typedef struct receiver {
    /* What it is like. */
    int64_t joins_at_ms;
    int64_t freezes_at_ms; /* or 0 */
    size_t read_per_ms;
    size_t capacity;    /* what it says that it holds */
    size_t queue_limit; /* what it does hold */
    unsigned loss_percent;

    pace_member member;
    bool has_joined;
    pace_verdict verdict;
    packet_header queue[QUEUE_ROOM];
    size_t queued_count;
    size_t read_count;
    size_t overflow_count;
    uint16_t round;
    bool has_block[BLOCK_COUNT];
    size_t block_count;
} receiver;

typedef struct network {
    pace pace;
    receiver receivers[RECEIVER_COUNT];
    unsigned seed;
    uint64_t widest_window;
} network;

#define FOR_EACH(each, network)                                                                    \
    for (receiver * (each) = (network)->receivers; (each) < (network)->receivers + RECEIVER_COUNT; \
         (each)++)

static int set_up(void **state) {
    network *network = *state = allocate(1, sizeof *network);
    pace_init(&network->pace, BLOCK_COUNT, PATIENCE_MS);
    FOR_EACH(each, network) {
        each->read_per_ms = SENT_PER_MS;
        each->capacity = each->queue_limit = LARGEST_WINDOW;
    }
    return 0;
}

static int tear_down(void **state) {
    free(*state);
    return 0;
}

static bool is_present(const receiver *receiver) {
    return receiver->has_joined && receiver->verdict == MEMBER_STAYS;
}

static void deliver(network *network, packet_header header) {
    FOR_EACH(each, network) {
        if (!is_present(each) || (unsigned)rand_r(&network->seed) % 100 < each->loss_percent) {
            continue;
        }
        if (each->queued_count - each->read_count >= each->queue_limit) {
            each->overflow_count += header.block != NO_BLOCK;
        } else {
            each->queue[each->queued_count++ % QUEUE_ROOM] = header;
        }
    }
}

static void receive(network *network, receiver *receiver) {
    for (size_t i = 0; i < receiver->read_per_ms && receiver->read_count < receiver->queued_count;
         i++) {
        packet_header header = receiver->queue[receiver->read_count++ % QUEUE_ROOM];
        if (header.block != NO_BLOCK && !receiver->has_block[header.block]) {
            receiver->has_block[header.block] = true;
            receiver->block_count++;
        }
        if (header.round != receiver->round) {
            receiver->round = header.round;
            assert_true(pace_report(&network->pace, &receiver->member, header.sequence + 1,
                                    receiver->read_count, receiver->capacity));
        }
    }
}

static void send_for_a_moment(network *network, int64_t now_ms) {
    pace *pace = &network->pace;
    uint64_t room = pace_room(pace);
    for (uint64_t i = 0; i < room && i < SENT_PER_MS; i++) {
        deliver(network, pace_next_block(pace));
    }
    if (now_ms % TICK_MS == 0) {
        pace_elapse(pace, TICK_MS);
        deliver(network, pace_next_probe(pace));
    }
    if (pace->window > network->widest_window) {
        network->widest_window = pace->window;
    }
}

static void run(network *network) {
    int64_t now_ms = 0;
    do {
        FOR_EACH(each, network) {
            if (now_ms == each->joins_at_ms) {
                each->has_joined = true;
                pace_add(&network->pace, &each->member);
            }
        }
        send_for_a_moment(network, now_ms);
        FOR_EACH(each, network) {
            if (is_present(each) && !(each->freezes_at_ms && now_ms >= each->freezes_at_ms)) {
                receive(network, each);
            }
            if (is_present(each) && (each->verdict = pace_judge(&network->pace, &each->member))) {
                pace_remove(&network->pace, &each->member);
            }
        }
        assert_true(++now_ms < LONGEST_RUN_MS);
    } while (!TAILQ_EMPTY(&network->pace.members));
}

static void assert_whole(const network *network, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        assert_int_equal(network->receivers[i].verdict, MEMBER_IS_DONE);
        assert_int_equal(network->receivers[i].block_count, BLOCK_COUNT);
    }
}

static void each_block_is_sent_once(void **state) {
    network *network = *state;
    run(network);
    assert_whole(network, 0, RECEIVER_COUNT);
    assert_int_equal(network->pace.position, BLOCK_COUNT);
    assert_int_equal(network->widest_window, LARGEST_WINDOW);
}

static void a_slow_majority_loses_nothing(void **state) {
    network *network = *state;
    FOR_EACH(each, network) {
        each->read_per_ms = 3;
        each->capacity = 100;
        each->queue_limit = 110; /* probes are small, and need little room */
    }
    network->receivers[0].read_per_ms = SENT_PER_MS;
    run(network);
    assert_whole(network, 0, RECEIVER_COUNT);
}

static void random_loss_is_not_taken_for_congestion(void **state) {
    network *network = *state;
    FOR_EACH(each, network) {
        each->loss_percent = 10;
    }
    run(network);
    FOR_EACH(each, network) {
        assert_int_equal(each->verdict, MEMBER_IS_DONE);
        assert_in_range(each->block_count, BLOCK_COUNT * 89 / 100, BLOCK_COUNT * 91 / 100);
    }
    assert_int_equal(network->pace.position, BLOCK_COUNT);
    assert_int_equal(network->widest_window, LARGEST_WINDOW);
}

static void a_short_queue_on_the_way_narrows_the_window(void **state) {
    network *network = *state;
    FOR_EACH(each, network) {
        each->read_per_ms = 8;
        each->queue_limit = 100;
    }
    run(network);
    assert_in_range(network->widest_window, 100, 150);
    assert_in_range(network->receivers[0].overflow_count, 1, BLOCK_COUNT / 50);
}

static void a_much_slower_receiver_is_left_behind(void **state) {
    network *network = *state;
    network->receivers[0].read_per_ms = 2;
    run(network);
    assert_int_equal(network->receivers[0].verdict, MEMBER_IS_SLOW);
    assert_whole(network, 1, RECEIVER_COUNT);
}

static void frozen_and_deaf_receivers_are_left_behind(void **state) {
    network *network = *state;
    network->receivers[0].freezes_at_ms = 100;
    network->receivers[0].loss_percent = 100;
    network->receivers[1].freezes_at_ms = PATIENCE_MS + 50;
    run(network);
    assert_int_equal(network->receivers[0].verdict, MEMBER_IS_SILENT);
    assert_int_not_equal(network->receivers[1].verdict, MEMBER_IS_DONE);
    assert_true(network->receivers[1].block_count > 0);
    assert_whole(network, 2, RECEIVER_COUNT);
}

static void a_receiver_that_loses_most_is_left_behind(void **state) {
    network *network = *state;
    network->receivers[0].loss_percent = 60;
    run(network);
    assert_int_equal(network->receivers[0].verdict, MEMBER_IS_LOSSY);
    assert_whole(network, 1, RECEIVER_COUNT);
}

static void one_latecomer_gets_no_second_lap(void **state) {
    network *network = *state;
    network->receivers[0].joins_at_ms = 200;
    run(network);
    assert_int_equal(network->receivers[0].verdict, MEMBER_IS_ALONE);
    assert_in_range(network->receivers[0].block_count, 1, BLOCK_COUNT - 1);
    assert_whole(network, 1, RECEIVER_COUNT);
    assert_int_equal(network->pace.position, BLOCK_COUNT);
}

static void two_latecomers_get_what_they_missed(void **state) {
    network *network = *state;
    network->receivers[0].joins_at_ms = network->receivers[1].joins_at_ms = 200;
    run(network);
    assert_whole(network, 0, RECEIVER_COUNT);
    assert_in_range(network->pace.position, BLOCK_COUNT + 1, 2 * BLOCK_COUNT - 1);
}

static void an_impossible_report_is_refused(void **state) {
    pace *pace = &((network *)*state)->pace;
    pace_member member;
    pace_add(pace, &member);
    pace_next_probe(pace);
    pace_next_probe(pace);
    assert_false(pace_report(pace, &member, 3, 1, 10));
    assert_false(pace_report(pace, &member, 2, 1, 0));
    assert_true(pace_report(pace, &member, 2, 2, 10));
    assert_false(pace_report(pace, &member, 1, 2, 10));
    assert_false(pace_report(pace, &member, 2, 1, 10));
}

#define NETWORK_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        NETWORK_TEST(each_block_is_sent_once),
        NETWORK_TEST(a_slow_majority_loses_nothing),
        NETWORK_TEST(random_loss_is_not_taken_for_congestion),
        NETWORK_TEST(a_short_queue_on_the_way_narrows_the_window),
        NETWORK_TEST(a_much_slower_receiver_is_left_behind),
        NETWORK_TEST(frozen_and_deaf_receivers_are_left_behind),
        NETWORK_TEST(a_receiver_that_loses_most_is_left_behind),
        NETWORK_TEST(one_latecomer_gets_no_second_lap),
        NETWORK_TEST(two_latecomers_get_what_they_missed),
        NETWORK_TEST(an_impossible_report_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
