/* Streaming calls and their flow control. */
#include "rpc/core/call.h"
#include "tests/rpc/core/rig.h"

static probe_probe_spray_stream *order_spray(uint64_t count, uint64_t size, hydra_code code) {
    Probe__Order order = PROBE__ORDER__INIT;
    order.count = count;
    order.size = size;
    order.code = (int32_t)code;
    return probe_probe_spray(channel, &order, NULL, NULL);
}

static void read_spray(probe_probe_spray_stream *stream, uint64_t count, size_t size_bytes) {
    for (uint64_t number = 0; number < count; number++) {
        const Probe__Blob *blob = probe_probe_spray_read(stream);
        require(blob && blob->number == number && is_pattern(blob->data, size_bytes));
    }
    assert_null(probe_probe_spray_read(stream));
}

static void replies_come_in_order_before_the_status(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    const size_t shapes[][2] = {{0, 0}, {30000, 0}, {300, 5000}, {5, MIB}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        hydra_status status;
        probe_probe_spray_stream *stream = order_spray(shapes[i][0], shapes[i][1], HYDRA_ABORTED);
        read_spray(stream, shapes[i][0], shapes[i][1]);
        assert_false(probe_probe_spray_close(stream, &status));
        assert_status(status, HYDRA_ABORTED, "as ordered");
    }
}

static void closing_drops_unread_replies(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    assert_true(probe_probe_spray_close(order_spray(200, 64 * KIB, HYDRA_OK), NULL));
}

static void requests_stream_to_a_blocking_handler(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    for (uint64_t count = 0; count <= 3000; count += 3000) {
        probe_probe_gather_stream *stream = probe_probe_gather(channel, NULL, NULL);
        Probe__Blob blob = PROBE__BLOB__INIT;
        blob.data = pattern(KIB);
        for (blob.number = 1; blob.number <= count; blob.number++) {
            require(probe_probe_gather_write_wait(stream, &blob));
        }
        Probe__Blob *sum = probe_probe_gather_close(stream, NULL);
        require(sum);
        assert_int_equal(sum->number, count * (count + 1) / 2);
        hydra_message_free(sum);
    }
}

/* With so small a budget, a stream that buffered without bound would fail at once. */
static const hydra_limits small_budget = {.max_buffered_bytes = 2 * MIB};

static void an_unread_reply_stream_blocks_no_other_call_and_holds_little(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.limits = &small_budget},
              &(hydra_channel_options){.limits = &small_budget});
    probe_probe_spray_stream *unread = order_spray(4000, 16 * KIB, HYDRA_OK);
    wait_until(probe.full_count > 0);
    for (int i = 0; i < 50; i++) {
        hydra_status status = echo(channel, 300 * KIB);
        assert_status(status, HYDRA_OK, "");
    }
    /* One window and one send queue, of 256 KiB each, and a message more for each. */
    assert_in_range(probe.sprayed_count, 1, 2 * (256 / 16 + 1));
    read_spray(unread, 4000, 16 * KIB);
    assert_true(probe_probe_spray_close(unread, NULL));
}

static void an_unread_request_stream_fills_up_and_blocks_no_other_call(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.limits = &small_budget}, NULL);
    probe_probe_ignore_stream *stream = probe_probe_ignore(channel, NULL, NULL);
    Probe__Blob blob = PROBE__BLOB__INIT;
    blob.data = pattern(16 * KIB);
    size_t sent_count = 0;
    for (int round = 0; round < 20; round++) {
        while (probe_probe_ignore_write(stream, &blob) == HYDRA_SENT) {
            require(++sent_count <= 2 * (256 / 16 + 1));
        }
        assert_echoes(channel);
    }
    assert_int_equal(probe_probe_ignore_write(stream, &blob), HYDRA_FULL);

    hydra_call_fail(take_parked(0), HYDRA_ABORTED, "enough");
    assert_false(probe_probe_ignore_write_wait(stream, &blob));
    hydra_status status;
    assert_false(probe_probe_ignore_close(stream, &status));
    assert_status(status, HYDRA_ABORTED, "enough");
}

#define CHAT_COUNT 200
#define CHAT_BYTES (100 * KIB)

typedef struct talker {
    uint64_t sent_count;
    atomic_size_t received_count;
    bool is_garbled;
    ending ending;
} talker;

static void talk(probe_probe_chat_stream *stream, void *context) {
    talker *talker = context;
    Probe__Blob blob = PROBE__BLOB__INIT;
    blob.data = pattern(CHAT_BYTES);
    for (; talker->sent_count < CHAT_COUNT; talker->sent_count++) {
        blob.number = talker->sent_count;
        if (probe_probe_chat_write(stream, &blob) != HYDRA_SENT) {
            return;
        }
    }
    hydra_call_close_send(stream->base);
}

static void hear(probe_probe_chat_stream *stream, const Probe__Blob *blob, void *context) {
    talker *talker = context;
    talker->is_garbled |= blob->number != talker->received_count++;
    if (blob->number == 0) {
        talk(stream, talker);
    } else {
        talker->is_garbled |= !is_pattern(blob->data, CHAT_BYTES);
    }
}

static void hang_up(probe_probe_chat_stream *stream, const hydra_status *status, void *context) {
    talker *talker = context;
    hydra_call_destroy(stream->base);
    talker->ending.status = *status;
    talker->ending.count++;
}

static void both_sides_writing_at_once_cannot_deadlock(void **state) {
    (void)state;
    /* Windows far larger than the sockets' buffers, so that both sockets fill. */
    hydra_limits wide = {.window_bytes = 64 * MIB, .send_queue_bytes = 64 * MIB};
    hydra_limits narrow = {.window_bytes = 4 * KIB, .send_queue_bytes = 1};
    const hydra_limits *settings[] = {NULL, &wide, &narrow};
    for (size_t i = 0; i < COUNT(settings); i++) {
        start_rig(&(hydra_server_options){.limits = settings[i]},
                  &(hydra_channel_options){.limits = settings[i]});
        talker talkers[3] = {{.sent_count = 1}, {.sent_count = 1}, {.sent_count = 1}};
        probe_probe_chat_callbacks callbacks = {.message = hear, .writable = talk, .done = hang_up};
        for (size_t j = 0; j < COUNT(talkers); j++) {
            Probe__Blob first = PROBE__BLOB__INIT;
            probe_probe_chat_stream *stream =
                probe_probe_chat_async(channel, NULL, &callbacks, &talkers[j], NULL);
            hydra_call_pause(stream->base); /* so that it cannot end under this write */
            assert_int_equal(probe_probe_chat_write(stream, &first), HYDRA_SENT);
            hydra_call_resume(stream->base);
        }
        for (size_t j = 0; j < COUNT(talkers); j++) {
            wait_until(talkers[j].ending.count == 1);
            assert_status(talkers[j].ending.status, HYDRA_OK, "");
            assert_int_equal(talkers[j].received_count, CHAT_COUNT);
            assert_false(talkers[j].is_garbled);
        }
        stop_rig(NULL);
    }
}

static void *write_chat(void *stream) {
    Probe__Blob blob = PROBE__BLOB__INIT;
    blob.data = pattern(CHAT_BYTES);
    while (blob.number < CHAT_COUNT && probe_probe_blocking_chat_write_wait(stream, &blob)) {
        blob.number++;
    }
    hydra_call_close_send(((probe_probe_blocking_chat_stream *)stream)->base);
    return NULL;
}

static void one_thread_writes_while_another_reads(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    probe_probe_blocking_chat_stream *stream = probe_probe_blocking_chat(channel, NULL, NULL);
    pthread_t writer;
    pthread_create(&writer, NULL, write_chat, stream);
    uint64_t count = 0;
    for (const Probe__Blob *blob; (blob = probe_probe_blocking_chat_read(stream)); count++) {
        require(blob->number == count && is_pattern(blob->data, CHAT_BYTES));
    }
    pthread_join(writer, NULL);
    assert_int_equal(count, CHAT_COUNT);
    assert_true(probe_probe_blocking_chat_close(stream, NULL));
}

static void pause_at_each(probe_probe_spray_stream *stream, const Probe__Blob *blob,
                          void *context) {
    talker *talker = context;
    hydra_call_pause(stream->base);
    talker->is_garbled |= blob->number != talker->received_count++;
}

static void on_spray_done(probe_probe_spray_stream *stream, const hydra_status *status,
                          void *context) {
    (void)stream;
    ((talker *)context)->ending.status = *status;
    ((talker *)context)->ending.count++;
}

static void a_paused_reader_gets_every_reply_before_the_status(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    Probe__Order order = PROBE__ORDER__INIT;
    order.count = 5;
    talker talker = {0};
    probe_probe_spray_callbacks callbacks = {pause_at_each, on_spray_done};
    probe_probe_spray_stream *stream =
        probe_probe_spray_async(channel, &order, NULL, &callbacks, &talker, NULL);
    wait_until(probe.done_count == 1);
    for (size_t count = 1; count < order.count; count++) {
        wait_until(talker.received_count >= count);
        assert_echoes(channel);
        assert_int_equal(talker.received_count, count);
        assert_int_equal(talker.ending.count, 0);
        hydra_call_resume(stream->base);
    }
    wait_until(talker.ending.count == 1);
    assert_int_equal(talker.received_count, order.count);
    assert_status(talker.ending.status, HYDRA_OK, "");
    hydra_call_destroy(stream->base);
}

static void a_send_after_the_close_is_refused(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    probe_probe_chat_stream *stream = probe_probe_chat(channel, NULL, NULL);
    hydra_call_close_send(stream->base);
    Probe__Blob blob = PROBE__BLOB__INIT;
    assert_int_equal(probe_probe_chat_write(stream, &blob), HYDRA_CLOSED);
    assert_null(probe_probe_chat_read(stream));
    assert_true(probe_probe_chat_close(stream, NULL));
}

static bool has_early_header(hydra_call *call) {
    pthread_mutex_lock(&call->lock);
    bool has_it = hydra_metadata_get(call->received_headers, "early", NULL) != NULL;
    pthread_mutex_unlock(&call->lock);
    return has_it;
}

static void headers_can_go_before_any_reply(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    hydra_metadata headers = {0};
    probe_probe_ignore_stream *stream =
        probe_probe_ignore(channel, &(hydra_call_options){.headers = &headers}, NULL);
    hydra_call *handler = take_parked(0);
    hydra_metadata_add(hydra_call_headers(handler), "early", "yes");
    hydra_call_send_headers(handler);
    wait_until(has_early_header(stream->base));
    hydra_call_send_headers(handler);
    hydra_call_finish(handler);
    assert_true(probe_probe_ignore_close(stream, NULL));
    hy_buffer_free(&headers.entries);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(replies_come_in_order_before_the_status),
        rig_test(closing_drops_unread_replies),
        rig_test(requests_stream_to_a_blocking_handler),
        rig_test(an_unread_reply_stream_blocks_no_other_call_and_holds_little),
        rig_test(an_unread_request_stream_fills_up_and_blocks_no_other_call),
        rig_test(both_sides_writing_at_once_cannot_deadlock),
        rig_test(one_thread_writes_while_another_reads),
        rig_test(a_paused_reader_gets_every_reply_before_the_status),
        rig_test(a_send_after_the_close_is_refused),
        rig_test(headers_can_go_before_any_reply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
