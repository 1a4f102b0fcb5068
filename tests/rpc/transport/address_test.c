#include "rpc/transport/address.h"

#include "tests/rpc/check.h"

static void addresses_print_as_they_were_written(void **state) {
    (void)state;
    const char *texts[] = {"127.0.0.1:1", "[::1]:65535", "[fe80::1%lo]:80", "unix:/tmp/a b"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        address parsed;
        resolution found;
        char printed[ADDRESS_TEXT_SIZE];
        require(hy_address_parse(texts[i], strlen(texts[i]), &parsed, NULL));
        require(hy_address_resolve_now(&parsed, &found));
        hy_socket_address_format(&found.addresses[0], printed);
        assert_string_equal(printed, texts[i]);
    }
}

static void a_list_keeps_its_order(void **state) {
    (void)state;
    size_t count;
    address *list = hy_address_parse_list("mdns:a b, lab3:7,:9", &count, NULL);
    require(list && count == 3);
    assert_int_equal(list[0].kind, ADDRESS_MDNS);
    assert_string_equal(list[0].name, "a b");
    assert_string_equal(list[1].name, "lab3");
    assert_int_equal(list[2].port, 9);
    free(list);
}

static void a_bad_address_says_how_to_write_it(void **state) {
    (void)state;
    char long_path[200] = "unix:";
    memset(long_path + 5, 'p', 108);
    const char *cases[][2] = {
        {"", "no port"},
        {"lab3", "no port"},
        {"[::1]", "no port"},
        {"::1:7000", "brackets"},
        {"lab3:", "number"},
        {"lab3:65536", "number"},
        {"lab3:-1", "number"},
        {"lab3:http", "number"},
        {"http://lab3:80", "URL"},
        {"unix:", "1 to 107"},
        {long_path, "1 to 107"},
        {"a:1,", "no port"},
        {",,,,,,,,,,,,,,,,", "the most is 16"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        hydra_status status;
        size_t count;
        assert_null(hy_address_parse_list(cases[i][0], &count, &status));
        assert_status(status, HYDRA_INVALID_ARGUMENT, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_print_as_they_were_written),
        cmocka_unit_test(a_list_keeps_its_order),
        cmocka_unit_test(a_bad_address_says_how_to_write_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
