/* Servers: addresses, admission, calling back, and shutting down. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/rpc/core/rig.h"

static void serves_several_addresses_and_replaces_only_a_dead_socket(void **state) {
    (void)state;
    char directory[] = "/tmp/hydra-test-XXXXXX";
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    char target[sizeof path.sun_path + 32];
    require(mkdtemp(directory));
    snprintf(path.sun_path, sizeof path.sun_path, "%s/socket", directory);
    int dead = socket(AF_UNIX, SOCK_STREAM, 0);
    require(bind(dead, (struct sockaddr *)&path, sizeof path) == 0);
    close(dead);

    snprintf(target, sizeof target, "[::1]:0,unix:%s", path.sun_path);
    start_rig(&(hydra_server_options){.listen = target}, NULL);
    const char *unix_target = strchr(target, ',') + 1;
    hydra_status status;
    assert_null(hydra_server_create(&(hydra_server_options){.listen = unix_target}, &status));
    assert_status(status, HYDRA_UNAVAILABLE, "Address already in use");
    hydra_channel *local = hydra_channel_open(unix_target, NULL, NULL);
    assert_echoes(channel);
    assert_echoes(local);
    hydra_channel_destroy(local);
    stop_rig(NULL);

    close(creat(path.sun_path, S_IRUSR));
    assert_null(hydra_server_create(&(hydra_server_options){.listen = unix_target}, &status));
    assert_int_equal(unlink(path.sun_path), 0);
    assert_int_equal(rmdir(directory), 0);
}

static void bad_options_are_named(void **state) {
    (void)state;
    const struct {
        hydra_server_options options;
        const char *text;
    } cases[] = {
        {{.listen = "7000"}, "no port"},
        {{.listen = "mdns:me"}, "advertise"},
        {{.advertise = "me"}, "no TCP address"},
        {{.listen = "localhost:0", .advertise = "a,b"}, "no comma"},
        {{.listen = "localhost:0", .advertise = "\xff"}, "UTF-8"},
        {{.workers = 1000}, "workers"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        hydra_status status;
        assert_null(hydra_server_create(&cases[i].options, &status));
        assert_status(status, HYDRA_INVALID_ARGUMENT, cases[i].text);
    }
}

static void a_service_added_twice_stops_the_start(void **state) {
    (void)state;
    server = hydra_server_create(&(hydra_server_options){.listen = "localhost:0"}, NULL);
    serve_probe(server, &probe);
    serve_probe(server, &probe);
    hydra_status status;
    assert_false(hydra_server_start(server, &status));
    assert_status(status, HYDRA_ALREADY_EXISTS, "probe.Probe");
    assert_int_equal(hydra_server_run(server), HYDRA_ALREADY_EXISTS);
}

static void a_channel_tries_each_address_and_reconnects(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    char address[64];
    char target[128];
    snprintf(address, sizeof address, "%s", hydra_server_address(server));
    snprintf(target, sizeof target, "unix:/nonexistent/socket,%s", address);
    hydra_channel *lasting = hydra_channel_open(target, NULL, NULL);
    assert_echoes(lasting);
    stop_rig(NULL);
    hydra_status status;
    wait_until(strstr((status = echo(lasting, 1)).message, "cannot connect"));
    assert_status(status, HYDRA_UNAVAILABLE, "unix:/nonexistent/socket: No such file");
    assert_status(status, HYDRA_UNAVAILABLE, "Connection refused");
    start_rig(&(hydra_server_options){.listen = address}, NULL);
    assert_echoes(lasting);
    hydra_channel_destroy(lasting);
}

static bool admit_by_number(hydra_call *call, hydra_status *refusal, void *context) {
    (void)context;
    const char *number = hydra_metadata_get(hydra_call_metadata(call), "number", NULL);
    if (!number) {
        return hydra_status_set(refusal, HYDRA_UNAUTHENTICATED, "%s needs a number",
                                hydra_call_method(call));
    }
    return hydra_call_set_label(call, strtoull(number, NULL, 10));
}

static hydra_channel *open_as(const char *number) {
    hydra_metadata *metadata = hydra_metadata_create();
    hydra_metadata_add(metadata, "number", number);
    hydra_channel *opened = open_channel(&(hydra_channel_options){.metadata = metadata});
    hydra_metadata_destroy(metadata);
    return opened;
}

static void admission_comes_first_and_a_label_can_be_disconnected(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.admit = admit_by_number}, NULL);
    hydra_status status;
    assert_null(probe_probe_missing(channel, &(Probe__Blob)PROBE__BLOB__INIT, NULL, &status));
    assert_status(status, HYDRA_UNAUTHENTICATED, "probe.Probe/Missing needs a number");

    hydra_channel *users[] = {open_as("7"), open_as("7"), open_as("8")};
    ending endings[COUNT(users)] = {0};
    for (size_t i = 0; i < COUNT(users); i++) {
        start_parking(users[i], NULL, &endings[i]);
        wait_until(probe.parked_count > i);
    }
    assert_int_equal(hydra_call_label(probe.parked[2]), 8);
    assert_false(hydra_call_set_label(probe.parked[2], 7));
    assert_true(hydra_server_disconnect(server, 7, "revoked"));
    wait_until(endings[0].count == 1 && endings[1].count == 1);
    assert_status(endings[1].status, HYDRA_UNAVAILABLE, "revoked");
    assert_echoes(users[2]);
    assert_int_equal(endings[2].count, 0);
    for (size_t i = 0; i < COUNT(users); i++) {
        hydra_channel_destroy(users[i]);
    }
}

static void a_server_calls_back_over_the_clients_connection(void **state) {
    (void)state;
    static probe_state clients_probe;
    hydra_server *services = hydra_server_create(NULL, NULL);
    serve_probe(services, &clients_probe);
    start_rig(NULL, &(hydra_channel_options){.server = services});
    ending ending = {0};
    start_parking(channel, NULL, &ending);
    hydra_call *call = take_parked(0);
    hydra_channel *back = hydra_channel_open_reverse(call, NULL);
    hydra_call_fail(call, HYDRA_ABORTED, "the channel outlives its call");

    hydra_status status = echo(back, MIB);
    if (is_over_grpc()) {
        assert_status(status, HYDRA_UNIMPLEMENTED, "gRPC has no way to call a client back");
        hydra_channel_destroy(back);
        stop_rig(NULL);
        hydra_server_destroy(services);
        return;
    }
    assert_status(status, HYDRA_OK, "");
    probe_probe_blocking_chat_stream *stream = probe_probe_blocking_chat(back, NULL, NULL);
    wait_until(clients_probe.blocking_count == 1);
    assert_echoes(channel);

    stop_rig(NULL);
    hydra_server_destroy(services);
    assert_false(probe_probe_blocking_chat_close(stream, &status));
    assert_status(status, HYDRA_UNAVAILABLE, "");
    status = echo(back, 1);
    assert_status(status, HYDRA_UNAVAILABLE, "has closed");
    hydra_channel_destroy(back);
}

static void calling_back_a_client_with_no_services_is_unimplemented(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    ending ending = {0};
    start_parking(channel, NULL, &ending);
    wait_until(probe.parked_count == 1);
    hydra_channel *back = hydra_channel_open_reverse(probe.parked[0], NULL);
    hydra_status status = echo(back, 1);
    assert_status(status, HYDRA_UNIMPLEMENTED, is_over_grpc() ? "gRPC" : "no service probe.Probe");
    hydra_channel_destroy(back);
    assert_echoes(channel);
    stop_rig(NULL);
}

static void count_stop(void *count) {
    ++*(atomic_int *)count;
}

static void shut_down_patiently(int signal_number) {
    (void)signal_number;
    hydra_server_shutdown(server, HYDRA_UNLIMITED); /* NOLINT(bugprone-signal-handler) */
}

static void a_graceful_shutdown_finishes_open_calls_and_refuses_new_ones(void **state) {
    (void)state;
    static atomic_int stop_count;
    start_rig(&(hydra_server_options){.stopped = count_stop, .context = &stop_count}, NULL);
    hydra_channel *idle = open_channel(NULL);
    assert_echoes(idle);
    ending ending = {0};
    start_parking(channel, NULL, &ending);
    hydra_call *call = take_parked(0);
    signal(SIGUSR1, shut_down_patiently);
    raise(SIGUSR1);
    wait_until(echo(channel, 1).code == HYDRA_UNAVAILABLE);
    assert_int_equal(stop_count + ending.count, 0);

    Probe__Blob large = PROBE__BLOB__INIT;
    large.data = pattern(8 * MIB);
    probe_probe_park_reply((probe_probe_park_call *)call, &large);
    assert_int_equal(hydra_server_run(server), HYDRA_OK);
    assert_int_equal(stop_count, 1);
    wait_until(ending.count == 1);
    assert_status(ending.status, HYDRA_OK, "");
    hydra_channel_destroy(idle);
}

static void calls_that_outlast_the_grace_are_cancelled(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    probe_probe_blocking_chat_stream *stream = probe_probe_blocking_chat(channel, NULL, NULL);
    wait_until(probe.blocking_count == 1);
    hydra_server_shutdown(server, HYDRA_UNLIMITED);
    hydra_server_shutdown(server, 20);
    assert_int_equal(hydra_server_run(server), HYDRA_OK);
    hydra_status status;
    assert_false(probe_probe_blocking_chat_close(stream, &status));
    assert_status(status, HYDRA_UNAVAILABLE, "the server has shut down");
    wait_until(probe.cancelled_count == 1);
}

/* Counts all descriptors, or those that a child process would inherit. */
static int count_descriptors(bool only_inherited) {
    int count = 0;
    DIR *directory = opendir("/proc/self/fd");
    require(directory);
    for (struct dirent *entry; (entry = readdir(directory));) {
        int flags = fcntl((int)strtol(entry->d_name, NULL, 10), F_GETFD);
        count += !only_inherited || !(flags & FD_CLOEXEC);
    }
    closedir(directory);
    return count;
}

static void descriptors_are_close_on_exec_and_all_closed(void **state) {
    (void)state;
    int all = count_descriptors(false);
    int inherited = count_descriptors(true);
    start_rig(NULL, NULL);
    assert_echoes(channel);
    assert_int_equal(count_descriptors(true), inherited);
    stop_rig(NULL);
    assert_int_equal(count_descriptors(false), all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(serves_several_addresses_and_replaces_only_a_dead_socket),
        rig_test(bad_options_are_named),
        rig_test(a_service_added_twice_stops_the_start),
        rig_test(a_channel_tries_each_address_and_reconnects),
        rig_test(admission_comes_first_and_a_label_can_be_disconnected),
        rig_test(a_server_calls_back_over_the_clients_connection),
        rig_test(calling_back_a_client_with_no_services_is_unimplemented),
        rig_test(a_graceful_shutdown_finishes_open_calls_and_refuses_new_ones),
        rig_test(calls_that_outlast_the_grace_are_cancelled),
        rig_test(descriptors_are_close_on_exec_and_all_closed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
