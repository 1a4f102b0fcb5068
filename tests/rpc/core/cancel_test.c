/* Deadlines, cancels, and what may safely happen after them. */
#include "tests/rpc/core/rig.h"

/* This thread is not the call's, and the client has long gone. */
static void reply_late(hydra_call *call, hydra_code expected_reason) {
    wait_until(probe.cancelled_count == 1);
    hydra_status reason;
    assert_true(hydra_call_is_cancelled(call, &reason));
    /* gRPC's reset does not say why, and may come just before the server's own timer. */
    if (!(is_over_grpc() && expected_reason == HYDRA_DEADLINE_EXCEEDED &&
          reason.code == HYDRA_CANCELLED)) {
        assert_int_equal(reason.code, expected_reason);
    }
    assert_int_equal(probe.cancelled_code, reason.code);
    assert_string_equal(probe.last_parked_request->text, "parked");
    assert_int_equal(probe.done_count, 0);
    probe_probe_park_reply((probe_probe_park_call *)call, probe.last_parked_request);
    wait_until(probe.done_count == 1);
}

static void a_deadline_reaches_the_handler_and_a_late_reply_is_harmless(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    assert_echoes(channel);
    ending ending = {0};
    start_parking(channel, &(hydra_call_options){.timeout_ms = 1000}, &ending);
    hydra_call *call = take_parked(0);
    assert_in_range(hydra_call_time_left_ms(call), 0, 1000);
    wait_until(ending.count == 1);
    assert_status(ending.status, HYDRA_DEADLINE_EXCEEDED, "probe.Probe/Park");
    wait_until(hydra_call_time_left_ms(call) == 1);
    reply_late(call, HYDRA_DEADLINE_EXCEEDED);
    assert_echoes(channel);
    assert_int_equal(ending.count, 1);
}

static void a_cancel_reaches_the_handler_and_a_late_reply_is_harmless(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    ending ending = {0};
    hydra_canceller *canceller = hydra_canceller_create();
    start_parking(channel, &(hydra_call_options){.canceller = canceller}, &ending);
    hydra_call *call = take_parked(0);
    assert_int_equal(hydra_call_time_left_ms(call), HYDRA_UNLIMITED);
    assert_false(hydra_call_is_cancelled(call, NULL));
    hydra_canceller_cancel(canceller);
    hydra_canceller_destroy(canceller);
    reply_late(call, HYDRA_CANCELLED);
    assert_echoes(channel);
    assert_int_equal(ending.count, 1);
    assert_status(ending.status, HYDRA_CANCELLED, "");
}

static void a_reply_after_the_server_is_destroyed_is_harmless(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    ending ending = {0};
    start_parking(channel, NULL, &ending);
    hydra_call *call = take_parked(0);
    hydra_server_destroy(server);
    server = NULL;
    assert_non_null(strstr(hydra_call_peer(call)->address, "127.0.0.1:"));
    reply_late(call, HYDRA_UNAVAILABLE);
    wait_until(ending.count == 1);
    assert_status(ending.status, HYDRA_UNAVAILABLE, "");
}

static void *cancel_when_parked(void *canceller) {
    while (probe.parked_count == 0) {
        sched_yield();
    }
    hydra_canceller_cancel(canceller);
    return NULL;
}

static void a_canceller_interrupts_a_blocking_call_and_later_ones(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    hydra_call_options options = {.canceller = hydra_canceller_create()};
    pthread_t thread;
    pthread_create(&thread, NULL, cancel_when_parked, options.canceller);
    Probe__Blob request = PROBE__BLOB__INIT;
    for (int i = 0; i < 2; i++) {
        hydra_status status;
        assert_null(probe_probe_park(channel, &request, &options, &status));
        assert_status(status, HYDRA_CANCELLED, "");
    }
    pthread_join(thread, NULL);
    hydra_canceller_destroy(options.canceller);
    assert_echoes(channel);
    assert_int_equal(probe.parked_count, 1);
}

static void destroying_a_stream_wakes_its_blocking_handler(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    probe_probe_blocking_chat_stream *stream = probe_probe_blocking_chat(channel, NULL, NULL);
    wait_until(probe.blocking_count == 1);
    hydra_call_destroy(stream->base);
    wait_until(probe.blocking_count == 0);
    assert_int_equal(probe.cancelled_code, HYDRA_CANCELLED);
}

static void destroying_a_channel_ends_its_calls_before_it_returns(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    ending endings[20] = {0};
    probe_probe_chat_stream *stream = probe_probe_chat(channel, NULL, NULL);
    for (size_t i = 0; i < COUNT(endings); i++) {
        start_parking(channel, NULL, &endings[i]);
        wait_until(i >= 10 || probe.parked_count > i);
    }
    hydra_channel_destroy(channel);
    channel = NULL;
    for (size_t i = 0; i < COUNT(endings); i++) {
        assert_int_equal(endings[i].count, 1);
        assert_status(endings[i].status, HYDRA_CANCELLED, "channel was destroyed");
    }
    hydra_status status;
    assert_null(probe_probe_chat_read(stream));
    assert_false(probe_probe_chat_close(stream, &status));
    assert_status(status, HYDRA_CANCELLED, "channel was destroyed");
}

static void park_again(const Probe__Blob *reply, const hydra_status *status, void *refusal) {
    (void)reply;
    (void)status;
    if (probe_probe_park_async(channel, &(Probe__Blob)PROBE__BLOB__INIT, NULL, park_again, refusal,
                               refusal)) {
        hydra_status_set(refusal, HYDRA_OK, "started again");
    }
}

static void a_callback_cannot_keep_a_destroyed_channel_busy(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    hydra_status refusal;
    park_again(NULL, NULL, &refusal);
    stop_rig(NULL);
    assert_status(refusal, HYDRA_CANCELLED, "being destroyed");
}

static void destroy_channel(const Probe__Blob *reply, const hydra_status *status, void *ending) {
    hydra_channel_destroy(channel);
    channel = NULL;
    record_ending(reply, status, ending);
}

static void a_channel_may_be_destroyed_from_its_own_callback(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    ending first = {0};
    ending other = {0};
    Probe__Blob request = PROBE__BLOB__INIT;
    require(probe_probe_park_async(channel, &request, NULL, destroy_channel, &first, NULL));
    start_parking(channel, NULL, &other);
    hydra_call_fail(take_parked(0), HYDRA_ABORTED, "now");
    wait_until(first.count == 1 && other.count == 1);
    assert_status(other.status, HYDRA_CANCELLED, "channel was destroyed");
}

#define RACE_COUNT 2000

static void destroy_stream(probe_probe_chat_stream *stream, const hydra_status *status,
                           void *count) {
    (void)status;
    hydra_call_destroy(stream->base);
    ++*(atomic_int *)count;
}

static void done_may_destroy_a_stream_that_another_thread_has_just_ended(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    atomic_int count = 0;
    for (int i = 0; i < RACE_COUNT; i++) {
        probe_probe_chat_stream *stream = probe_probe_chat_async(
            channel, NULL, &(probe_probe_chat_callbacks){.done = destroy_stream}, &count, NULL);
        (i % 2 ? hydra_call_cancel : hydra_call_close_send)(stream->base);
    }
    wait_until(count == RACE_COUNT);
}

static void *reply_to_all(void *is_over) {
    Probe__Blob reply = PROBE__BLOB__INIT;
    for (size_t next = 0; !*(atomic_bool *)is_over;) {
        if (next < probe.parked_count) {
            hydra_call *call = atomic_exchange(&probe.parked[next++], NULL);
            probe_probe_park_reply((probe_probe_park_call *)call, &reply);
        } else {
            sched_yield();
        }
    }
    return NULL;
}

static void a_reply_a_cancel_and_a_deadline_may_race(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    static ending endings[RACE_COUNT];
    atomic_bool is_over = false;
    pthread_t replier;
    pthread_create(&replier, NULL, reply_to_all, &is_over);
    uint64_t seed = 5;
    for (size_t i = 0; i < RACE_COUNT; i++) {
        hydra_call_options options = {.timeout_ms = 1, .canceller = hydra_canceller_create()};
        start_parking(channel, &options, &endings[i]);
        for (uint32_t turns = next_random(&seed) % 8; turns > 0 && endings[i].count == 0; turns--) {
            sched_yield();
        }
        hydra_canceller_cancel(options.canceller);
        hydra_canceller_destroy(options.canceller);
    }
    assert_echoes(channel);
    wait_until((size_t)probe.done_count == probe.parked_count);
    is_over = true;
    pthread_join(replier, NULL);
    stop_rig(NULL);
    for (size_t i = 0; i < RACE_COUNT; i++) {
        assert_int_equal(endings[i].count, 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(a_deadline_reaches_the_handler_and_a_late_reply_is_harmless),
        rig_test(a_cancel_reaches_the_handler_and_a_late_reply_is_harmless),
        rig_test(a_reply_after_the_server_is_destroyed_is_harmless),
        rig_test(a_canceller_interrupts_a_blocking_call_and_later_ones),
        rig_test(destroying_a_stream_wakes_its_blocking_handler),
        rig_test(destroying_a_channel_ends_its_calls_before_it_returns),
        rig_test(a_callback_cannot_keep_a_destroyed_channel_busy),
        rig_test(a_channel_may_be_destroyed_from_its_own_callback),
        rig_test(done_may_destroy_a_stream_that_another_thread_has_just_ended),
        rig_test(a_reply_a_cancel_and_a_deadline_may_race),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
