/* Which calls are repeated, with what, and within which limits. */
#include "tests/rpc/core/fleet.h"

static const hydra_call_options plain;

/* Valid until the next use. */
static const hydra_method *idempotent(const hydra_method *method) {
    static hydra_method marked;
    marked = *method;
    marked.flags |= HYDRA_IDEMPOTENT;
    return &marked;
}

/* The channel is connected to the first server, and the second is its spare. */
static void start_pair(hydra_channel_options options, const hydra_limits *first_limits) {
    start_replica(&fleet[0], first_limits);
    open_fleet_channel(options);
    assert_echoes(channel);
    start_replica(&fleet[1], NULL);
    fleet[0].call_count = 0;
}

static void a_call_that_no_server_started_moves_to_another(void **state) {
    (void)state;
    start_pair((hydra_channel_options){.retry_budget = 1}, &(hydra_limits){.max_streams = 1});
    hydra_call *blocker = begin_call(&probe_probe_park_method, 1, plain);
    wait_until(fleet[0].probe.parked_count == 1);
    hydra_call *held_back[10];
    for (size_t i = 0; i < COUNT(held_back); i++) {
        held_back[i] = begin_call(&probe_probe_echo_method, i * KIB, plain);
    }
    hydra_server_shutdown(fleet[0].server, HYDRA_UNLIMITED);
    for (size_t i = 0; i < COUNT(held_back); i++) {
        ProtobufCMessage *reply;
        require(hydra_stub_close(held_back[i], &reply, NULL));
        assert_true(is_pattern(((Probe__Blob *)reply)->data, i * KIB));
        hydra_message_free(reply);
    }
    stop_replica(&fleet[0]);
    assert_int_equal(end_call(blocker).code, HYDRA_UNAVAILABLE);
    assert_int_equal(fleet[1].call_count, COUNT(held_back));
}

static void an_idempotent_call_outlives_its_server(void **state) {
    (void)state;
    start_pair((hydra_channel_options){0}, NULL);
    hydra_call *call = begin_call(idempotent(&probe_probe_park_method), 700 * KIB, plain);
    wait_until(fleet[0].probe.parked_count == 1);
    stop_replica(&fleet[0]);
    hydra_call *second = take_parked_at(&fleet[1], 0);
    const Probe__Blob *request = fleet[1].probe.last_parked_request;
    assert_true(is_pattern(request->data, 700 * KIB));
    hydra_stub_reply(second, &request->base);
    assert_int_equal(end_call(call).code, HYDRA_OK);
}

typedef struct sightings {
    atomic_int start_count;
    atomic_int end_count;
    atomic_int last_code;
} sightings;

static bool count_start(hydra_interception *seen, hydra_status *refusal, void *counts) {
    (void)refusal;
    ((sightings *)counts)->start_count++;
    return hydra_metadata_add(seen->metadata, "stamp", "added") == HYDRA_OK;
}

static void count_end(const hydra_interception *seen, const hydra_status *status, void *counts) {
    (void)seen;
    ((sightings *)counts)->last_code = (int)status->code;
    ((sightings *)counts)->end_count++;
}

static void interceptors_see_a_repeated_call_once(void **state) {
    (void)state;
    static sightings counts;
    hydra_interceptor counter = {count_start, count_end, &counts};
    start_pair((hydra_channel_options){.interceptors = &counter, .interceptor_count = 1}, NULL);
    counts.start_count = counts.end_count = 0;
    hydra_call *call = begin_call(idempotent(&probe_probe_park_method), KIB, plain);
    wait_until(fleet[0].probe.parked_count == 1);
    stop_replica(&fleet[0]);
    hydra_call *second = take_parked_at(&fleet[1], 0);
    assert_string_equal(hydra_metadata_get(hydra_call_metadata(second), "stamp", NULL), "added");
    assert_int_equal(counts.end_count, 0);
    hydra_call_fail(second, HYDRA_ABORTED, "at last");
    assert_int_equal(end_call(call).code, HYDRA_ABORTED);
    assert_int_equal(counts.start_count, 1);
    assert_int_equal(counts.end_count, 1);
    assert_int_equal(counts.last_code, HYDRA_ABORTED);
}

static void a_compressed_request_is_repeated_compressed(void **state) {
    (void)state;
    start_pair((hydra_channel_options){0}, NULL);
    hydra_call *call = begin_call(idempotent(&probe_probe_park_method), KIB,
                                  (hydra_call_options){.compress = true});
    wait_until(fleet[0].probe.parked_count == 1);
    stop_replica(&fleet[0]);
    wait_until(fleet[1].probe.parked_count == 1);
    assert_true(hydra_call_was_compressed(fleet[1].probe.parked[0]));
    assert_true(is_pattern(((const Probe__Blob *)fleet[1].probe.last_parked_request)->data, KIB));
    hydra_call_destroy(call);
}

static void a_stream_of_requests_is_replayed_whole(void **state) {
    (void)state;
    /* The small window leaves most of them unsent when the server goes. */
    start_pair((hydra_channel_options){0}, &(hydra_limits){.window_bytes = 1000});
    hydra_call *call = begin_call(idempotent(&probe_probe_ignore_method), 0, plain);
    Probe__Blob blob = PROBE__BLOB__INIT;
    blob.data = pattern(4 * KIB);
    for (; blob.number < 50; blob.number++) {
        assert_true(hydra_stub_send_wait(call, &blob.base));
    }
    wait_until(fleet[0].probe.parked_count == 1);
    stop_replica(&fleet[0]);
    hydra_call *second = take_parked_at(&fleet[1], 0);
    for (uint64_t expected = 0; expected < 500; expected++, blob.number++) {
        assert_true(hydra_stub_send_wait(call, &blob.base));
        const Probe__Blob *received = (const Probe__Blob *)hydra_stub_receive(second);
        require(received);
        assert_int_equal(received->number, expected);
    }
    hydra_call_finish(second);
    assert_int_equal(end_call(call).code, HYDRA_OK);
}

static void a_call_is_not_repeated_after_a_reply(void **state) {
    (void)state;
    start_pair((hydra_channel_options){0}, NULL);
    hydra_call *call = begin_call(idempotent(&probe_probe_chat_method), 0, plain);
    Probe__Blob blob = PROBE__BLOB__INIT;
    assert_true(hydra_stub_send_wait(call, &blob.base));
    assert_non_null(hydra_stub_receive(call));
    stop_replica(&fleet[0]);
    assert_int_equal(end_call(call).code, HYDRA_UNAVAILABLE);
    assert_int_equal(fleet[1].call_count, 0);
}

static int count_attempts(const hydra_method *method, size_t size_bytes) {
    fleet[0].call_count = 0;
    fleet[0].refusals_left = 1000;
    hydra_status status = end_call(begin_call(method, size_bytes, plain));
    assert_status(status, fleet[0].refusal, "not now");
    fleet[0].refusals_left = 0;
    return fleet[0].call_count;
}

static void the_method_the_code_and_the_size_decide(void **state) {
    (void)state;
    start_pair((hydra_channel_options){.max_replay_bytes = 2 * KIB}, NULL);
    const hydra_method *method = idempotent(&probe_probe_echo_method);
    assert_int_equal(count_attempts(&probe_probe_echo_method, 1), 1);
    assert_int_equal(count_attempts(method, 1), 5);
    assert_int_equal(count_attempts(method, 2000), 5);
    assert_int_equal(count_attempts(method, 2 * KIB), 1);
    fleet[0].refusal = HYDRA_INTERNAL;
    assert_int_equal(count_attempts(method, 1), 1);
}

static void the_budget_runs_out_and_is_earned_back(void **state) {
    (void)state;
    start_pair((hydra_channel_options){.max_attempts = 3, .retry_budget = 3}, NULL);
    const hydra_method *method = idempotent(&probe_probe_echo_method);
    assert_int_equal(count_attempts(method, 1), 3);
    assert_int_equal(count_attempts(method, 1), 2);
    assert_int_equal(count_attempts(method, 1), 1);
    for (int i = 0; i < 10; i++) {
        assert_echoes(channel);
    }
    assert_int_equal(count_attempts(method, 1), 2);
}

static void a_deadline_or_a_cancel_ends_endless_repeats(void **state) {
    (void)state;
    start_pair((hydra_channel_options){.max_attempts = HYDRA_UNLIMITED}, NULL);
    fleet[0].refusals_left = 1000;
    const hydra_method *method = idempotent(&probe_probe_echo_method);
    hydra_code code = end_call(begin_call(method, 1, (hydra_call_options){.timeout_ms = 100})).code;
    assert_true(code == HYDRA_UNAVAILABLE || code == HYDRA_DEADLINE_EXCEEDED);
    hydra_call *call = begin_call(method, 4 * KIB, plain);
    wait_until(fleet[0].call_count > 7);
    hydra_call_cancel(call);
    assert_int_equal(end_call(call).code, HYDRA_CANCELLED);
}

static void on_event(hydra_call *call, const hydra_event *event, const void *callbacks,
                     void *context) {
    (void)call;
    (void)callbacks;
    if (event->type == HYDRA_EVENT_DONE) {
        const Probe__Blob *reply = (const Probe__Blob *)event->message;
        record_ending(reply && is_pattern(reply->data, 100) ? reply : NULL, event->status, context);
    }
}

/* A call made inside the loop is encoded straight into the connection's output. */
static void call_from_callback(const Probe__Blob *reply, const hydra_status *status,
                               void *context) {
    (void)status;
    fleet[0].refusals_left = 2;
    hydra_listener listener = {.dispatch = on_event, .context = context};
    require(hydra_stub_call_async(channel, idempotent(&probe_probe_echo_method), &reply->base,
                                  &listener, NULL, 0, NULL));
}

static void a_call_from_a_callback_is_repeated_and_ends_once(void **state) {
    (void)state;
    start_pair((hydra_channel_options){0}, NULL);
    ending ending = {0};
    Probe__Blob request = PROBE__BLOB__INIT;
    request.data = pattern(100);
    require(probe_probe_echo_async(channel, &request, NULL, call_from_callback, &ending, NULL));
    wait_until(ending.count > 0);
    stop_rig(NULL);
    assert_int_equal(ending.count, 1);
    assert_status(ending.status, HYDRA_OK, "");
    assert_int_equal(fleet[0].call_count, 4);
}

static void a_bad_limit_is_named(void **state) {
    (void)state;
    hydra_status status;
    assert_null(hydra_channel_open(":1", &(hydra_channel_options){.max_attempts = -7}, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "max_attempts is -7");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        fleet_test(a_call_that_no_server_started_moves_to_another),
        fleet_test(an_idempotent_call_outlives_its_server),
        fleet_test(interceptors_see_a_repeated_call_once),
        fleet_test(a_compressed_request_is_repeated_compressed),
        fleet_test(a_stream_of_requests_is_replayed_whole),
        fleet_test(a_call_is_not_repeated_after_a_reply),
        fleet_test(the_method_the_code_and_the_size_decide),
        fleet_test(the_budget_runs_out_and_is_earned_back),
        fleet_test(a_deadline_or_a_cancel_ends_endless_repeats),
        fleet_test(a_call_from_a_callback_is_repeated_and_ends_once),
        cmocka_unit_test(a_bad_limit_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
