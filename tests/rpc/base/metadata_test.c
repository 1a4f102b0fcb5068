#include "rpc/base/metadata.h"

#include "tests/rpc/check.h"

static void keeps_order_repeats_and_binary_values(void **state) {
    (void)state;
    hydra_metadata *list = hydra_metadata_create();
    assert_int_equal(hydra_metadata_add(list, "Colour", "red"), HYDRA_OK);
    assert_int_equal(hydra_metadata_add_bytes(list, "raw-bin", "a\0\xff", 3), HYDRA_OK);
    assert_int_equal(hydra_metadata_add(list, "colour", ""), HYDRA_OK);

    size_t size_bytes;
    assert_string_equal(hydra_metadata_get(list, "COLOUR", NULL), "red");
    assert_memory_equal(hydra_metadata_get(list, "raw-bin", &size_bytes), "a\0\xff", 4);
    assert_int_equal(size_bytes, 3);
    assert_null(hydra_metadata_get(list, "absent", NULL));
    assert_null(hydra_metadata_get(NULL, "colour", NULL));

    const char *keys[] = {"colour", "raw-bin", "colour"};
    hydra_metadata_entry entry = {0};
    for (size_t i = 0; i < COUNT(keys); i++) {
        require(hydra_metadata_next(list, &entry));
        assert_string_equal(entry.key, keys[i]);
    }
    assert_false(hydra_metadata_next(list, &entry));
    hydra_metadata_destroy(list);
}

static void refuses_what_a_header_could_not_carry(void **state) {
    (void)state;
    hydra_metadata *list = hydra_metadata_create();
    char long_key[257] = {0};
    memset(long_key, 'k', 256);
    const char *pairs[][2] = {{"", "x"},     {"a b", "x"},    {":path", "x"}, {"a", "x\r\ny"},
                              {"a", "café"}, {long_key, "x"}, {NULL, "x"},    {"a", NULL}};
    for (size_t i = 0; i < COUNT(pairs); i++) {
        assert_int_equal(hydra_metadata_add(list, pairs[i][0], pairs[i][1]),
                         HYDRA_INVALID_ARGUMENT);
    }
    assert_false(hydra_metadata_next(list, &(hydra_metadata_entry){0}));
    hydra_metadata_destroy(list);
}

static void a_value_may_come_from_the_same_list(void **state) {
    (void)state;
    hydra_metadata *list = hydra_metadata_create();
    const char *value = "a value that is copied again and again";
    hydra_metadata_add(list, "first", value);
    for (int i = 0; i < 100; i++) {
        hydra_metadata_add(list, "copy", hydra_metadata_get(list, "first", NULL));
    }
    size_t count = 0;
    for (hydra_metadata_entry entry = {0}; hydra_metadata_next(list, &entry); count++) {
        assert_string_equal(entry.value, value);
    }
    assert_int_equal(count, 101);
    hydra_metadata_destroy(list);
}

static void a_truncated_list_is_not_valid(void **state) {
    (void)state;
    const uint8_t encoded[] = "key\0\0\0\0\2hi";
    assert_true(hy_metadata_is_valid((slice){encoded, sizeof encoded}));
    for (size_t size = 1; size < sizeof encoded; size++) {
        assert_false(hy_metadata_is_valid((slice){encoded, size}));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_order_repeats_and_binary_values),
        cmocka_unit_test(refuses_what_a_header_could_not_carry),
        cmocka_unit_test(a_value_may_come_from_the_same_list),
        cmocka_unit_test(a_truncated_list_is_not_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
