/* Calls that fail after some or all of their reply has come. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "rpc/base/bytes.h"
#include "tests/rpc/core/fleet.h"

#define PREFACE_BYTES 24
#define FRAME_HEADER_BYTES 9

enum {
    DATA = 0,
    HEADERS = 1,
    RST_STREAM = 3,
    SETTINGS = 4
};
enum {
    END_STREAM = 1,
    END_HEADERS = 4
};
enum {
    NO_ERROR = 0,
    INTERNAL_ERROR = 2,
    REFUSED_STREAM = 7,
    CANCEL = 8
};

/* In HPACK: status 200 from its table, and then literal fields. */
#define REPLY_HEAD "\210\0\14content-type\20application/grpc\0\15grpc-encoding\4gzip"
#define SUCCESS "\0\13grpc-status\0010"

/* A Blob whose text is "whole". */
#define REPLY "\0\0\0\0\7\32\5whole"
#define LITERAL(text) ((slice){(const uint8_t *)(text), sizeof(text) - 1})

/* ---- A gRPC server that sends the frames that a test tells it to ---- */

static int listening;
static int peer;
static uint32_t stream_id;

static void await_input(int fd) {
    require(poll(&(struct pollfd){fd, POLLIN, 0}, 1, DEADLINE_SECONDS * 1000) == 1);
}

static const uint8_t *take(size_t size_bytes) {
    static uint8_t bytes[16 * KIB];
    require(size_bytes <= sizeof bytes);
    if (size_bytes > 0) {
        await_input(peer);
        require(recv(peer, bytes, size_bytes, MSG_WAITALL) == (ssize_t)size_bytes);
    }
    return bytes;
}

static void put_frame(uint8_t type, uint8_t flags, slice body) {
    uint8_t header[FRAME_HEADER_BYTES] = {0, 0, (uint8_t)body.size, type, flags};
    hy_put_u32(header + 5, stream_id);
    require(send(peer, header, sizeof header, MSG_NOSIGNAL | MSG_MORE) == sizeof header);
    require(send(peer, body.data, body.size, MSG_NOSIGNAL) == (ssize_t)body.size);
}

static void put_reset(uint8_t error) {
    put_frame(RST_STREAM, 0, (slice){(uint8_t[]){0, 0, 0, error}, 4});
}

static void take_call(void) {
    if (peer < 0) {
        await_input(listening);
        require((peer = accept(listening, NULL, NULL)) >= 0);
        setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){true}, sizeof(int));
        put_frame(SETTINGS, 0, LITERAL(""));
        take(PREFACE_BYTES);
    }
    for (bool is_last = false; !is_last;) {
        const uint8_t *header = take(FRAME_HEADER_BYTES);
        is_last = header[3] == DATA && (header[4] & END_STREAM);
        stream_id = hy_get_u32(header + 5);
        take(hy_get_u32(header) >> 8);
    }
}

static void begin_reply(slice bytes) {
    take_call();
    put_frame(HEADERS, END_HEADERS, LITERAL(REPLY_HEAD));
    put_frame(DATA, 0, bytes);
}

static void put_success(void) {
    put_frame(HEADERS, END_HEADERS | END_STREAM, LITERAL(SUCCESS));
}

static int start_script(void **state) {
    (void)state;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    listening = socket(AF_INET, SOCK_STREAM, 0);
    require(listening >= 0 && !bind(listening, (struct sockaddr *)&address, size) &&
            !listen(listening, 1) && !getsockname(listening, (struct sockaddr *)&address, &size));
    peer = -1;
    stream_id = 0;
    char target[ADDRESS_SIZE];
    snprintf(target, sizeof target, "grpc://127.0.0.1:%d", ntohs(address.sin_port));
    open_logged_channel(target, (hydra_channel_options){0});
    return 0;
}

static int end_script(void **state) {
    close(peer);
    close(listening);
    return stop_rig(state);
}

#define script_test(function) cmocka_unit_test_setup_teardown(function, start_script, end_script)

/* ---- Tests ---- */

static hydra_call *begin_echo(void) {
    return begin_call(&probe_probe_echo_method, 1, (hydra_call_options){0});
}

static void assert_ends_whole(hydra_call *call) {
    begin_reply(LITERAL(REPLY));
    put_success();
    ProtobufCMessage *reply;
    require(hydra_stub_close(call, &reply, NULL));
    assert_string_equal(((Probe__Blob *)reply)->text, "whole");
    hydra_message_free(reply);
}

static void a_reset_at_any_byte_of_a_reply_fails_only_its_call(void **state) {
    (void)state;
    const struct {
        uint8_t error;
        hydra_code code;
    } resets[] = {
        {NO_ERROR, HYDRA_INTERNAL},
        {INTERNAL_ERROR, HYDRA_INTERNAL},
        {CANCEL, HYDRA_CANCELLED},
        {REFUSED_STREAM, HYDRA_UNAVAILABLE}, /* too late to be true, so it is not repeated */
    };
    for (size_t i = 0; i < COUNT(resets); i++) {
        for (size_t size = 0; size <= LITERAL(REPLY).size; size++) {
            hydra_call *call = begin_echo();
            begin_reply((slice){LITERAL(REPLY).data, size});
            put_reset(resets[i].error);
            hydra_status status = end_call(call);
            assert_status(status, resets[i].code, "the server reset the call");
        }
    }
    assert_ends_whole(begin_echo());
}

static void a_stream_keeps_the_whole_replies_before_a_reset(void **state) {
    (void)state;
    hydra_method method = probe_probe_echo_method;
    method.flags |= HYDRA_STREAMS_REPLIES;
    hydra_call *call = begin_call(&method, 1, (hydra_call_options){0});
    begin_reply(LITERAL(REPLY "\0\0\0\0\7\32\5wh"));
    put_reset(INTERNAL_ERROR);
    const Probe__Blob *reply = (const Probe__Blob *)hydra_stub_receive(call);
    require(reply);
    assert_string_equal(reply->text, "whole");
    assert_null(hydra_stub_receive(call));
    assert_int_equal(end_call(call).code, HYDRA_INTERNAL);
}

static void a_repeat_keeps_nothing_of_the_last_attempts_reply(void **state) {
    (void)state;
    hydra_method method = probe_probe_echo_method;
    method.flags |= HYDRA_IDEMPOTENT;
    slice attempts[] = {LITERAL("\0\0"), LITERAL("\0\0\0\0\7\32\5st"),
                        LITERAL("\0\0\0\0\7\32\5stale")};
    for (size_t i = 0; i < COUNT(attempts); i++) {
        hydra_call *call = begin_call(&method, 1, (hydra_call_options){0});
        begin_reply(attempts[i]);
        put_reset(REFUSED_STREAM);
        assert_ends_whole(call);
    }
}

static void success_does_not_excuse_a_cut_or_damaged_reply(void **state) {
    (void)state;
    const struct {
        slice bytes;
        const char *complaint;
    } replies[] = {
        {LITERAL("\0\0\0\0\7\32\5wh"), "in the middle of a message"},
        {LITERAL("\1\0\0\0\5plain"), "not valid gzip"},
    };
    for (size_t i = 0; i < COUNT(replies); i++) {
        hydra_call *call = begin_echo();
        begin_reply(replies[i].bytes);
        put_success();
        hydra_status status = end_call(call);
        assert_status(status, HYDRA_INTERNAL, replies[i].complaint);
    }
}

static void record_without_reply(hydra_call *call, const hydra_event *event, const void *callbacks,
                                 void *ending) {
    (void)call, (void)callbacks;
    require(event->type == HYDRA_EVENT_DONE && !event->message);
    record_ending(NULL, event->status, ending);
}

/* A unary handler cannot do this, so a streaming one is called as if it were unary. */
static void assert_error_wins(const char *scheme) {
    char target[ADDRESS_SIZE];
    snprintf(target, sizeof target, "%s%s", scheme, hydra_server_address(server));
    hydra_channel *through = hydra_channel_open(target, NULL, NULL);
    hydra_method method = probe_probe_spray_method;
    method.flags = 0;
    Probe__Order order = PROBE__ORDER__INIT;
    order.count = 1;
    order.size = 100 * KIB;
    order.code = HYDRA_DATA_LOSS;
    hydra_status status;
    assert_null(hydra_stub_call(through, &method, &order.base, NULL, 0, &status));
    assert_int_equal(status.code, HYDRA_DATA_LOSS);

    ending ending = {0};
    hydra_listener listener = {.dispatch = record_without_reply, .context = &ending};
    require(hydra_stub_call_async(through, &method, &order.base, &listener, NULL, 0, NULL));
    wait_until(ending.count == 1);
    assert_int_equal(ending.status.code, HYDRA_DATA_LOSS);
    hydra_channel_destroy(through);
}

static void an_error_after_a_unary_reply_discards_the_reply(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    assert_error_wins("");
    assert_error_wins("grpc://");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        script_test(a_reset_at_any_byte_of_a_reply_fails_only_its_call),
        script_test(a_stream_keeps_the_whole_replies_before_a_reset),
        script_test(a_repeat_keeps_nothing_of_the_last_attempts_reply),
        script_test(success_does_not_excuse_a_cut_or_damaged_reply),
        rig_test(an_error_after_a_unary_reply_discards_the_reply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
