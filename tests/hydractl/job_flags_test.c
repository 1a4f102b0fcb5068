/* The parts of map and submit that need no cluster: times, arrays, rows and the estimate. */
#include <stdio.h>
#include <string.h>

#include "hydractl/duration.h"
#include "hydractl/jobs/index_ranges.h"
#include "hydractl/jobs/progress.h"
#include "hydractl/jobs/table_row.h"
#include "tests/cluster/support.h"

static void times_take_units_and_are_shown_as_they_are_read(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"90", "1m30s"}, {"0.25", "250ms"},  {"1.5h", "1h30m"},        {"2w", "14d"},
        {"5min", "5m"},  {"1d1ms", "1d1ms"}, {"26:03:04", "1d2h3m4s"},
    };
    int64_t ms;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(duration_parse(cases[i][0], &ms));
        assert_string_equal(duration_exactly(ms).text, cases[i][1]);
    }
    assert_string_equal(duration_roughly(ms).text, "1d2h");
    static const char *const refused[] = {"",    "0",   "-1",   "1:30",  "1h30",    "h",
                                          "1 h", "1e3", "0x10", "1.2.3", "999999d", "1:2:3:4"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_false(duration_parse(refused[i], &ms));
    }
}

static void an_arrays_ranges_are_sorted_and_end_on_an_index(void **state) {
    (void)state;
    Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
    assert_true(index_ranges_parse("95, 010-99:40,7%4", &spec, NULL));
    static const int64_t expected[][3] = {{7, 7, 1}, {10, 90, 40}, {95, 95, 1}};
    assert_int_equal(spec.n_array, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const Hydra__V1__IndexRange *range = spec.array[i];
        assert_memory_equal(((int64_t[]){range->first, range->last, range->step}), expected[i],
                            sizeof expected[i]);
    }
    assert_int_equal(spec.max_running, 4);
    index_ranges_free(&spec);
}

static void a_wrong_array_is_refused(void **state) {
    (void)state;
    static const char *const refused[] = {"",    "5-1",        "1-",   "-3",    "1,", "1-5:0",
                                          "1%0", "0-10000000", "1..5", "1-5,5", "a",  "1-3x"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
        assert_false(index_ranges_parse(refused[i], &spec, NULL));
        index_ranges_free(&spec);
    }
}

static void a_row_is_split_at_separators_outside_quotes(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {",", "a, b ,,", "<a><b><><>"},
        {",", "\"a,\nb\", \" \"\"c\"\" \" ,\"\"", "<a,\nb>< \"c\" ><>"},
        {"\t", "5\" disk\t\t{\"a\": 1}", "<5\" disk><><{\"a\": 1}>"},
        {"::", "a:b::c", "<a:b><c>"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        row_syntax syntax = {cases[i][0], '\n'};
        char *two_rows = format_text("%s\nnext", cases[i][1]);
        assert_int_equal(table_row_measure(syntax, text_as_bytes(two_rows)), strlen(cases[i][1]));
        free(two_rows);
        word_list fields = {0};
        assert_true(table_row_split(syntax, cases[i][1], &fields, NULL));
        char shown[64] = "";
        for (size_t j = 0, used = 0; j < fields.count; j++) {
            used += (size_t)snprintf(shown + used, sizeof shown - used, "<%s>",
                                     (char *)fields.words[j].data);
        }
        assert_string_equal(shown, cases[i][2]);
        word_list_free(&fields);
    }
}

static void a_row_with_broken_quotes_is_refused(void **state) {
    (void)state;
    static const char *const refused[] = {"a,\"b", "\"", "\"a\"b,c", "\"a\"\"", "a\rb"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        word_list fields = {0};
        assert_false(table_row_split((row_syntax){",", '\n'}, refused[i], &fields, NULL));
        word_list_free(&fields);
    }
}

static void the_estimate_uses_task_times_until_it_has_seen_a_rate(void **state) {
    (void)state;
    Hydra__V1__Job job = HYDRA__V1__JOB__INIT;
    job.sealed = true;
    job.task_count = 100;
    job.running_count = 2;
    pace pace = {0};
    assert_int_equal(progress_estimate(&pace, &job, 5000), -1);
    job.finished_count = 2;
    job.total_wall_ms = 2000;
    assert_int_equal(progress_estimate(&pace, &job, 7000), 49000);
    job.finished_count = 20;
    assert_int_equal(progress_estimate(&pace, &job, 25000), 80000);

    char bar[CONSOLE_BAR_SIZE];
    progress_format(&job, 80000, (bar_style){80, false}, bar);
    assert_string_equal(bar, "[####                    ] 20/100, 2 running, about 1m20s left");
    progress_format(&job, 80000, (bar_style){7, true}, bar);
    assert_string_equal(bar, "20/100");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_take_units_and_are_shown_as_they_are_read),
        cmocka_unit_test(an_arrays_ranges_are_sorted_and_end_on_an_index),
        cmocka_unit_test(a_wrong_array_is_refused),
        cmocka_unit_test(a_row_is_split_at_separators_outside_quotes),
        cmocka_unit_test(a_row_with_broken_quotes_is_refused),
        cmocka_unit_test(the_estimate_uses_task_times_until_it_has_seen_a_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
