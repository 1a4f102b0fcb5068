/* Unary calls: replies, statuses and metadata. */
#include "tests/rpc/core/rig.h"

static void messages_of_every_size_come_back_whole(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    size_t sizes[] = {0,         1,       64 * KIB - 5, 64 * KIB - 4, 64 * KIB, 256 * KIB - 36,
                      256 * KIB, 15 * MIB};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        hydra_status status = echo(channel, sizes[i]);
        assert_status(status, HYDRA_OK, "");
    }
}

static void every_status_code_reaches_the_client(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    Probe__Blob request = PROBE__BLOB__INIT;
    request.text = "fail";
    for (request.number = 0; request.number <= HYDRA_UNAUTHENTICATED + 1; request.number++) {
        hydra_status status;
        bool is_error = request.number > 0 && request.number <= HYDRA_UNAUTHENTICATED;
        assert_null(probe_probe_echo(channel, &request, NULL, &status));
        assert_int_equal(status.code, is_error ? request.number : HYDRA_UNKNOWN);
        assert_string_equal(status.message, "as asked ✓");
    }
}

static void metadata_and_details_travel_both_ways(void **state) {
    (void)state;
    hydra_metadata *always = hydra_metadata_create();
    hydra_metadata_add(always, "user", "ann");
    start_rig(NULL, &(hydra_channel_options){.metadata = always});
    hydra_metadata_destroy(always);

    hydra_metadata *own = hydra_metadata_create();
    hydra_metadata_add_bytes(own, HYDRA_STATUS_DETAILS_KEY, "\0\1\xff", 3);
    Probe__Blob request = PROBE__BLOB__INIT;
    request.number = HYDRA_NOT_FOUND;
    for (int fails = 0; fails <= 1; fails++) {
        request.text = fails ? "fail" : "";
        hydra_call_options options = {.metadata = own,
                                      .headers = hydra_metadata_create(),
                                      .trailers = hydra_metadata_create()};
        Probe__Blob *reply = probe_probe_echo(channel, &request, &options, NULL);
        assert_int_equal(reply == NULL, fails);
        size_t size_bytes;
        assert_string_equal(hydra_metadata_get(options.headers, "user", NULL), "ann");
        assert_memory_equal(
            hydra_metadata_get(options.trailers, HYDRA_STATUS_DETAILS_KEY, &size_bytes), "\0\1\xff",
            3);
        assert_int_equal(size_bytes, 3);
        hydra_message_free(reply);
        hydra_metadata_destroy(options.headers);
        hydra_metadata_destroy(options.trailers);
    }
    hydra_metadata_destroy(own);
}

static hydra_status call_raw(const char *name, const char *bytes) {
    hydra_method method = {name, &hydra_raw_message_descriptor, &hydra_raw_message_descriptor, 0};
    hydra_raw_message request = HYDRA_RAW_MESSAGE_INIT;
    request.data = (const uint8_t *)bytes;
    request.size_bytes = strlen(bytes);
    hydra_status status;
    hydra_message_free(hydra_stub_call(channel, &method, &request.base, NULL, 0, &status));
    return status;
}

static void what_is_not_served_is_unimplemented(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    const char *cases[][2] = {
        {"probe.Probe/Missing", "probe.Probe/Missing is not implemented"},
        {"probe.Probe/Other", "has no method Other"},
        {"probe.Other/Echo", "no service probe.Other"},
        {"no-slash", "is not a method's name"},
        {is_over_grpc() ? "probe.Probe/?[2J" : "probe.Probe/\033[2J", "has no method ?[2J"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        hydra_status status = call_raw(cases[i][0], "");
        assert_status(status, HYDRA_UNIMPLEMENTED, cases[i][1]);
    }
}

static void a_bad_request_never_reaches_its_handler(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    const char *methods[] = {"probe.Probe/Park", "probe.Probe/BlockingEcho", "probe.Probe/Chat"};
    for (size_t i = 0; i < COUNT(methods); i++) {
        hydra_status status = call_raw(methods[i], "\x1a\x02\xf0\x80");
        assert_status(status, HYDRA_INVALID_ARGUMENT, "text");
    }
    assert_int_equal(probe.parked_count, 0);
    assert_echoes(channel);
}

static void a_handlers_mistakes_become_statuses(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    ending endings[2] = {0};
    start_parking(channel, NULL, &endings[0]);
    hydra_call_finish(take_parked(0));
    start_parking(channel, NULL, &endings[1]);
    probe_probe_park_reply((probe_probe_park_call *)take_parked(1), &(Probe__Blob){.number = 1});
    wait_until(endings[0].count == 1 && endings[1].count == 1);
    assert_status(endings[0].status, HYDRA_INTERNAL, "no reply");
    assert_status(endings[1].status, HYDRA_INTERNAL, "__INIT");
}

static void a_call_that_cannot_start_runs_no_callback(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    ending ending = {0};
    hydra_status status;
    Probe__Blob request = PROBE__BLOB__INIT;
    assert_false(probe_probe_echo_async(channel, NULL, NULL, record_ending, &ending, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "probe.Blob");
    assert_false(probe_probe_echo_async(channel, &request, &(hydra_call_options){.timeout_ms = -5},
                                        record_ending, &ending, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "timeout_ms");
    stop_rig(NULL);
    assert_int_equal(ending.count, 0);
}

static void *call_many_times(void *failure_count) {
    Probe__Blob request = PROBE__BLOB__INIT;
    for (request.number = 0; request.number < 300; request.number++) {
        Probe__Blob *reply = request.number % 2
                                 ? probe_probe_echo(channel, &request, NULL, NULL)
                                 : probe_probe_blocking_echo(channel, &request, NULL, NULL);
        *(atomic_int *)failure_count += !reply || reply->number != request.number;
        hydra_message_free(reply);
    }
    return NULL;
}

static void many_threads_share_a_channel(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    pthread_t threads[8];
    atomic_int failure_count = 0;
    for (size_t i = 0; i < COUNT(threads); i++) {
        pthread_create(&threads[i], NULL, call_many_times, &failure_count);
    }
    for (size_t i = 0; i < COUNT(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(failure_count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(messages_of_every_size_come_back_whole),
        rig_test(every_status_code_reaches_the_client),
        rig_test(metadata_and_details_travel_both_ways),
        rig_test(what_is_not_served_is_unimplemented),
        rig_test(a_bad_request_never_reaches_its_handler),
        rig_test(a_handlers_mistakes_become_statuses),
        rig_test(a_call_that_cannot_start_runs_no_callback),
        rig_test(many_threads_share_a_channel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
