/* Choosing among several servers. */
#include "tests/rpc/core/fleet.h"

static void start_all(hydra_balancing balancing) {
    for (int i = 0; i < FLEET_SIZE; i++) {
        start_replica(&fleet[i], NULL);
    }
    open_fleet_channel((hydra_channel_options){.balancing = balancing});
    assert_echoes(channel);
    wait_until(connected_count == (balancing == HYDRA_FIRST_TO_ANSWER ? 1 : FLEET_SIZE));
}

static void make_calls(int count) {
    for (int i = 0; i < FLEET_SIZE; i++) {
        fleet[i].call_count = 0;
    }
    for (int i = 0; i < count; i++) {
        assert_echoes(channel);
    }
}

static void by_default_one_server_gets_every_call(void **state) {
    (void)state;
    start_all(HYDRA_FIRST_TO_ANSWER);
    make_calls(30);
    assert_true(fleet[0].call_count == 30 || fleet[1].call_count == 30 ||
                fleet[2].call_count == 30);
}

static void round_robin_follows_a_server_that_goes_and_returns(void **state) {
    (void)state;
    start_all(HYDRA_ROUND_ROBIN);
    stop_replica(&fleet[1]);
    wait_until(failed_dial_count > 0);
    make_calls(30);
    assert_int_equal(fleet[0].call_count, 15);
    assert_int_equal(fleet[2].call_count, 15);
    start_replica(&fleet[1], NULL);
    wait_until(connected_count == FLEET_SIZE + 1);
    make_calls(30);
    for (int i = 0; i < FLEET_SIZE; i++) {
        assert_int_equal(fleet[i].call_count, 10);
    }
}

static void least_loaded_passes_over_a_busy_server(void **state) {
    (void)state;
    start_all(HYDRA_LEAST_LOADED);
    make_calls(0);
    hydra_call *parked = begin_call(&probe_probe_park_method, 1, (hydra_call_options){0});
    wait_until(fleet[0].probe.parked_count + fleet[1].probe.parked_count +
                   fleet[2].probe.parked_count ==
               1);
    make_calls(30);
    for (int i = 0; i < FLEET_SIZE; i++) {
        assert_int_equal(fleet[i].call_count, fleet[i].probe.parked_count ? 0 : 15);
    }
    hydra_call_destroy(parked);
    make_calls(30);
    assert_true(fleet[0].call_count > 0 && fleet[1].call_count > 0 && fleet[2].call_count > 0);
}

static void with_every_server_down_calls_fail_until_one_returns(void **state) {
    (void)state;
    start_all(HYDRA_ROUND_ROBIN);
    for (int i = 0; i < FLEET_SIZE; i++) {
        stop_replica(&fleet[i]);
    }
    hydra_status status;
    wait_until(strstr((status = echo(channel, 1)).message, "cannot connect"));
    assert_status(status, HYDRA_UNAVAILABLE, fleet[2].address);
    start_replica(&fleet[2], NULL);
    assert_echoes(channel);
}

static void an_unknown_policy_is_refused(void **state) {
    (void)state;
    hydra_status status;
    assert_null(hydra_channel_open(":1", &(hydra_channel_options){.balancing = 3}, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "balancing is 3");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fleet_test(by_default_one_server_gets_every_call),
        fleet_test(round_robin_follows_a_server_that_goes_and_returns),
        fleet_test(least_loaded_passes_over_a_busy_server),
        fleet_test(with_every_server_down_calls_fail_until_one_returns),
        cmocka_unit_test(an_unknown_policy_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
