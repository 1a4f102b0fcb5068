/* A node's history. */
#include "manager/history.h"

#include <math.h>

#include "tests/cluster/support.h"

#define MINUTE_MS (60LL * 1000)
#define DAY_MINUTES (24LL * 60)

static void add(history *history, int64_t minute, double watts) {
    gauges gauges;
    for (size_t i = 0; i < GAUGE_COUNT; i++) {
        gauges.values[i] = i == GAUGE_POWER ? watts : NAN;
    }
    history_add(history, minute * MINUTE_MS, &gauges);
}

static void means_leave_out_what_was_not_measured(void **state) {
    (void)state;
    history history = {0};
    add(&history, 1, NAN);
    add(&history, 2, 10);
    add(&history, 3, NAN);
    add(&history, 9, 40);
    add(&history, 15, NAN);
    add(&history, 20, 7);

    /* Minutes 0 to 9 have (10 + 40) / 2 = 25, and 10 to 19 have nothing. */
    Hydra__V1__History *day = history_describe(&history, true, 21 * MINUTE_MS);
    assert_int_equal(day->n_series, 1);
    const Hydra__V1__Series *power = day->series[0];
    assert_string_equal(power->name, "power_watts");
    assert_int_equal(power->n_values, 2);
    assert_true(power->times_ms[0] == 0 && power->values[0] == 25);
    assert_true(power->times_ms[1] == 20 * MINUTE_MS && power->values[1] == 7);
    hydra_message_free(day);

    day = history_describe(&history, true, 2 * DAY_MINUTES * MINUTE_MS);
    assert_int_equal(day->n_series, 0);
    hydra_message_free(day);
    history_free(&history);
}

static void only_the_newest_are_kept(void **state) {
    (void)state;
    history history = {0};
    int64_t end = 3 * DAY_MINUTES;
    for (int64_t minute = 0; minute < end; minute++) {
        add(&history, minute, (double)minute);
    }
    assert_int_equal(history.means.count, HISTORY_PERIODS);

    Hydra__V1__History *recent = history_describe(&history, false, (end - 1) * MINUTE_MS);
    assert_int_equal(recent->series[0]->n_values, HISTORY_REPORTS);
    for (int64_t i = 0; i < HISTORY_REPORTS; i++) {
        assert_true(recent->series[0]->values[i] == end - HISTORY_REPORTS + i);
    }
    Hydra__V1__History *day = history_describe(&history, true, (end - 1) * MINUTE_MS);
    assert_int_equal(day->series[0]->n_values, HISTORY_PERIODS);
    assert_true(day->series[0]->values[0] == 2 * DAY_MINUTES + 4.5);
    hydra_message_free(recent);
    hydra_message_free(day);
    history_free(&history);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(means_leave_out_what_was_not_measured),
        cmocka_unit_test(only_the_newest_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
