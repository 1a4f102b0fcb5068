/* Each limit holds, and its status names it. */
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/rpc/core/rig.h"

static void limit_server(hydra_limits limits) {
    start_rig(&(hydra_server_options){.limits = &limits}, NULL);
}

static void assert_refused(const Probe__Blob *request, const hydra_call_options *options,
                           const char *limit_name) {
    hydra_status status;
    assert_null(probe_probe_echo(channel, request, options, &status));
    assert_status(status, HYDRA_RESOURCE_EXHAUSTED, limit_name);
    assert_echoes(channel);
}

static void assert_size_refused(size_t size_bytes, const char *limit_name) {
    Probe__Blob request = PROBE__BLOB__INIT;
    request.data = pattern(size_bytes);
    assert_refused(&request, NULL, limit_name);
}

static void messages_are_limited_to_16_mib_unless_raised(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    assert_size_refused(16 * MIB, "max_message_bytes, which is 16777216");
    stop_rig(NULL);
    hydra_limits unlimited = {.max_message_bytes = HYDRA_UNLIMITED};
    start_rig(&(hydra_server_options){.limits = &unlimited},
              &(hydra_channel_options){.limits = &unlimited});
    hydra_status status = echo(channel, 20 * MIB);
    assert_status(status, HYDRA_OK, "");
}

static void a_client_limits_its_replies(void **state) {
    (void)state;
    start_rig(NULL, &(hydra_channel_options){.limits = &(hydra_limits){.max_message_bytes = 100}});
    assert_size_refused(200, "max_message_bytes, which is 100");
}

static void decoded_size_is_limited(void **state) {
    (void)state;
    limit_server((hydra_limits){.max_decoded_bytes = 1000});
    assert_size_refused(2000, "max_decoded_bytes");
}

static void buffered_bytes_are_limited(void **state) {
    (void)state;
    limit_server((hydra_limits){.max_buffered_bytes = MIB});
    assert_size_refused(2 * MIB, "max_buffered_bytes");
}

static void nesting_is_limited(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    Probe__Blob chain[120];
    for (size_t i = 0; i < COUNT(chain); i++) {
        probe__blob__init(&chain[i]);
        chain[i].inner = i > 0 ? &chain[i - 1] : NULL;
    }
    assert_refused(&chain[COUNT(chain) - 1], NULL, "max_nesting");
}

static void metadata_is_limited_both_ways(void **state) {
    (void)state;
    start_rig(NULL, &(hydra_channel_options){.limits = &(hydra_limits){.max_metadata_bytes = 99}});
    Probe__Blob request = PROBE__BLOB__INIT;
    hydra_metadata *metadata = hydra_metadata_create();
    hydra_metadata_add_bytes(metadata, "a-bin", pattern(100).data, 100);
    assert_refused(&request, &(hydra_call_options){.metadata = metadata},
                   "max_metadata_bytes, which is 99");
    hydra_metadata_add_bytes(metadata, "b-bin", pattern(16 * KIB).data, 16 * KIB);
    assert_refused(&request, &(hydra_call_options){.metadata = metadata},
                   "max_metadata_bytes, which is 16384");
    hydra_metadata_destroy(metadata);
}

static void large_messages_share_a_small_budget_across_workers(void **state) {
    (void)state;
    limit_server((hydra_limits){.max_buffered_bytes = 6 * MIB, .window_bytes = 16 * KIB});
    hydra_channel *second = open_channel(NULL);
    Probe__Blob request = PROBE__BLOB__INIT;
    request.data = pattern(2 * MIB);
    request.text = "fail"; /* so that no reply takes up room */
    request.number = HYDRA_ABORTED;
    ending endings[24] = {0};
    for (size_t i = 0; i < COUNT(endings); i++) {
        require(probe_probe_echo_async(i % 2 ? channel : second, &request, NULL, record_ending,
                                       &endings[i], NULL));
    }
    for (size_t i = 0; i < COUNT(endings); i++) {
        wait_until(endings[i].count == 1);
        assert_status(endings[i].status, HYDRA_ABORTED, "as asked");
    }
    hydra_channel_destroy(second);
}

static void assert_all_succeed(const Probe__Blob *request, size_t count) {
    ending *endings = calloc(count, sizeof *endings);
    require(endings);
    for (size_t i = 0; i < count; i++) {
        require(probe_probe_echo_async(channel, request, NULL, record_ending, &endings[i], NULL));
    }
    for (size_t i = 0; i < count; i++) {
        wait_until(endings[i].count == 1);
        assert_status(endings[i].status, HYDRA_OK, "");
    }
    free(endings);
}

static void handlers_wait_while_replies_pile_up(void **state) {
    (void)state;
    limit_server((hydra_limits){.max_buffered_bytes = 8 * MIB, .window_bytes = 16 * KIB});
    Probe__Blob request = PROBE__BLOB__INIT;
    request.text = "grow";
    request.number = MIB;
    assert_all_succeed(&request, 64);
    request.data = pattern(200 * KIB);
    assert_all_succeed(&request, 64);
}

/* Other builds check the default max_streams. Fewer take the sanitizers down the same paths. */
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define FULL_STREAM_COUNT 64
#else
#define FULL_STREAM_COUNT 1024
#endif

static void the_default_budget_has_room_for_a_window_on_every_stream(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    Probe__Blob request = PROBE__BLOB__INIT;
    request.text = "grow";
    request.number = 400 * KIB;
    request.data = pattern(300 * KIB);
    assert_all_succeed(&request, FULL_STREAM_COUNT);
}

static void a_client_that_never_reads_leaves_room_for_others(void **state) {
    (void)state;
    limit_server((hydra_limits){.max_buffered_bytes = 16 * MIB});
    hydra_channel *hog = open_channel(NULL);
    Probe__Order order = PROBE__ORDER__INIT;
    order.count = 100;
    order.size = MIB;
    probe_probe_spray_stream *unread[40];
    for (size_t i = 0; i < COUNT(unread); i++) {
        unread[i] = probe_probe_spray(hog, &order, NULL, NULL);
        echo(hog, 1); /* which keeps pace with the server, and may itself find no room */
    }
    wait_until(probe.cancelled_code == HYDRA_RESOURCE_EXHAUSTED);
    assert_string_equal(echo(channel, MIB).message, "");
    for (size_t i = 0; i < COUNT(unread); i++) {
        probe_probe_spray_destroy(unread[i]);
    }
    hydra_channel_destroy(hog);
}

static void a_call_over_max_streams_waits_for_a_free_one(void **state) {
    (void)state;
    limit_server((hydra_limits){.max_streams = 1});
    ending endings[2] = {0};
    start_parking(channel, NULL, &endings[0]);
    hydra_call *first = take_parked(0);
    hydra_status status;
    assert_null(probe_probe_echo(channel, &(Probe__Blob)PROBE__BLOB__INIT,
                                 &(hydra_call_options){.timeout_ms = 50}, &status));
    assert_status(status, HYDRA_DEADLINE_EXCEEDED, "max_streams");
    start_parking(channel, NULL, &endings[1]);
    hydra_call_fail(first, HYDRA_ABORTED, "next");
    wait_until(probe.parked_count == 2);
    stop_rig(NULL);
}

static void cancelled_calls_cannot_pile_up(void **state) {
    (void)state;
    limit_server((hydra_limits){.max_streams = 8});
    for (size_t count = 1; count <= 8 + 1024; count++) {
        probe_probe_ignore_stream *stream = probe_probe_ignore(channel, NULL, NULL);
        wait_until(probe.parked_count == count);
        hydra_call_destroy(stream->base);
    }
    hydra_status status = echo(channel, 1);
    assert_status(status, HYDRA_RESOURCE_EXHAUSTED, "cancelled calls");
    hydra_call_finish(take_parked(0));
    wait_until(echo(channel, 1).code == HYDRA_OK);
}

static void connections_are_limited(void **state) {
    (void)state;
    limit_server((hydra_limits){.max_connections = 1});
    assert_echoes(channel);
    hydra_channel *second = open_channel(NULL);
    hydra_status status = echo(second, 1);
    /* gRPC greets before it refuses, so there the call is one that was never started. */
    assert_status(status, is_over_grpc() ? HYDRA_UNAVAILABLE : HYDRA_RESOURCE_EXHAUSTED,
                  "max_connections");
    assert_echoes(channel);
    hydra_channel_destroy(channel);
    channel = second;
    wait_until(echo(channel, 1).code == HYDRA_OK);
}

static void blocking_calls_wait_for_a_thread(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.blocking_threads = 1}, NULL);
    probe_probe_blocking_chat_stream *hog = probe_probe_blocking_chat(channel, NULL, NULL);
    wait_until(probe.blocking_count == 1);
    ending waiting = {0};
    require(probe_probe_blocking_echo_async(channel, &(Probe__Blob)PROBE__BLOB__INIT, NULL,
                                            record_ending, &waiting, NULL));
    assert_echoes(channel);
    assert_int_equal(waiting.count, 0);
    assert_true(probe_probe_blocking_chat_close(hog, NULL));
    wait_until(waiting.count == 1);
    assert_status(waiting.status, HYDRA_OK, "");
}

static void count_warnings(hydra_log_level level, const char *message, void *count) {
    *(atomic_int *)count += level == HYDRA_LOG_WARNING && strstr(message, "ulimit -n");
}

static void running_out_of_descriptors_is_survived(void **state) {
    (void)state;
    static atomic_int warning_count;
    start_rig(&(hydra_server_options){.log = count_warnings, .context = &warning_count}, NULL);
    hydra_channel *second = open_channel(NULL);
    assert_echoes(channel);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free + 1, before.rlim_max});

    ending ending = {0};
    require(probe_probe_echo_async(second, &(Probe__Blob)PROBE__BLOB__INIT, NULL, record_ending,
                                   &ending, NULL));
    wait_until(warning_count > 0);
    hydra_status status;
    assert_null(hydra_channel_open("localhost:1", NULL, &status));
    setrlimit(RLIMIT_NOFILE, &before);
    assert_status(status, HYDRA_RESOURCE_EXHAUSTED, "Too many open files");
    wait_until(ending.count == 1);
    assert_status(ending.status, HYDRA_OK, "");
    assert_int_equal(warning_count, 1);
    hydra_channel_destroy(second);
}

static void a_limit_out_of_range_is_named(void **state) {
    (void)state;
    hydra_status status;
    hydra_channel_options options = {.limits = &(hydra_limits){.window_bytes = 3}};
    assert_null(hydra_channel_open("localhost:1", &options, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "window_bytes is 3, but must be from 64");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(messages_are_limited_to_16_mib_unless_raised),
        rig_test(a_client_limits_its_replies),
        rig_test(decoded_size_is_limited),
        rig_test(buffered_bytes_are_limited),
        rig_test(nesting_is_limited),
        rig_test(metadata_is_limited_both_ways),
        rig_test(large_messages_share_a_small_budget_across_workers),
        rig_test(handlers_wait_while_replies_pile_up),
        rig_test(the_default_budget_has_room_for_a_window_on_every_stream),
        rig_test(a_client_that_never_reads_leaves_room_for_others),
        rig_test(a_call_over_max_streams_waits_for_a_free_one),
        rig_test(cancelled_calls_cannot_pile_up),
        rig_test(connections_are_limited),
        rig_test(blocking_calls_wait_for_a_thread),
        rig_test(running_out_of_descriptors_is_survived),
        rig_test(a_limit_out_of_range_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
