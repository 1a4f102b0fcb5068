/* Percentiles of known durations. */
#include "hydractl/calling/latencies.h"
#include "tests/rpc/check.h"

static void percentiles_are_within_one_percent_at_any_scale(void **state) {
    (void)state;
    static latencies sample;
    for (int64_t unit_ns = 1; unit_ns < INT64_MAX / 10000; unit_ns *= 7) {
        memset(&sample, 0, sizeof sample);
        for (int64_t i = 1000; i > 0; i--) {
            latencies_add(&sample, i * unit_ns);
        }
        assert_int_equal(sample.least_ns, unit_ns);
        assert_int_equal(sample.most_ns, 1000 * unit_ns);
        for (int percent = 1; percent <= 100; percent++) {
            int64_t exact_ns = unit_ns * percent * 10;
            assert_in_range(latencies_percentile_ns(&sample, percent), exact_ns - exact_ns / 100,
                            exact_ns);
        }
    }
}

static void none_or_one_are_exact(void **state) {
    (void)state;
    static latencies sample;
    assert_int_equal(latencies_percentile_ns(&sample, 50), 0);
    latencies_add(&sample, INT64_MAX);
    assert_int_equal(latencies_percentile_ns(&sample, 50), INT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_within_one_percent_at_any_scale),
        cmocka_unit_test(none_or_one_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
