/* Servers and channels with no threads of their own. */
#include <dirent.h>
#include <event2/event.h>
#include <poll.h>

#include "tests/rpc/core/rig.h"

static hydra_loop *loop;

static void start_on(hydra_loop *created) {
    require((loop = created));
    start_rig(&(hydra_server_options){.loop = loop}, &(hydra_channel_options){.loop = loop});
}

static void stop_loop(void) {
    stop_rig(NULL);
    hydra_loop_destroy(loop);
}

static int count_threads(void) {
    int count = 0;
    DIR *directory = opendir("/proc/self/task");
    require(directory);
    while (readdir(directory)) {
        count++;
    }
    closedir(directory);
    return count;
}

static bool is_readable(int timeout_ms) {
    return poll(&(struct pollfd){hydra_loop_fd(loop), POLLIN, 0}, 1, timeout_ms) == 1;
}

static void poll_until_ended(const ending *ending) {
    while (ending->count == 0) {
        require(is_readable(DEADLINE_SECONDS * 1000));
        hydra_loop_dispatch(loop);
    }
}

static void start_echo(size_t size_bytes, probe_probe_echo_callback *callback, void *context) {
    Probe__Blob request = PROBE__BLOB__INIT;
    request.data = pattern(size_bytes);
    require(probe_probe_echo_async(channel, &request, NULL, callback, context, NULL));
}

static void one_descriptor_drives_sockets_and_timers_and_then_rests(void **state) {
    (void)state;
    int thread_count = count_threads();
    start_on(hydra_loop_create(NULL));
    ending endings[2] = {0};
    start_echo(8 * MIB, record_ending, &endings[0]);
    poll_until_ended(&endings[0]);
    assert_status(endings[0].status, HYDRA_OK, "");
    start_parking(channel, &(hydra_call_options){.timeout_ms = 30}, &endings[1]);
    poll_until_ended(&endings[1]);
    assert_status(endings[1].status, HYDRA_DEADLINE_EXCEEDED, "");
    assert_int_equal(count_threads(), thread_count);
    for (int turns = 0; is_readable(0); turns++) {
        require(turns < 100);
        hydra_loop_dispatch(loop);
    }
    stop_loop();
}

static void break_base(const Probe__Blob *reply, const hydra_status *status, void *base) {
    if (reply && status->code == HYDRA_OK) {
        event_base_loopbreak(base);
    }
}

static void the_applications_event_base_drives_both_ends(void **state) {
    (void)state;
    struct event_base *base = event_base_new();
    start_on(hydra_loop_attach(base, NULL));
    start_echo(MIB, break_base, base);
    event_base_loopexit(base, &(struct timeval){.tv_sec = DEADLINE_SECONDS});
    event_base_dispatch(base);
    assert_true(event_base_got_break(base));
    stop_loop();
    event_base_free(base);
}

static void a_blocking_call_on_the_loops_thread_fails_instead_of_hanging(void **state) {
    (void)state;
    start_on(hydra_loop_create(NULL));
    hydra_status status = echo(channel, 1);
    assert_status(status, HYDRA_FAILED_PRECONDITION, "_async");
    stop_loop();
}

static void *call_and_shut_down(void *status) {
    *(hydra_status *)status = echo(channel, MIB);
    hydra_server_shutdown(server, HYDRA_UNLIMITED);
    return NULL;
}

static void another_thread_may_block_while_the_server_runs_the_loop(void **state) {
    (void)state;
    start_on(hydra_loop_create(NULL));
    hydra_status status;
    pthread_t thread;
    pthread_create(&thread, NULL, call_and_shut_down, &status);
    assert_int_equal(hydra_server_run(server), HYDRA_OK);
    pthread_join(thread, NULL);
    assert_status(status, HYDRA_OK, "");
    stop_loop();
}

static void destroying_a_channel_runs_its_callbacks_though_the_loop_is_idle(void **state) {
    (void)state;
    start_on(hydra_loop_create(NULL));
    ending ending = {0};
    start_parking(channel, NULL, &ending);
    hydra_channel_destroy(channel);
    channel = NULL;
    assert_int_equal(ending.count, 1);
    stop_loop();
}

static void *run_loop(void *unused) {
    hydra_loop_run(loop);
    return unused;
}

static void note_running(void *is_running) {
    *(atomic_bool *)is_running = true;
}

static void both_ends_can_be_destroyed_after_the_loops_thread_has_ended(void **state) {
    (void)state;
    start_on(hydra_loop_create(NULL));
    pthread_t thread;
    atomic_bool is_running = false;
    require(hydra_loop_post(loop, note_running, &is_running));
    pthread_create(&thread, NULL, run_loop, NULL);
    wait_until(is_running);
    ending ending = {0};
    start_parking(channel, NULL, &ending);
    assert_echoes(channel);
    hydra_loop_stop(loop);
    pthread_join(thread, NULL);
    stop_loop();
    assert_int_equal(ending.count, 1);
}

static void call_back(probe_probe_blocking_echo_call *call, const Probe__Blob *request,
                      void *state) {
    hydra_channel *back = hydra_channel_open_reverse(call->base, NULL);
    ending *ending = state;
    hydra_message_free(probe_probe_park(back, request, NULL, &ending->status));
    hydra_channel_destroy(back);
    ending->count++;
    probe_probe_blocking_echo_reply(call, request);
}

static void destroying_a_server_frees_a_blocking_handler_that_needs_the_loop(void **state) {
    (void)state;
    loop = hydra_loop_create(NULL);
    ending endings[2] = {0};
    hydra_server *caller =
        hydra_server_create(&(hydra_server_options){.listen = "127.0.0.1:0", .loop = loop}, NULL);
    probe_probe_serve(
        caller, &(probe_probe_handlers){.blocking_echo = call_back, .blocking.blocking_echo = true},
        &endings[0]);
    require(hydra_server_start(caller, NULL));
    hydra_status status;
    assert_null(
        hydra_channel_open("localhost:1", &(hydra_channel_options){.server = caller}, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "needs the same one");

    server = hydra_server_create(NULL, NULL);
    serve_probe(server, &probe);
    channel = hydra_channel_open(hydra_server_address(caller),
                                 &(hydra_channel_options){.server = server}, NULL);
    require(probe_probe_blocking_echo_async(channel, &(Probe__Blob)PROBE__BLOB__INIT, NULL,
                                            record_ending, &endings[1], NULL));
    wait_until((hydra_loop_dispatch(loop), probe.parked_count == 1));
    hydra_server_destroy(caller);
    assert_int_equal(endings[0].count, 1);
    assert_status(endings[0].status, HYDRA_UNAVAILABLE, "");
    stop_loop();
}

static void append_one(void *number) {
    *(int *)number = *(int *)number * 10 + 1;
}

static void append_two(void *number) {
    *(int *)number = *(int *)number * 10 + 2;
    hydra_loop_stop(loop);
}

static void posted_tasks_run_in_order_and_at_the_latest_on_destroy(void **state) {
    (void)state;
    loop = hydra_loop_create(NULL);
    int number = 0;
    require(hydra_loop_post(loop, append_one, &number));
    require(hydra_loop_post(loop, append_two, &number));
    hydra_loop_run(loop);
    require(hydra_loop_post(loop, append_one, &number));
    assert_int_equal(number, 12);
    hydra_loop_destroy(loop);
    assert_int_equal(number, 121);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(one_descriptor_drives_sockets_and_timers_and_then_rests),
        rig_test(the_applications_event_base_drives_both_ends),
        rig_test(a_blocking_call_on_the_loops_thread_fails_instead_of_hanging),
        rig_test(another_thread_may_block_while_the_server_runs_the_loop),
        rig_test(destroying_a_channel_runs_its_callbacks_though_the_loop_is_idle),
        rig_test(both_ends_can_be_destroyed_after_the_loops_thread_has_ended),
        rig_test(destroying_a_server_frees_a_blocking_handler_that_needs_the_loop),
        rig_test(posted_tasks_run_in_order_and_at_the_latest_on_destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
