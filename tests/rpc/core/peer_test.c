/* Peers that die, freeze, or do not speak the protocol. */
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/rpc/core/rig.h"

#define PENDING_COUNT 50

static pid_t child;

/* This program is its own peer: `serve`, or `call ADDRESS`. Each runs until it is killed. */
static int run_as_child(int argc, char **argv) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    static ending endings[PENDING_COUNT];
    if (argc == 2) {
        start_rig(NULL, NULL);
        dprintf(STDOUT_FILENO, "%s", hydra_server_address(server));
    } else {
        channel = open_channel_to(argv[2], NULL);
        for (size_t i = 0; i < PENDING_COUNT; i++) {
            start_parking(channel, NULL, &endings[i]);
        }
    }
    return pause();
}

/* Returns the child's standard output. */
static int start_child(const char *role, const char *address) {
    int ends[2];
    require(pipe(ends) == 0);
    if ((child = fork()) == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execl("/proc/self/exe", "peer", role, address, NULL);
        _exit(1);
    }
    close(ends[1]);
    return ends[0];
}

static void connect_to_child(const hydra_limits *limits) {
    char address[64] = {0};
    int output = start_child("serve", NULL);
    require(read(output, address, sizeof address - 1) > 0);
    close(output);
    channel = open_channel_to(address, &(hydra_channel_options){.limits = limits});
}

static void kill_child(void) {
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void freeze_child(void) {
    kill(child, SIGSTOP);
    waitpid(child, NULL, WUNTRACED);
}

static void a_killed_server_ends_every_pending_call_exactly_once(void **state) {
    (void)state;
    connect_to_child(NULL);
    ending endings[PENDING_COUNT] = {0};
    for (size_t i = 0; i < PENDING_COUNT; i++) {
        start_parking(channel, NULL, &endings[i]);
    }
    probe_probe_ignore_stream *stream = probe_probe_ignore(channel, NULL, NULL);
    Probe__Blob half_sent = PROBE__BLOB__INIT;
    half_sent.data = pattern(MIB);
    for (int i = 0; i < 2; i++) {
        assert_true(probe_probe_ignore_write_wait(stream, &half_sent));
    }
    assert_echoes(channel);
    kill_child();

    hydra_status status;
    assert_false(probe_probe_ignore_close(stream, &status));
    assert_status(status, HYDRA_UNAVAILABLE, "lost the connection to 127.0.0.1");
    status = echo(channel, 1);
    assert_status(status, HYDRA_UNAVAILABLE, "Connection refused");
    stop_rig(NULL);
    for (size_t i = 0; i < PENDING_COUNT; i++) {
        assert_int_equal(endings[i].count, 1);
        assert_status(endings[i].status, HYDRA_UNAVAILABLE, "lost the connection");
    }
}

static void a_killed_client_cancels_every_handler_exactly_once(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    close(start_child("call", hydra_server_address(server)));
    wait_until(probe.parked_count == PENDING_COUNT);
    kill_child();
    wait_until(probe.cancelled_count == PENDING_COUNT);
    for (size_t i = 0; i < PENDING_COUNT; i++) {
        hydra_call_fail(take_parked(i), HYDRA_ABORTED, "too late");
    }
    wait_until(probe.done_count == PENDING_COUNT);
    assert_echoes(channel);
    assert_int_equal(probe.cancelled_count, PENDING_COUNT);
}

static const hydra_limits impatient = {.keepalive_interval_ms = 5, .keepalive_timeout_ms = 2000};

static void keepalive_finds_a_frozen_server(void **state) {
    (void)state;
    connect_to_child(&impatient);
    assert_echoes(channel);
    freeze_child();
    hydra_status status = echo(channel, 1);
    kill_child();
    assert_status(status, HYDRA_UNAVAILABLE, "keepalive_timeout_ms");
}

static void a_recheck_spares_a_server_that_is_only_frozen(void **state) {
    (void)state;
    connect_to_child(NULL);
    assert_echoes(channel);
    freeze_child();
    assert_true(hydra_channel_recheck(channel, 1000));
    hydra_status status;
    Probe__Blob request = PROBE__BLOB__INIT;
    assert_null(
        probe_probe_echo(channel, &request, &(hydra_call_options){.timeout_ms = 1500}, &status));
    kill_child();
    assert_int_equal(status.code, HYDRA_DEADLINE_EXCEEDED);
}

static void keepalive_finds_a_frozen_client_and_spares_a_quiet_one(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.limits = &impatient}, NULL);
    ending quiet = {0};
    start_parking(channel, NULL, &quiet);
    hydra_call *call = take_parked(0);
    close(start_child("call", hydra_server_address(server)));
    wait_until(probe.parked_count == 1 + PENDING_COUNT);
    freeze_child();
    wait_until(probe.cancelled_count == PENDING_COUNT);
    kill_child();
    probe_probe_park_reply((probe_probe_park_call *)call, &(Probe__Blob)PROBE__BLOB__INIT);
    wait_until(quiet.count == 1);
    assert_status(quiet.status, HYDRA_OK, "");
}

static void a_server_that_never_greets_times_out(void **state) {
    (void)state;
    connect_to_child(&(hydra_limits){.handshake_timeout_ms = 50});
    freeze_child();
    hydra_status status = echo(channel, 1);
    kill_child();
    assert_status(status, HYDRA_UNAVAILABLE, "within 50 ms (handshake_timeout_ms)");
}

/* Sends the bytes on a socket of its own, and checks what the server says before it closes. */
static void assert_answer(const char *bytes, size_t size_bytes, const char *expected) {
    long port = strtol(strrchr(hydra_server_address(server), ':') + 1, NULL, 10);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    assert_int_equal(write(fd, bytes, size_bytes), size_bytes);
    char answer[1024];
    ssize_t answer_size = recv(fd, answer, sizeof answer, MSG_WAITALL);
    close(fd);
    require(answer_size > 0);
    assert_non_null(memmem(answer, (size_t)answer_size, expected, strlen(expected)));
}

#define GREETING "\x89HYDRA\0\1\0\0\0\x0a\1\0\0\0\0\0\0\0\0\0"
#define ASSERT_ANSWER(literal, expected) assert_answer(literal, sizeof(literal) - 1, expected)

static void bad_frames_get_a_status_and_leave_other_connections_working(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.workers = 1}, NULL);
    ending bystander = {0};
    start_parking(channel, NULL, &bystander);
    hydra_call *call = take_parked(0);
    ASSERT_ANSWER(GREETING "\x7f\xff\xff\xff",
                  "a frame of 2147483647 bytes is over the frame limit");
    ASSERT_ANSWER(GREETING "\0\0\0\3abc", "malformed frame");
    ASSERT_ANSWER("SSH-2.0-other\r\n", "does not speak Hydra's framed protocol");
    ASSERT_ANSWER("GET / HTTP/1.1\r\n\r\n", "HTTP/1.1 400 Bad Request\r\n");
    ASSERT_ANSWER("OPTIONS * HTTP/1.1\r\n\r\n", "Use the server's HTTP port");
    assert_echoes(channel);
    probe_probe_park_reply((probe_probe_park_call *)call, probe.last_parked_request);
    wait_until(bystander.count == 1);
    assert_status(bystander.status, HYDRA_OK, "");
}

static void a_client_that_never_greets_is_dropped(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.limits = &(hydra_limits){.handshake_timeout_ms = 50}}, NULL);
    ASSERT_ANSWER("\x89HY", "handshake_timeout_ms");
}

static void a_client_that_leaves_a_frame_unfinished_is_dropped(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.limits = &(hydra_limits){.slow_input_timeout_ms = 200}},
              NULL);
    ending quiet = {0};
    start_parking(channel, NULL, &quiet);
    hydra_call *call = take_parked(0);
    ASSERT_ANSWER(GREETING "\0\0\1\0\2", "slow_input_timeout_ms");
    ASSERT_ANSWER("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0\0\0\x08\6",
                  "slow_input_timeout_ms");
    probe_probe_park_reply((probe_probe_park_call *)call, probe.last_parked_request);
    wait_until(quiet.count == 1);
    assert_status(quiet.status, HYDRA_OK, "");
}

int main(int argc, char **argv) {
    if (argc > 1) {
        return run_as_child(argc, argv);
    }
    const struct CMUnitTest tests[] = {
        rig_test(a_killed_server_ends_every_pending_call_exactly_once),
        rig_test(a_killed_client_cancels_every_handler_exactly_once),
        rig_test(keepalive_finds_a_frozen_server),
        rig_test(a_recheck_spares_a_server_that_is_only_frozen),
        rig_test(keepalive_finds_a_frozen_client_and_spares_a_quiet_one),
        rig_test(a_server_that_never_greets_times_out),
        rig_test(bad_frames_get_a_status_and_leave_other_connections_working),
        rig_test(a_client_that_never_greets_is_dropped),
        rig_test(a_client_that_leaves_a_frame_unfinished_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
