/* The syntax of gdb's machine interface, and whose code a path holds. */
#include "node/ranks/debugger/mi.h"

#include <stdio.h>

#include "node/ranks/debugger/program.h"
#include "tests/cluster/support.h"

static mi_record *parse(const char *line) {
    return mi_parse(line, strlen(line));
}

static bool is_accepted(const char *line) {
    mi_record *record = parse(line);
    bool is_record = record != NULL;
    mi_record_free(record);
    return is_record;
}

/* `start`, then each of the two parts so many times, then `end`. */
static bool is_repetition_accepted(const char *start, const char *first, const char *second,
                                   size_t count, const char *end) {
    char *line = allocate(strlen(start) + count * (strlen(first) + strlen(second)) + 10, 1);
    char *at = stpcpy(line, start);
    for (size_t i = 0; i < 2 * count; i++) {
        at = stpcpy(at, i < count ? first : second);
    }
    stpcpy(at, end);
    bool result = is_accepted(line);
    free(line);
    return result;
}

static void a_result_has_tuples_and_lists(void **state) {
    (void)state;
    mi_record *record = parse("12^done,stack=[frame={addr=\"0xff\",line=\"7\"},frame={}],"
                              "names=[\"a\",\"\"],none=[],huge=\"99999999999\"");
    assert_int_equal(record->kind, MI_RESULT);
    assert_string_equal(record->body.name, "done");
    const mi_value *frame = mi_items(&record->body, "stack");
    assert_int_equal(mi_address(frame, "addr"), 255);
    assert_int_equal(mi_number(frame, "line"), 7);
    assert_string_equal(mi_text(frame->next, "line"), "");
    assert_null(frame->next->next);
    assert_string_equal(mi_items(&record->body, "names")->text, "a");
    assert_null(mi_items(&record->body, "none"));
    assert_string_equal(mi_text(&record->body, "stack"), "");
    assert_int_equal(mi_number(&record->body, "huge"), 0);
    assert_null(mi_items(NULL, "stack"));
    mi_record_free(record);
}

static void escapes_are_undone(void **state) {
    (void)state;
    mi_record *record = parse("~\"a\\n\\t\\e\\\"\\\\\\303\\2511\\0b\"");
    assert_int_equal(record->kind, MI_CONSOLE);
    assert_string_equal(record->body.text, "a\n\t\033\"\\\303\2511?b");
    mi_record_free(record);
}

static void malformed_lines_are_refused(void **state) {
    (void)state;
    const char *const lines[] = {
        "",         "(gdb) ",     "12",      "^",          "^done,",        "^done,a",
        "^done,a=", "^done,a=\"", "~\"a\\",  "~\"a\\\"",   "^done,a={",     "^done,a=[}",
        "~a",       "~\"a\"b",    "^done a", "*stopped,,", "=a,b=[\"c\",]",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        if (is_accepted(lines[i])) {
            fail_msg("%s was accepted", lines[i]);
        }
    }
    assert_true(mi_is_result("12^done,a=\"", 11));
    assert_false(mi_is_result("~\"^done\"", 8));
}

static void depth_count_and_size_are_limited(void **state) {
    (void)state;
    assert_true(is_repetition_accepted("^done,a=", "[", "]", MI_MAX_DEPTH, ""));
    assert_false(is_repetition_accepted("^done,a=", "[", "]", MI_MAX_DEPTH + 1, ""));
    assert_true(is_repetition_accepted("^done", ",[]", "", MI_MAX_VALUES, ""));
    assert_false(is_repetition_accepted("^done", ",[]", "", MI_MAX_VALUES + 1, ""));
    assert_true(is_repetition_accepted("~\"", "a", "", MI_MAX_LINE_BYTES - 3, "\""));
    assert_false(is_repetition_accepted("~\"", "a", "", MI_MAX_LINE_BYTES - 2, "\""));
}

static void quoting_leaves_no_newline_quote_or_backslash_of_the_texts(void **state) {
    (void)state;
    char *quoted = mi_quote("-a \"b\"\n\\1\xff");
    assert_string_equal(quoted, "\"-a \\042b\\042\\012\\1341\\377\"");
    free(quoted);
}

static const char *library_of_frame(program *program, const char *line, char library[100]) {
    mi_record *record = parse(line);
    Hydra__V1__Frame *frame = program_describe_frame(program, &record->body);
    snprintf(library, 100, "%s", frame->library);
    hydra__v1__frame__free_unpacked(frame, NULL);
    mi_record_free(record);
    return library;
}

static void a_library_with_line_information_may_still_not_be_the_users(void **state) {
    (void)state;
    const char *const notices[] = {
        "=library-loaded,target-name=\"/opt/lib/libmpi.so.12\",ranges=[{from=\"10\",to=\"20\"}]",
        "=library-loaded,target-name=\"/proc/7/fd/9\",ranges=[{from=\"20\",to=\"30\"}]",
        "=library-loaded,target-name=\"/work/libmine.so\",ranges=[{from=\"30\",to=\"40\"}]",
        "=library-loaded,target-name=\"/usr/lib/libz.so\",ranges=[{from=\"40\",to=\"50\"}]",
        "=library-unloaded,target-name=\"/usr/lib/libz.so\"",
    };
    program program = {0};
    for (size_t i = 0; i < COUNT_OF(notices); i++) {
        mi_record *record = parse(notices[i]);
        program_note(&program, &record->body);
        mi_record_free(record);
    }
    const char *const cases[][2] = {
        {"^f,addr=\"10\",fullname=\"/a.c\",line=\"1\"", "/opt/lib/libmpi.so.12"},
        {"^f,addr=\"20\",fullname=\"/a.c\",line=\"1\"", "libhydra"},
        {"^f,addr=\"30\",fullname=\"/a.c\",line=\"1\"", ""},
        {"^f,addr=\"30\",fullname=\"/usr/include/a.h\",line=\"1\"", "/work/libmine.so"},
        {"^f,addr=\"30\"", "/work/libmine.so"},
        {"^f,addr=\"40\",fullname=\"/a.c\",line=\"1\"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char library[100];
        assert_string_equal(library_of_frame(&program, cases[i][0], library), cases[i][1]);
    }
    program_forget_libraries(&program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_has_tuples_and_lists),
        cmocka_unit_test(escapes_are_undone),
        cmocka_unit_test(malformed_lines_are_refused),
        cmocka_unit_test(depth_count_and_size_are_limited),
        cmocka_unit_test(quoting_leaves_no_newline_quote_or_backslash_of_the_texts),
        cmocka_unit_test(a_library_with_line_information_may_still_not_be_the_users),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
