/* The line between the daemon and a launcher, which may send anything. */
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "node/launcher.pb-c.h"
#include "node/ranks/line.h"
#include "tests/cluster/support.h"

#define LARGE_BYTES (3 * 1024 * 1024)

static struct {
    struct event_base *base;
    line *line;
    int other_end;
    size_t heard_count;
    size_t last_bytes;
    size_t closed_count;
    bool is_garbled;
} seen;

static void on_heard(const void *heard, void *context) {
    (void)context;
    const Hydra__Node__FromLauncher *message = heard;
    seen.heard_count++;
    seen.last_bytes = message->answer ? message->answer->reports.len : 0;
}

static void on_closed(bool is_garbled, void *context) {
    (void)context;
    seen.closed_count++;
    seen.is_garbled = is_garbled;
}

static const line_options options = {&hydra__node__from_launcher__descriptor, on_heard, on_closed,
                                     NULL};

static int set_up(void **state) {
    (void)state;
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    memset(&seen, 0, sizeof seen);
    seen.base = event_base_new();
    seen.line = line_create(seen.base, ends[0], &options);
    seen.other_end = ends[1];
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    line_destroy(seen.line);
    event_base_free(seen.base);
    return 0;
}

static void a_message_larger_than_the_socket_arrives_whole(void **state) {
    (void)state;
    line *sender = line_create(seen.base, seen.other_end, &options);
    Hydra__Node__Answer answer = HYDRA__NODE__ANSWER__INIT;
    answer.reports = (ProtobufCBinaryData){LARGE_BYTES, allocate(LARGE_BYTES, 1)};
    Hydra__Node__FromLauncher message = HYDRA__NODE__FROM_LAUNCHER__INIT;
    message.answer = &answer;
    line_send(sender, &message.base);
    free(answer.reports.data);
    while (seen.heard_count == 0 && seen.closed_count == 0) {
        event_base_loop(seen.base, EVLOOP_ONCE);
    }
    assert_int_equal(seen.last_bytes, LARGE_BYTES);
    line_destroy(sender);
}

/* An empty message, and then these words. */
static void hear_after_one(uint32_t head, uint32_t body, bool is_garbled) {
    const uint32_t words[] = {0, head, body};
    assert_int_equal(write(seen.other_end, words, sizeof words), sizeof words);
    close(seen.other_end);
    line_drain(seen.line);
    line_drain(seen.line);
    assert_int_equal(seen.heard_count, 1);
    assert_int_equal(seen.closed_count, 1);
    assert_int_equal(seen.is_garbled, is_garbled);
}

static void a_death_in_mid_message_loses_only_that_one(void **state) {
    (void)state;
    hear_after_one(LINE_MAX_MESSAGE_BYTES, 0, false);
}

static void a_message_over_the_limit_is_refused_before_it_comes(void **state) {
    (void)state;
    hear_after_one(LINE_MAX_MESSAGE_BYTES + 1, 0, true);
}

static void a_message_that_does_not_decode_is_refused(void **state) {
    (void)state;
    hear_after_one(sizeof(uint32_t), UINT32_MAX, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_message_larger_than_the_socket_arrives_whole, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_death_in_mid_message_loses_only_that_one, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_message_over_the_limit_is_refused_before_it_comes, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_message_that_does_not_decode_is_refused, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
