/* Channels to a name whose answers change. This program's getaddrinfo() is the name service. */
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>

#include "tests/rpc/core/fleet.h"

#define NAME "fleet.test"
#define LOOPBACK "127.0.0.1"

enum {
    FIRST = 1,
    SECOND = 2,
    THIRD = 4
};

static atomic_int listed; /* a bit for each replica */
static atomic_bool is_silent;
static atomic_int asked_count;
static atomic_int answered_count;

/* The replicas differ in their ports, where those of a real name would differ in their hosts. */
static int look_up(const char *host, const char *port, const struct addrinfo *hints,
                   struct addrinfo **results) {
    __typeof__(look_up) *real = (__typeof__(look_up) *)dlsym(RTLD_NEXT, "getaddrinfo");
    if (strcmp(host, NAME) != 0 || (hints->ai_flags & AI_NUMERICHOST)) {
        return real(host, port, hints, results);
    }
    asked_count++;
    wait_until(!is_silent);
    int replicas = listed;
    for (int i = 0; i < FLEET_SIZE; i++) {
        if (replicas & (1 << i)) {
            require(real(LOOPBACK, strchr(fleet[i].address, ':') + 1, hints, results) == 0);
            results = &(*results)->ai_next;
        }
    }
    answered_count++;
    return replicas ? 0 : EAI_NONAME;
}

__typeof__(look_up) getaddrinfo __attribute__((alias("look_up"), visibility("default")));

static void start_all(hydra_balancing balancing, int replicas) {
    for (replica *each = fleet; each < fleet + FLEET_SIZE; each++) {
        snprintf(each->address, ADDRESS_SIZE, LOOPBACK ":0");
        start_replica(each, NULL);
        snprintf(each->address, ADDRESS_SIZE, "%s", hydra_server_address(each->server));
    }
    listed = replicas;
    asked_count = answered_count = 0;
    open_logged_channel(is_over_grpc() ? "grpc://" NAME ":1" : NAME ":1",
                        (hydra_channel_options){.balancing = balancing});
}

static void a_name_that_was_unknown_is_looked_up_again(void **state) {
    (void)state;
    start_all(HYDRA_FIRST_TO_ANSWER, 0);
    hydra_status status = echo(channel, 1);
    assert_status(status, HYDRA_UNAVAILABLE, "cannot resolve \"" NAME "\"");
    listed = SECOND;
    assert_echoes(channel);
    assert_int_equal(fleet[1].call_count, 1);
}

static void a_channel_that_loses_its_server_follows_the_name(void **state) {
    (void)state;
    start_all(HYDRA_FIRST_TO_ANSWER, FIRST);
    assert_echoes(channel);
    listed = SECOND;
    stop_replica(&fleet[0]);
    wait_until(echo(channel, 1).code == HYDRA_OK);
    assert_int_equal(fleet[1].call_count, 1);
}

/* Losing the second replica is what makes the channel ask again. */
static void relist(int replicas) {
    wait_until(connected_count == 2);
    listed = replicas;
    stop_replica(&fleet[1]);
}

static hydra_call *park_at_first(void) {
    for (size_t count = 1;; count++) {
        hydra_call *call = begin_call(&probe_probe_park_method, 1, (hydra_call_options){0});
        wait_until(fleet[0].probe.parked_count + fleet[1].probe.parked_count == count);
        if (fleet[0].probe.parked_count == 1) {
            return call;
        }
        hydra_call_fail(take_parked_at(&fleet[1], count - 1), HYDRA_ABORTED, "not this one");
        assert_int_equal(end_call(call).code, HYDRA_ABORTED);
        wait_until(connected_count == 2);
    }
}

static void an_unlisted_server_finishes_its_calls_and_gets_no_more(void **state) {
    (void)state;
    start_all(HYDRA_ROUND_ROBIN, FIRST | SECOND);
    hydra_call *parked = park_at_first();
    relist(THIRD);
    wait_until(connected_count == 3);
    for (int i = 0; i < 10; i++) {
        assert_echoes(channel);
    }
    assert_int_equal(fleet[2].call_count, 10);
    Probe__Blob reply = PROBE__BLOB__INIT;
    hydra_stub_reply(take_parked_at(&fleet[0], 0), &reply.base);
    assert_int_equal(end_call(parked).code, HYDRA_OK);
}

static void servers_stay_in_use_while_the_name_service_fails(void **state) {
    (void)state;
    start_all(HYDRA_ROUND_ROBIN, FIRST | SECOND);
    assert_echoes(channel);
    relist(0);
    wait_until(answered_count == 2 && failed_dial_count > 0);
    fleet[0].call_count = 0;
    for (int i = 0; i < 10; i++) {
        assert_echoes(channel);
    }
    assert_int_equal(fleet[0].call_count, 10);
    assert_int_equal(connected_count, 2);
}

static void a_silent_name_service_holds_up_neither_deadlines_nor_closing(void **state) {
    (void)state;
    start_all(HYDRA_FIRST_TO_ANSWER, 0);
    is_silent = true;
    hydra_call *patient = begin_call(&probe_probe_echo_method, 1, (hydra_call_options){0});
    wait_until(asked_count == 1);
    hydra_status status =
        end_call(begin_call(&probe_probe_echo_method, 1, (hydra_call_options){.timeout_ms = 1}));
    assert_status(status, HYDRA_DEADLINE_EXCEEDED, "before a server was reached");
    stop_rig(NULL);
    assert_int_equal(end_call(patient).code, HYDRA_CANCELLED);
    is_silent = false;
    wait_until(answered_count == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fleet_test(a_silent_name_service_holds_up_neither_deadlines_nor_closing),
        fleet_test(a_name_that_was_unknown_is_looked_up_again),
        fleet_test(a_channel_that_loses_its_server_follows_the_name),
        fleet_test(an_unlisted_server_finishes_its_calls_and_gets_no_more),
        fleet_test(servers_stay_in_use_while_the_name_service_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
