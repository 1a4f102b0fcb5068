#include "rpc/base/options.h"
#include "rpc/base/status.h"
#include "tests/rpc/check.h"

static void a_long_message_is_cut_between_characters(void **state) {
    (void)state;
    hydra_status status;
    hydra_status_set(&status, HYDRA_UNKNOWN, "%*s€", HYDRA_STATUS_MESSAGE_SIZE - 3, "");
    assert_int_equal(strlen(status.message), HYDRA_STATUS_MESSAGE_SIZE - 3);
    hydra_status_set(&status, HYDRA_UNKNOWN, "%*s€", HYDRA_STATUS_MESSAGE_SIZE - 4, "");
    assert_int_equal(strlen(status.message), HYDRA_STATUS_MESSAGE_SIZE - 1);
}

static void context_can_be_added_to_a_message(void **state) {
    (void)state;
    hydra_status status = {HYDRA_NOT_FOUND, "no such file"};
    assert_false(hydra_status_set(&status, status.code, "node3: %s", status.message));
    assert_string_equal(status.message, "node3: no such file");
    assert_string_equal(hydra_code_name(status.code), "NOT_FOUND");
    assert_string_equal(hydra_code_name((hydra_code)99), "UNKNOWN");
}

static void a_peers_text_stays_text(void **state) {
    (void)state;
    const uint8_t text[] = "\033[2J\xc2\x9b \xff é\t\r\n";
    hydra_status status;
    hy_status_set_untrusted(&status, HYDRA_UNKNOWN, (slice){text, sizeof text - 1});
    assert_string_equal(status.message, "?[2J?? ? é\t\r\n");
}

static void options_of_another_version_are_read(void **state) {
    (void)state;
    int ours[2] = {9, 9};
    hydra_status status;
    assert_true(hy_options_read(ours, sizeof ours, (int[]){1}, sizeof(int), &status));
    assert_memory_equal(ours, ((int[]){1, 0}), sizeof ours);
    assert_true(hy_options_read(ours, sizeof ours, (int[]){1, 2, 0}, 3 * sizeof(int), &status));
    assert_false(hy_options_read(ours, sizeof ours, (int[]){1, 2, 3}, 3 * sizeof(int), &status));
    assert_status(status, HYDRA_UNIMPLEMENTED, "newer library");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_message_is_cut_between_characters),
        cmocka_unit_test(context_can_be_added_to_a_message),
        cmocka_unit_test(a_peers_text_stays_text),
        cmocka_unit_test(options_of_another_version_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
