/* Calls that a handler makes on behalf of its own. */
#include "tests/rpc/core/rig.h"

#define HOUR_MS INT64_C(3600000)

static void a_child_has_the_earlier_deadline(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    static ending endings[4];
    start_parking(channel, &(hydra_call_options){.timeout_ms = 2 * HOUR_MS}, &endings[0]);
    wait_until(probe.parked_count == 1);
    const int64_t own_ms[] = {0, 3 * HOUR_MS, HOUR_MS};
    const int64_t expected_ms[] = {2 * HOUR_MS, 2 * HOUR_MS, HOUR_MS};
    for (size_t i = 0; i < COUNT(own_ms); i++) {
        hydra_call_options options = {.parent = probe.parked[0], .timeout_ms = own_ms[i]};
        start_parking(channel, &options, &endings[i + 1]);
        wait_until(probe.parked_count == i + 2);
        assert_in_range(hydra_call_time_left_ms(probe.parked[i + 1]), expected_ms[i] - HOUR_MS / 2,
                        expected_ms[i]);
    }
}

static void a_cancel_reaches_every_descendant_and_later_children(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    hydra_canceller *canceller = hydra_canceller_create();
    ending endings[4] = {0};
    start_parking(channel, &(hydra_call_options){.canceller = canceller}, &endings[0]);
    for (size_t i = 1; i <= 2; i++) {
        wait_until(probe.parked_count == i);
        start_parking(channel, &(hydra_call_options){.parent = probe.parked[i - 1]}, &endings[i]);
    }
    wait_until(probe.parked_count == 3);
    hydra_canceller_cancel(canceller);
    hydra_canceller_destroy(canceller);
    wait_until(probe.cancelled_count == 3);
    start_parking(channel, &(hydra_call_options){.parent = probe.parked[0]}, &endings[3]);
    for (size_t i = 0; i < COUNT(endings); i++) {
        wait_until(endings[i].count == 1);
        assert_status(endings[i].status, HYDRA_CANCELLED, i ? "the call that it was made for" : "");
    }
    assert_int_equal(probe.parked_count, 3);
}

static void a_child_outlives_a_parent_that_finishes(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    ending first = {0};
    ending second = {0};
    start_parking(channel, NULL, &first);
    hydra_call *parent = take_parked(0);
    start_parking(channel, &(hydra_call_options){.parent = parent}, &second);
    hydra_call *child = take_parked(1);
    Probe__Blob reply = PROBE__BLOB__INIT;
    hydra_stub_reply(parent, &reply.base);
    wait_until(first.count == 1 && probe.done_count == 1);
    hydra_stub_reply(child, &reply.base);
    wait_until(second.count == 1);
    assert_status(second.status, HYDRA_OK, "");
}

static void a_clients_call_cannot_be_a_parent(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    probe_probe_chat_stream *stream = probe_probe_chat(channel, NULL, NULL);
    hydra_status status;
    assert_null(probe_probe_chat(channel, &(hydra_call_options){.parent = stream->base}, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "`parent` must be a handler's call");
    hydra_call_destroy(stream->base);
}

static void a_child_may_start_with_a_canceller_that_has_fired(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    static ending parent;
    start_parking(channel, NULL, &parent);
    wait_until(probe.parked_count == 1);
    hydra_call_options options = {.parent = probe.parked[0], .canceller = hydra_canceller_create()};
    hydra_canceller_cancel(options.canceller);
    for (int i = 0; i < 5000; i++) {
        hydra_status status;
        assert_null(probe_probe_echo(channel, &(Probe__Blob)PROBE__BLOB__INIT, &options, &status));
        assert_status(status, HYDRA_CANCELLED, "");
    }
    hydra_canceller_destroy(options.canceller);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(a_child_may_start_with_a_canceller_that_has_fired),
        rig_test(a_child_has_the_earlier_deadline),
        rig_test(a_cancel_reaches_every_descendant_and_later_children),
        rig_test(a_child_outlives_a_parent_that_finishes),
        rig_test(a_clients_call_cannot_be_a_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
