/* Which peers multicast may reach, on a made-up machine. It opens no socket. */
#include <arpa/inet.h>
#include <net/if.h>

#include "cluster/multicast/link.h"
#include "tests/cluster/support.h"

#define USUAL (IFF_UP | IFF_MULTICAST)

static const struct {
    char *name;
    unsigned flags;
    const char *address;
    const char *mask;
} rows[] = {
    {"lo", USUAL | IFF_LOOPBACK, "127.0.0.1", "255.0.0.0"},
    {"lo", USUAL | IFF_LOOPBACK, "::1", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"},
    {"eth0", USUAL, "10.1.0.1", "255.255.254.0"},
    {"eth0", USUAL, "fe80::1", "ffff:ffff:ffff:ffff::"},
    {"eth1", USUAL, "fe80::2", "ffff:ffff:ffff:ffff::"},
    {"eth1", USUAL, "2001:db8::1", "ffff:ffff:ffff:ffff::"},
    {"eth2", IFF_MULTICAST, "10.2.0.1", "255.255.0.0"},
    {"eth3", IFF_UP, "10.3.0.1", "255.255.0.0"},
    {"tun0", USUAL | IFF_POINTOPOINT, "10.4.0.1", "255.255.0.0"},
};

static struct ifaddrs interfaces[COUNT_OF(rows) + 1] = {[COUNT_OF(rows)] = {.ifa_name = "bare"}};

static struct sockaddr *parse(const char *text, struct sockaddr_in6 *room) {
    bool is_ipv6 = strchr(text, ':');
    room->sin6_family = is_ipv6 ? AF_INET6 : AF_INET;
    void *bytes = is_ipv6 ? (void *)&room->sin6_addr : &((struct sockaddr_in *)room)->sin_addr;
    assert_int_equal(inet_pton(room->sin6_family, text, bytes), 1);
    return (struct sockaddr *)room;
}

static int set_up(void **state) {
    (void)state;
    static struct sockaddr_in6 rooms[COUNT_OF(rows)][2];
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        interfaces[i] = (struct ifaddrs){
            .ifa_next = &interfaces[i + 1],
            .ifa_name = rows[i].name,
            .ifa_flags = rows[i].flags,
            .ifa_addr = parse(rows[i].address, &rooms[i][0]),
            .ifa_netmask = parse(rows[i].mask, &rooms[i][1]),
        };
    }
    return 0;
}

static const char *link_to(const char *address) {
    peer_host peer;
    return peer_host_parse(address, &peer) ? link_to_peer(interfaces, &peer) : NULL;
}

static const char *link_with(const char *address) {
    peer_host peer;
    assert_true(peer_host_parse(address, &peer));
    return link_with_address(interfaces, &peer.address);
}

static void a_neighbour_is_found_by_its_subnet_or_scope(void **state) {
    (void)state;
    assert_string_equal(link_to("10.1.1.200:40000"), "eth0");
    assert_string_equal(link_to("[2001:db8::7]:40000"), "eth1");
    assert_string_equal(link_to("[fe80::7%eth1]:40000"), "eth1");
    assert_string_equal(link_to("[fe80::7%eth0]:40000"), "eth0");
}

static void a_peer_on_this_machine_has_no_link(void **state) {
    (void)state;
    const char *peers[] = {"127.0.0.1:1",      "127.0.0.9:1",     "[::1]:1", "10.1.0.1:1",
                           "[fe80::1%eth0]:1", "[2001:db8::1]:1", "unix:/a", ""};
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        assert_null(link_to(peers[i]));
    }
}

static void nor_has_one_beyond_a_router_or_an_unfit_interface(void **state) {
    (void)state;
    const char *peers[] = {"10.1.2.1:1", "[2001:db8:1::7]:1", "10.2.0.2:1", "10.3.0.2:1",
                           "10.4.0.2:1"};
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        assert_null(link_to(peers[i]));
    }
}

static void a_node_listens_only_where_it_has_the_address(void **state) {
    (void)state;
    assert_string_equal(link_with("10.1.0.1:1"), "eth0");
    assert_null(link_with("10.1.0.2:1"));
    assert_null(link_with("127.0.0.1:1"));
}

static void the_group_is_ipv4_where_the_interface_has_that(void **state) {
    (void)state;
    host_address group;
    assert_true(link_choose_group(interfaces, "eth0", &group, NULL));
    assert_int_equal(group.size_bytes, 4);
    assert_memory_equal(group.bytes, "\xef\xc1", 2);
    assert_true(link_choose_group(interfaces, "eth1", &group, NULL));
    assert_int_equal(group.size_bytes, 16);
    assert_memory_equal(group.bytes, "\xff\x12", 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_neighbour_is_found_by_its_subnet_or_scope),
        cmocka_unit_test(a_peer_on_this_machine_has_no_link),
        cmocka_unit_test(nor_has_one_beyond_a_router_or_an_unfit_interface),
        cmocka_unit_test(a_node_listens_only_where_it_has_the_address),
        cmocka_unit_test(the_group_is_ipv4_where_the_interface_has_that),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
