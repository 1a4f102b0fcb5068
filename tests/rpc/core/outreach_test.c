/* Servers that dial, and the channels that listen for them. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/rpc/core/rig.h"

#define STRANGER_COUNT 100

static struct sockaddr_un place = {.sun_family = AF_UNIX};
static char target[sizeof "unix:" + sizeof place.sun_path];

static hydra_channel *open_listening(const hydra_channel_options *options, hydra_status *status) {
    char listening[sizeof "listen://" + sizeof target];
    snprintf(listening, sizeof listening, "listen://%s", target);
    return hydra_channel_open(listening, options, status);
}

static void a_server_dials_until_its_client_listens_and_again_after_a_loss(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    assert_true(hydra_server_dial(server, target, NULL));
    for (int i = 0; i < 3; i++) {
        hydra_channel *listening = open_listening(NULL, NULL);
        assert_string_equal(echo(listening, MIB).message, "");
        hydra_channel_destroy(listening);
    }
}

static void hanging_up_ends_the_connections_calls(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    hydra_channel *listening = open_listening(NULL, NULL);
    ending ending = {0};
    start_parking(listening, NULL, &ending);
    assert_true(hydra_server_dial(server, target, NULL));
    wait_until(probe.parked_count == 1);
    assert_true(hydra_server_hang_up(server, target));
    wait_until(ending.count == 1);
    assert_status(ending.status, HYDRA_UNAVAILABLE, "stopped dialling");
    hydra_channel_destroy(listening);
}

static void a_shutdown_ends_the_dialling(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    hydra_channel *listening = open_listening(NULL, NULL);
    assert_true(hydra_server_dial(server, target, NULL));
    assert_echoes(listening);
    hydra_server_shutdown(server, HYDRA_UNLIMITED);
    assert_true(hydra_server_dial(server, target, NULL));
    assert_int_equal(hydra_server_run(server), HYDRA_OK);
    hydra_channel_destroy(listening);
}

static void silent_strangers_do_not_keep_the_server_out(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    hydra_channel *listening = open_listening(NULL, NULL);
    ending ending = {0};
    start_parking(listening, &(hydra_call_options){.wait_for_ready = true}, &ending);
    int strangers[STRANGER_COUNT];
    for (int i = 0; i < STRANGER_COUNT; i++) {
        strangers[i] = socket(AF_UNIX, SOCK_STREAM, 0);
        assert_int_equal(connect(strangers[i], (struct sockaddr *)&place, sizeof place), 0);
    }
    assert_true(hydra_server_dial(server, target, NULL));
    wait_until(probe.parked_count == 1);
    for (int i = 0; i < STRANGER_COUNT; i++) {
        close(strangers[i]);
    }
    assert_echoes(listening);
    hydra_channel_destroy(listening);
}

static void what_cannot_work_is_refused(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    hydra_status status;
    assert_false(hydra_server_dial(server, "grpc://127.0.0.1:1", &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "without grpc://");
    assert_null(open_listening(&(hydra_channel_options){.balancing = HYDRA_ROUND_ROBIN}, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "balancing");
    hydra_channel *listening = open_listening(NULL, NULL);
    assert_null(open_listening(NULL, &status));
    assert_status(status, HYDRA_UNAVAILABLE, "cannot listen");
    hydra_channel_destroy(listening);
}

int main(void) {
    char directory[] = "/tmp/hydra-outreach-XXXXXX";
    if (!mkdtemp(directory)) {
        return 1;
    }
    snprintf(place.sun_path, sizeof place.sun_path, "%s/client", directory);
    snprintf(target, sizeof target, "unix:%s", place.sun_path);
    const struct CMUnitTest tests[] = {
        rig_test(a_server_dials_until_its_client_listens_and_again_after_a_loss),
        rig_test(hanging_up_ends_the_connections_calls),
        rig_test(a_shutdown_ends_the_dialling),
        rig_test(silent_strangers_do_not_keep_the_server_out),
        rig_test(what_cannot_work_is_refused),
    };
    int failure_count = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(directory);
    return failure_count;
}
