/* The small parts that the three programs share. */
#include "cluster/program/clock.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "tests/cluster/support.h"

static void escaping_keeps_printable_utf8_only(void **state) {
    (void)state;
    char text[64];
    assert_string_equal(escape_text("caf\xc3\xa9 \xf0\x9f\x90\x8d", text, sizeof text),
                        "caf\xc3\xa9 \xf0\x9f\x90\x8d");
    assert_string_equal(escape_text("\x1b[2J\n\xc2\x9b", text, sizeof text),
                        "\\x1b[2J\\x0a\\xc2\\x9b");
    assert_string_equal(escape_text("\xff\xed\xa0\x80\xe2\x82", text, sizeof text),
                        "\\xff\\xed\\xa0\\x80\\xe2\\x82");
    assert_string_equal(escape_text("abc\xe2\x82\xac and more", text, 8), "abc...");
}

static void backoff_grows_to_a_ceiling(void **state) {
    (void)state;
    int failures = 0;
    assert_in_range(backoff_ms(&failures), 50, 100);
    for (int i = 0; i < 1000; i++) {
        assert_in_range(backoff_ms(&failures), i < 5 ? 100 : 2500, 5000);
    }
}

static void a_process_that_linux_cannot_run_is_refused(void **state) {
    (void)state;
    ProtobufCBinaryData word = text_as_bytes("\xff");
    ProtobufCBinaryData variable = text_as_bytes("A=");
    Hydra__V1__Process process = HYDRA__V1__PROCESS__INIT;
    assert_false(process_check(NULL, NULL));
    assert_false(process_check(&process, NULL));
    process.arguments = &word;
    process.n_arguments = 1;
    process.environment = &variable;
    process.n_environment = 1;
    assert_true(process_check(&process, NULL));

    variable = text_as_bytes("=A");
    assert_false(process_check(&process, NULL));
    process.n_environment = 0;
    process.directory = text_as_bytes("relative");
    assert_false(process_check(&process, NULL));
    process.directory = text_as_bytes("/");
    word.len++;
    assert_false(process_check(&process, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escaping_keeps_printable_utf8_only),
        cmocka_unit_test(backoff_grows_to_a_ceiling),
        cmocka_unit_test(a_process_that_linux_cannot_run_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
