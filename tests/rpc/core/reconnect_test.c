/* Backoff, and calls that wait for a server. */
#include "rpc/core/backoff.h"
#include "tests/rpc/core/fleet.h"

static void pauses_double_up_to_a_limit_and_vary(void **state) {
    (void)state;
    bool has_varied = false;
    for (int i = 0; i < 100; i++) {
        assert_in_range(hy_backoff_us(300, 9000, 0), 200, 300);
        assert_in_range(hy_backoff_us(300, 9000, 3), 1600, 2400);
        int64_t longest_us = hy_backoff_us(300, 9000, UINT32_MAX);
        assert_in_range(longest_us, 6000, 9000);
        has_varied |= longest_us != hy_backoff_us(300, 9000, UINT32_MAX);
    }
    assert_true(has_varied);
}

static void a_call_that_waits_outlasts_failed_dials(void **state) {
    (void)state;
    open_fleet_channel((hydra_channel_options){0});
    hydra_call *patient =
        begin_call(&probe_probe_echo_method, 1, (hydra_call_options){.wait_for_ready = true});
    wait_until(failed_dial_count >= 2);
    hydra_status status = echo(channel, 1);
    assert_status(status, HYDRA_UNAVAILABLE, "cannot connect");
    start_replica(&fleet[2], NULL);
    assert_int_equal(end_call(patient).code, HYDRA_OK);
}

static void a_plain_call_during_backoff_gets_a_dial_of_its_own(void **state) {
    (void)state;
    open_fleet_channel((hydra_channel_options){0});
    for (int i = 1; i <= 10; i++) {
        assert_int_equal(echo(channel, 1).code, HYDRA_UNAVAILABLE);
        assert_int_equal(failed_dial_count, i);
    }
    start_replica(&fleet[0], NULL);
    assert_echoes(channel);
}

/* With the usual pauses, so many dials would take minutes. */
static void a_recheck_cuts_the_backoff_short(void **state) {
    (void)state;
    open_fleet_channel((hydra_channel_options){.wait_for_ready = true});
    hydra_call *patient = begin_call(&probe_probe_echo_method, 1, (hydra_call_options){0});
    wait_until(failed_dial_count >= 30 || !hydra_channel_recheck(channel, 1000));
    assert_true(failed_dial_count >= 30);
    start_replica(&fleet[0], NULL);
    assert_int_equal(end_call(patient).code, HYDRA_OK);
}

static void waiting_can_be_the_default_and_a_deadline_says_what_failed(void **state) {
    (void)state;
    open_fleet_channel((hydra_channel_options){.wait_for_ready = true});
    hydra_status status =
        end_call(begin_call(&probe_probe_echo_method, 1, (hydra_call_options){.fail_fast = true}));
    assert_status(status, HYDRA_UNAVAILABLE, "No such file");
    status =
        end_call(begin_call(&probe_probe_echo_method, 1, (hydra_call_options){.timeout_ms = 200}));
    assert_status(status, HYDRA_DEADLINE_EXCEEDED, "before a server was reached: cannot connect");
}

static void a_waiting_call_ends_with_a_cancel_or_its_channel(void **state) {
    (void)state;
    open_fleet_channel((hydra_channel_options){.wait_for_ready = true});
    hydra_call *cancelled = begin_call(&probe_probe_echo_method, 1, (hydra_call_options){0});
    hydra_call *orphaned = begin_call(&probe_probe_echo_method, 1, (hydra_call_options){0});
    wait_until(failed_dial_count >= 1);
    hydra_call_cancel(cancelled);
    assert_int_equal(end_call(cancelled).code, HYDRA_CANCELLED);
    stop_rig(NULL);
    hydra_status status = end_call(orphaned);
    assert_status(status, HYDRA_CANCELLED, "channel was destroyed");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_double_up_to_a_limit_and_vary),
        fleet_test(a_call_that_waits_outlasts_failed_dials),
        fleet_test(a_plain_call_during_backoff_gets_a_dial_of_its_own),
        fleet_test(a_recheck_cuts_the_backoff_short),
        fleet_test(waiting_can_be_the_default_and_a_deadline_says_what_failed),
        fleet_test(a_waiting_call_ends_with_a_cancel_or_its_channel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
