/* gRPC's header fields, against the grammar in its PROTOCOL-HTTP2.md. */
#include "rpc/transport/grpc_headers.h"

#include <stdio.h>

#include "tests/rpc/transport/side.h"

static grpc_head head;
static grpc_fields fields;

static void read_field(const char *name, const char *value) {
    hy_grpc_head_reset(&head);
    hy_grpc_head_add(&head, hy_slice_of_text(name), hy_slice_of_text(value), 1000);
}

static void assert_written(const char *expected) {
    char text[256] = "";
    size_t count;
    const nghttp2_nv *block = hy_grpc_fields_finish(&fields, &count);
    for (size_t i = 0; i < count; i++) {
        snprintf(text + strlen(text), sizeof text - strlen(text), "%.*s=%.*s;",
                 (int)block[i].namelen, block[i].name, (int)block[i].valuelen, block[i].value);
    }
    assert_string_equal(text, expected);
}

static int free_both(void **state) {
    (void)state;
    hy_buffer_free(&head.metadata.entries);
    hy_grpc_fields_free(&fields);
    return 0;
}

static void timeouts_have_six_units_and_eight_digits(void **state) {
    (void)state;
    const struct {
        const char *text;
        int64_t microseconds;
    } cases[] = {{"2H", 7200000000},
                 {"3M", 180000000},
                 {"1S", 1000000},
                 {"5m", 5000},
                 {"99999999u", 99999999},
                 {"2500n", 2},
                 {"100000000u", -1},
                 {"5", -1},
                 {"S", -1},
                 {"-1S", -1},
                 {"", -1}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        read_field("grpc-timeout", cases[i].text);
        assert_int_equal(head.timeout_us, cases[i].microseconds);
        assert_int_equal(head.fault.code != HYDRA_OK, cases[i].microseconds < 0);
    }
    hy_grpc_fields_add_timeout(&fields, -5);
    hy_grpc_fields_add_timeout(&fields, 99999999);
    hy_grpc_fields_add_timeout(&fields, 100000001);
    assert_written("grpc-timeout=1u;grpc-timeout=99999999u;grpc-timeout=100001m;");
}

static void messages_are_percent_encoded_and_a_broken_escape_is_kept(void **state) {
    (void)state;
    hy_grpc_fields_add_status(&fields, &(hydra_status){HYDRA_NOT_FOUND, " 5% é\n "});
    assert_written("grpc-status=5;grpc-message=%205%25 %C3%A9%0A%20;");
    read_field("grpc-message", "%c3%A9 %zz 100%");
    assert_string_equal(head.status.message, "é %zz 100%");
}

static void binary_values_are_base64_and_may_be_joined(void **state) {
    (void)state;
    hy_grpc_fields_add_metadata(&fields, BYTES("a-bin\0\0\0\0\1\xff\0"
                                               "te\0\0\0\0\1x\0"
                                               "b\0\0\0\0\3 y \0"));
    assert_written("a-bin=/w;b=y;");
    read_field("a-bin", "YQ==, YmM");
    assert_int_equal(head.metadata.entries.size, 25);
    assert_memory_equal(head.metadata.entries.data, "a-bin\0\0\0\0\1a\0a-bin\0\0\0\0\2bc", 25);
    read_field("a-bin", "not base64!");
    assert_status(head.fault, HYDRA_INVALID_ARGUMENT, "a-bin is not base64");
}

static void a_reply_with_no_grpc_status_gets_one(void **state) {
    (void)state;
    const struct {
        const char *name;
        const char *value;
        hydra_code code;
    } cases[] = {{":status", "404", HYDRA_UNIMPLEMENTED}, {":status", "401", HYDRA_UNAUTHENTICATED},
                 {":status", "503", HYDRA_UNAVAILABLE},   {":status", "200", HYDRA_UNKNOWN},
                 {"grpc-status", "99", HYDRA_UNKNOWN},    {"grpc-status", "", HYDRA_UNKNOWN},
                 {"other", "trailer", HYDRA_UNKNOWN}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        hydra_status status;
        read_field(cases[i].name, cases[i].value);
        hy_grpc_head_status(&head, &status);
        assert_int_equal(status.code, cases[i].code);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timeouts_have_six_units_and_eight_digits),
        cmocka_unit_test(messages_are_percent_encoded_and_a_broken_escape_is_kept),
        cmocka_unit_test(binary_values_are_base64_and_may_be_joined),
        cmocka_unit_test(a_reply_with_no_grpc_status_gets_one),
    };
    return cmocka_run_group_tests(tests, NULL, free_both);
}
