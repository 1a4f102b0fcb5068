/* What a record from the network may claim. tests/system/test_discovery.py has real daemons. */
#include "rpc/discovery/sighting.h"

#include "tests/rpc/check.h"

#define ID "id=0123456789abcdef"

/* Returns the address that a channel would dial, or "" if the record is dropped. */
static const char *read_record(const char *interface, const char *name, const char *id,
                               const char *claimed_address) {
    static sighting read;
    AvahiAddress heard;
    avahi_address_parse("10.77.0.9", AVAHI_PROTO_INET, &heard);
    AvahiStringList *text = avahi_string_list_new(name, id, claimed_address, NULL);
    bool is_kept = hy_sighting_read(&read, interface, "lab.local", &heard, 7000, text);
    avahi_string_list_free(text);
    return is_kept ? read.address : "";
}

static void a_claimed_address_replaces_the_hosts(void **state) {
    (void)state;
    assert_string_equal(read_record("eth0", "name=a", ID, NULL), "10.77.0.9:7000");
    assert_string_equal(read_record("eth0", "name=a", ID, "address=fe80::1"),
                        "[fe80::1%eth0]:7000");
    assert_string_equal(read_record("lo", "name=a", ID, "address=127.0.0.2"), "127.0.0.2:7000");
}

static void a_neighbour_cannot_point_at_our_loopback(void **state) {
    (void)state;
    const char *claims[] = {
        "address=127.0.0.1", "address=0.0.0.0",          "address=::",       "address=::1",
        "address=224.0.0.1", "address=::ffff:127.0.0.1", "address=localhost"};
    for (size_t i = 0; i < COUNT(claims); i++) {
        assert_string_equal(read_record("eth0", "name=a", ID, claims[i]), "");
    }
}

static void a_record_needs_a_printable_name_and_an_id(void **state) {
    (void)state;
    const char *records[][2] = {{"name=", ID},     {"name=\033[2J", ID}, {"name=\xff", ID},
                                {"name", ID},      {"other=a", ID},      {"name=a", "id=12"},
                                {"name=a", ID "0"}};
    for (size_t i = 0; i < COUNT(records); i++) {
        assert_string_equal(read_record("eth0", records[i][0], records[i][1], NULL), "");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_claimed_address_replaces_the_hosts),
        cmocka_unit_test(a_neighbour_cannot_point_at_our_loopback),
        cmocka_unit_test(a_record_needs_a_printable_name_and_an_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
