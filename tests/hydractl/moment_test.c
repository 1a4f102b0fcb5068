/* Times as people write them, in a zone with summer time. */
#include "hydractl/moment.h"

#include "tests/cluster/support.h"

#define HOUR_MS 3600000LL

/* 2027-01-31 08:00 UTC, which is 09:00 in the zone. */
#define NOW_MS 1801382400000LL

static void each_form_gives_its_moment(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int64_t from_now_ms;
    } cases[] = {
        {"now", 0},
        {"+2h", 2 * HOUR_MS},
        {"-1d", -24 * HOUR_MS},
        {"2027-01-31T08:00Z", 0},
        {"2027-01-31T08:00:01.25Z", 1250},
        {"20270131T080000Z", 0},
        {"2027-01-31T14:30+05:30", HOUR_MS},
        {"2027-01-31T03:00-0500", 0},
        {"2027-01-31T10:00+02", 0},
        {"2027-01-31 09:00", 0},
        {"2027-01-31", -9 * HOUR_MS},
        {"2027-07-31 10:00", 181LL * 24 * HOUR_MS},
        {"10:00", HOUR_MS},
        {"8:00", 23 * HOUR_MS},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time_ms;
        hydra_status status;
        if (!moment_parse(cases[i].text, NOW_MS, &time_ms, &status)) {
            fail_msg("%s", status.message);
        }
        assert_int_equal(time_ms - NOW_MS, cases[i].from_now_ms);
    }
}

static void what_is_no_single_moment_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "not a time"},
        {"2h", "not a time"},
        {"1430", "not a time"},
        {"31/01/2027", "not a time"},
        {"2027-01-31T08:00+25:00", "not a time"},
        {"2027-01-31T08:00Zulu", "not a time"},
        {"2027-02-29", "no such time"},
        {"25:00", "no such time"},
        {"2027-03-28 02:30", "never"},
        {"2027-10-31 02:30", "twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time_ms;
        hydra_status status;
        assert_false(moment_parse(cases[i][0], NOW_MS, &time_ms, &status));
        assert_contains(status.message, cases[i][1]);
    }
}

int main(void) {
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_gives_its_moment),
        cmocka_unit_test(what_is_no_single_moment_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
