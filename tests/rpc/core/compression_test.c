/* Compressed messages. */
#include "tests/rpc/core/rig.h"

static const hydra_call_options compressing = {.compress = true};

static void compressed_requests_of_every_size_arrive_whole(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    size_t sizes[] = {0, 1, 5000, 300 * KIB, 15 * MIB};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        Probe__Blob request = PROBE__BLOB__INIT;
        request.data = pattern(sizes[i]);
        Probe__Blob *reply = i % 2
                                 ? probe_probe_echo(channel, &request, &compressing, NULL)
                                 : probe_probe_blocking_echo(channel, &request, &compressing, NULL);
        require(reply && is_pattern(reply->data, sizes[i]));
        hydra_message_free(reply);
    }
}

static void each_end_chooses_for_each_message(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    probe_probe_ignore_stream *stream = probe_probe_ignore(channel, &compressing, NULL);
    probe_probe_ignore_call *call = (probe_probe_ignore_call *)take_parked(0);
    Probe__Blob blob = PROBE__BLOB__INIT;
    blob.data = pattern(100 * KIB);
    for (int round = 0; round < 4; round++) {
        hydra_call_set_compression(stream->base, round & 1);
        hydra_call_set_compression(call->base, round & 2);
        require(probe_probe_ignore_write_wait(stream, &blob));
        const Probe__Blob *request = probe_probe_ignore_receive(call);
        require(request && probe_probe_ignore_send_wait(call, request));
        const Probe__Blob *reply = probe_probe_ignore_read(stream);
        require(reply && is_pattern(reply->data, 100 * KIB));
        assert_int_equal(hydra_call_was_compressed(call->base), (round & 1) != 0);
        assert_int_equal(hydra_call_was_compressed(stream->base), (round & 2) != 0);
    }
    hydra_call_finish(call->base);
    assert_true(probe_probe_ignore_close(stream, NULL));
}

static void a_message_is_sent_plain_where_the_peer_was_not_told_of_gzip(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    probe_probe_ignore_stream *stream = probe_probe_ignore(channel, NULL, NULL);
    hydra_call_set_compression(stream->base, true);
    Probe__Blob blob = PROBE__BLOB__INIT;
    blob.data = pattern(MIB);
    probe_probe_ignore_call *call = (probe_probe_ignore_call *)take_parked(0);
    for (int round = 0; round < 3; round++) {
        require(probe_probe_ignore_write_wait(stream, &blob));
        const Probe__Blob *request = probe_probe_ignore_receive(call);
        require(request && is_pattern(request->data, MIB));
        assert_int_equal(hydra_call_was_compressed(call->base), !is_over_grpc());
    }
    hydra_call_finish(call->base);
    assert_true(probe_probe_ignore_close(stream, NULL));
}

static void a_small_message_that_expands_past_the_limit_is_refused(void **state) {
    (void)state;
    hydra_limits limits = {.max_message_bytes = MIB, .max_buffered_bytes = 3 * MIB};
    start_rig(&(hydra_server_options){.limits = &limits}, NULL);
    Probe__Blob request = PROBE__BLOB__INIT;
    request.data = (ProtobufCBinaryData){30 * MIB, calloc(30, MIB)};
    hydra_status status;
    assert_null(probe_probe_echo(channel, &request, &compressing, &status));
    free(request.data.data);
    assert_status(status, HYDRA_RESOURCE_EXHAUSTED,
                  "expands past the receiver's max_message_bytes");
    assert_echoes(channel);
}

static void compressed_requests_that_handlers_hold_count_against_the_budget(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.limits = &(hydra_limits){.max_buffered_bytes = 16 * MIB}},
              NULL);
    Probe__Blob request = PROBE__BLOB__INIT;
    request.data = (ProtobufCBinaryData){MIB, calloc(1, MIB)};
    static ending endings[20];
    for (size_t i = 0; i < COUNT(endings); i++) {
        require(probe_probe_park_async(channel, &request, &compressing, record_ending, &endings[i],
                                       NULL));
        wait_until(endings[i].count == 1 || probe.parked_count > i);
    }
    free(request.data.data);
    assert_status(endings[COUNT(endings) - 1].status, HYDRA_RESOURCE_EXHAUSTED,
                  "max_buffered_bytes");
    assert_in_range(probe.parked_count, 1, 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(compressed_requests_that_handlers_hold_count_against_the_budget),
        rig_test(compressed_requests_of_every_size_arrive_whole),
        rig_test(each_end_chooses_for_each_message),
        rig_test(a_message_is_sent_plain_where_the_peer_was_not_told_of_gzip),
        rig_test(a_small_message_that_expands_past_the_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
