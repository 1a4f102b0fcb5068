/* CSV that a spreadsheet can open safely. */
#include "manager/accounting/csv.h"

#include "tests/cluster/support.h"

#define ROW_SIZE 128

static void no_text_begins_a_formula(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "\"\""},           {"a=1, \"b\"", "\"a=1, \"\"b\"\"\""},
        {"=1+1", "\"'=1+1\""},  {"+1", "\"'+1\""},
        {"-1", "\"'-1\""},      {"@A1", "\"'@A1\""},
        {"＝1", "\"'＝1\""},    {"  =1", "\"'  =1\""},
        {"\t=1", "\"'\t'=1\""}, {"a;=1\n-2", "\"a;'=1\n'-2\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char row[ROW_SIZE];
        csv csv = {.stream = must(fmemopen(row, sizeof row, "w"))};
        csv_text(&csv, cases[i][0]);
        fclose(csv.stream);
        assert_string_equal(row, cases[i][1]);
    }
}

static void numbers_and_times_stay_bare(void **state) {
    (void)state;
    char row[ROW_SIZE];
    csv csv = {.stream = must(fmemopen(row, sizeof row, "w"))};
    csv_units(&csv, -1500000);
    csv_seconds(&csv, 1005);
    csv_time(&csv, 0);
    csv_time(&csv, 86400000);
    csv_end_row(&csv);
    csv_integer(&csv, 7);
    fclose(csv.stream);
    assert_string_equal(row, "-1.5,1.005,,1970-01-02T00:00:00Z\r\n7");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_text_begins_a_formula),
        cmocka_unit_test(numbers_and_times_stay_bare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
