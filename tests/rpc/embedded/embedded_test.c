/* The embedded client, with the smallest buffers, against a real server in another process. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pb_decode.h>
#include <pb_encode.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/rpc/check.h"
#include "tests/rpc/core/probe.hydra.h"

static const char *server_path;
static pid_t server;
static int server_input;
static int link_fd;
static hydra_embedded_client client;

/* What the server has said, for playing back. */
static uint8_t recording[4096];
static size_t recorded_bytes;

static bool read_link(void *context, uint8_t *data, size_t size_bytes) {
    (void)context;
    bool is_read = recv(link_fd, data, size_bytes, MSG_WAITALL) == (ssize_t)size_bytes;
    if (is_read && size_bytes <= sizeof recording - recorded_bytes) {
        memcpy(recording + recorded_bytes, data, size_bytes);
        recorded_bytes += size_bytes;
    }
    return is_read;
}

static bool write_link(void *context, const uint8_t *data, size_t size_bytes) {
    (void)context;
    return send(link_fd, data, size_bytes, MSG_NOSIGNAL) == (ssize_t)size_bytes;
}

static uint8_t receive_buffer[HYDRA_EMBEDDED_SMALLEST_RECEIVE_BUFFER];
static uint8_t send_buffer[61];
static const hydra_embedded_options options = {
    .read = read_link,
    .write = write_link,
    .receive_buffer = receive_buffer,
    .receive_buffer_size = sizeof receive_buffer,
    .send_buffer = send_buffer,
    .send_buffer_size = sizeof send_buffer,
};

static int start_server(void **state) {
    (void)state;
    int input[2];
    int output[2];
    require(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
    if ((server = fork()) == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        execl(server_path, server_path, NULL);
        _exit(1);
    }
    server_input = input[1];
    close(input[0]);
    close(output[1]);
    char text[64] = {0};
    require(read(output[0], text, sizeof text - 1) > 0 && strchr(text, ':'));
    close(output[0]);

    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)strtol(strchr(text, ':') + 1, NULL, 10)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    link_fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(link_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    require(connect(link_fd, (struct sockaddr *)&address, sizeof address) == 0);
    recorded_bytes = 0;
    return (int)hydra_embedded_connect(&client, &options);
}

static int stop_server(void **state) {
    (void)state;
    close(link_fd);
    close(server_input);
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
    return 0;
}

#define assert_result(result, expected_code, expected_text)                                        \
    do {                                                                                           \
        hydra_status status = {result, ""};                                                        \
        memcpy(status.message, client.message, sizeof client.message);                             \
        assert_status(status, expected_code, expected_text);                                       \
    } while (0)

/* The bytes of the server's pattern(), which are never held in memory here. */
static uint8_t pattern_at(size_t index) {
    return (uint8_t)(index * 7 + index / 255);
}

static bool encode_pattern(pb_ostream_t *stream, const pb_field_t *field, void *const *size) {
    size_t size_bytes = *(const size_t *)*size;
    bool is_good = pb_encode_tag_for_field(stream, field) && pb_encode_varint(stream, size_bytes);
    for (size_t i = 0; is_good && i < size_bytes; i++) {
        is_good = pb_write(stream, &(uint8_t){pattern_at(i)}, 1);
    }
    return is_good;
}

static bool decode_pattern(pb_istream_t *stream, const pb_field_t *field, void **size) {
    (void)field;
    size_t *count = *size;
    uint8_t byte;
    for (*count = 0; stream->bytes_left > 0; ++*count) {
        if (!pb_read(stream, &byte, 1) || byte != pattern_at(*count)) {
            return false;
        }
    }
    return true;
}

static probe_Blob blob_to_send(size_t *size_bytes, uint64_t number) {
    return (probe_Blob){.data = {.funcs.encode = encode_pattern, .arg = size_bytes},
                        .number = number};
}

static probe_Blob blob_to_receive(size_t *size_bytes) {
    *size_bytes = 0;
    return (probe_Blob){.data = {.funcs.decode = decode_pattern, .arg = size_bytes}};
}

static hydra_code echo(size_t size_bytes) {
    size_t received_bytes;
    probe_Blob request = blob_to_send(&size_bytes, 42);
    probe_Blob reply = blob_to_receive(&received_bytes);
    hydra_code code = probe_probe_echo(&client, &request, &reply);
    bool is_same = received_bytes == size_bytes && reply.number == 42;
    return code == HYDRA_OK && !is_same ? HYDRA_DATA_LOSS : code;
}

static void requests_and_replies_may_be_far_larger_than_the_buffers(void **state) {
    (void)state;
    for (size_t size_bytes = 0; size_bytes < 1100; size_bytes++) {
        assert_result(echo(size_bytes), HYDRA_OK, "");
    }
    assert_result(echo(300000), HYDRA_OK, "");
}

static void a_reply_too_large_for_its_struct_fails_only_its_call(void **state) {
    (void)state;
    /* A Blob's bytes, read as an Order, where field 1 is a number; then text that is too long. */
    probe_Order wrong;
    size_t size_bytes = 5000;
    probe_Blob request = blob_to_send(&size_bytes, 0);
    hydra_embedded_client *call =
        hydra_embedded_open(&client, "probe.Probe/Echo", probe_Blob_fields, &request);
    assert_result(hydra_embedded_close(call, probe_Order_fields, &wrong), HYDRA_INTERNAL,
                  "bad reply");

    probe_Essay essay = {"far more than the fifteen bytes that a Blob's text has room for"};
    probe_Blob reply = probe_Blob_init_zero;
    call = hydra_embedded_open(&client, "probe.Probe/Echo", probe_Essay_fields, &essay);
    assert_result(hydra_embedded_close(call, probe_Blob_fields, &reply), HYDRA_INTERNAL,
                  "too large for its struct: string overflow");
    assert_result(echo(500), HYDRA_OK, "");
}

static void replies_stream_in_order_before_the_status(void **state) {
    (void)state;
    for (size_t size_bytes = 0; size_bytes <= 600; size_bytes += 75) {
        probe_probe_spray_stream stream =
            probe_probe_spray(&client, &(probe_Order){200, size_bytes, HYDRA_ABORTED});
        size_t received_bytes;
        uint64_t count = 0;
        for (probe_Blob reply = blob_to_receive(&received_bytes);
             probe_probe_spray_read(stream, &reply); count++) {
            require(reply.number == count && received_bytes == size_bytes);
        }
        assert_result(probe_probe_spray_close(stream), HYDRA_ABORTED, "as ordered");
        assert_int_equal(count, 200);
    }
    probe_probe_spray_stream unread = probe_probe_spray(&client, &(probe_Order){50, 999, 0});
    assert_result(probe_probe_spray_close(unread), HYDRA_OK, "");
}

static void requests_stream_past_the_servers_window(void **state) {
    (void)state;
    probe_probe_gather_stream stream = probe_probe_gather(&client);
    for (uint64_t number = 0; number <= 2000; number++) {
        require(probe_probe_gather_write(stream, &(probe_Blob){.number = number}));
    }
    probe_Blob sum = probe_Blob_init_zero;
    assert_result(probe_probe_gather_close(stream, &sum), HYDRA_OK, "");
    assert_int_equal(sum.number, 2000 * 2001 / 2);
}

static void replies_that_come_while_it_waits_to_write_are_kept(void **state) {
    (void)state;
    probe_probe_chat_stream stream = probe_probe_chat(&client);
    size_t size_bytes = 700;
    for (uint64_t number = 0; number < 20; number++) {
        probe_Blob request = blob_to_send(&size_bytes, number);
        require(probe_probe_chat_write(stream, &request));
    }
    hydra_embedded_close_send(stream.base);
    uint64_t count = 0;
    for (probe_Blob reply = blob_to_receive(&size_bytes); probe_probe_chat_read(stream, &reply);) {
        require(reply.number == count++ && size_bytes == 700);
    }
    assert_int_equal(count, 20);
    assert_result(probe_probe_chat_close(stream), HYDRA_OK, "");
}

static void a_busy_client_refuses_a_second_call_until_the_first_is_given_up(void **state) {
    (void)state;
    probe_probe_spray_stream endless = probe_probe_spray(&client, &(probe_Order){UINT64_MAX, 9, 0});
    assert_int_equal(echo(1), HYDRA_FAILED_PRECONDITION);
    assert_true(probe_probe_spray_read(endless, &(probe_Blob){0}));
    probe_probe_spray_destroy(endless);
    assert_result(echo(1), HYDRA_OK, "");
}

static void a_second_reply_fails_a_call_that_expects_one(void **state) {
    (void)state;
    hydra_embedded_client *call = hydra_embedded_open(&client, "probe.Probe/Spray",
                                                      probe_Order_fields, &(probe_Order){2, 9, 0});
    probe_Blob reply = probe_Blob_init_zero;
    assert_result(hydra_embedded_close(call, probe_Blob_fields, &reply), HYDRA_INTERNAL,
                  "more than one reply");
    assert_result(echo(500), HYDRA_OK, "");
}

static void failures_have_their_codes_and_leave_the_link_usable(void **state) {
    (void)state;
    probe_Blob blob = probe_Blob_init_zero;
    assert_result(probe_probe_missing(&client, &blob, &blob), HYDRA_UNIMPLEMENTED, "Missing");
    assert_result(echo(3 << 20), HYDRA_RESOURCE_EXHAUSTED, "max_message_bytes");
    memset(blob.text, 'x', sizeof blob.text);
    assert_result(probe_probe_echo(&client, &blob, &blob), HYDRA_INVALID_ARGUMENT, "unterminated");

    client.options.metadata = (const char *[]){"user", "ann", NULL};
    assert_result(echo(5000), HYDRA_PERMISSION_DENIED, "ann may not");
    client.options.metadata = (const char *[]){"comes-back", "in headers and trailers", NULL};
    assert_result(echo(5), HYDRA_OK, "");

    client.options.timeout_ms = 200; /* the server pings meanwhile */
    blob.text[0] = '\0';
    assert_result(probe_probe_park(&client, &blob, &blob), HYDRA_DEADLINE_EXCEEDED, "deadline");
    assert_true(hydra_embedded_is_connected(&client));
}

static void an_idle_client_answers_pings_and_hears_of_a_shutdown(void **state) {
    (void)state;
    for (int i = 0; i < 3; i++) {
        hydra_embedded_poll(&client); /* each ping comes only once the last is answered */
    }
    probe_probe_chat_stream stream = probe_probe_chat(&client);
    probe_Blob blob = probe_Blob_init_zero;
    require(probe_probe_chat_write(stream, &blob) && probe_probe_chat_read(stream, &blob));
    close(server_input);
    server_input = -1;
    while (hydra_embedded_is_connected(&client)) {
        hydra_embedded_poll(&client);
    }
    require(probe_probe_chat_write(stream, &blob) && probe_probe_chat_read(stream, &blob));
    assert_result(probe_probe_chat_close(stream), HYDRA_OK, "");
    assert_result(echo(1), HYDRA_UNAVAILABLE, "not connected");
}

static void a_killed_server_ends_the_call(void **state) {
    (void)state;
    probe_probe_spray_stream endless =
        probe_probe_spray(&client, &(probe_Order){UINT64_MAX, 99, 0});
    kill(server, SIGKILL);
    assert_result(probe_probe_spray_close(endless), HYDRA_UNAVAILABLE, "the server");
    assert_false(hydra_embedded_is_connected(&client));
}

typedef struct playback {
    uint8_t bytes[sizeof recording];
    size_t size_bytes;
    size_t position;
    uint8_t sent[1024];
    size_t sent_bytes;
} playback;

static bool play_back(void *context, uint8_t *data, size_t size_bytes) {
    playback *playback = context;
    if (size_bytes > playback->size_bytes - playback->position) {
        return false;
    }
    memcpy(data, playback->bytes + playback->position, size_bytes);
    playback->position += size_bytes;
    return true;
}

static bool keep_sent(void *context, const uint8_t *data, size_t size_bytes) {
    playback *playback = context;
    if (size_bytes <= sizeof playback->sent - playback->sent_bytes) {
        memcpy(playback->sent + playback->sent_bytes, data, size_bytes);
        playback->sent_bytes += size_bytes;
    }
    return size_bytes > 0;
}

static hydra_code connect_to_playback(playback *playback) {
    hydra_embedded_options replayed = options;
    replayed.read = play_back;
    replayed.write = keep_sent;
    replayed.context = playback;
    return hydra_embedded_connect(&client, &replayed);
}

static hydra_code replay(playback *playback) {
    hydra_code code = connect_to_playback(playback);
    code = code == HYDRA_OK ? echo(300) : code;
    assert_true(code == HYDRA_OK || code == HYDRA_DATA_LOSS || client.message[0] ||
                playback->size_bytes == recorded_bytes);
    return code;
}

static void cut_or_damaged_input_ends_in_a_status(void **state) {
    (void)state;
    assert_result(echo(300), HYDRA_OK, "");
    static playback played;
    for (size_t size_bytes = 0; size_bytes <= recorded_bytes; size_bytes++) {
        played = (playback){.size_bytes = size_bytes};
        memcpy(played.bytes, recording, size_bytes);
        assert_int_equal(replay(&played),
                         size_bytes < recorded_bytes ? HYDRA_UNAVAILABLE : HYDRA_OK);
    }
    uint64_t seed = 11;
    size_t failure_count = 0;
    for (int round = 0; round < 20000; round++) {
        played.position = 0;
        memcpy(played.bytes, recording, recorded_bytes);
        played.bytes[next_random(&seed) % recorded_bytes] = (uint8_t)next_random(&seed);
        failure_count += replay(&played) != HYDRA_OK;
    }
    assert_true(failure_count > 10000);
}

/* Frames as docs/protocol.md lays them out. */
#define GREETING(window) "\x89HYDRA\0\1\0\0\0\x10\1\0\0\0\0\0\0\0\0\0\0\1\0\0\0" window
#define EMPTY_REPLY "\0\0\0\x0a\4\1\0\0\0\0\0\0\0\1"
#define CREDIT_OF_64 "\0\0\0\x0e\6\0\0\0\0\0\0\0\0\1\0\0\0\x40"
#define PLAYBACK_OF(text) ((playback){.bytes = {text}, .size_bytes = sizeof(text) - 1})

static void credit_goes_back_before_it_waits_to_write(void **state) {
    (void)state;
    playback played = PLAYBACK_OF(GREETING("\x40") EMPTY_REPLY EMPTY_REPLY);
    assert_result(connect_to_playback(&played), HYDRA_OK, "");
    probe_probe_chat_stream stream = probe_probe_chat(&client);
    probe_Blob blob = probe_Blob_init_zero;
    require(probe_probe_chat_read(stream, &blob) && probe_probe_chat_read(stream, &blob));
    size_t size_bytes = 100;
    blob = blob_to_send(&size_bytes, 0);
    assert_false(probe_probe_chat_write(stream, &blob));
    assert_non_null(memmem(played.sent, played.sent_bytes, CREDIT_OF_64, sizeof CREDIT_OF_64 - 1));
}

static void a_call_lost_by_connecting_again_does_not_close_as_ok(void **state) {
    (void)state;
    playback played = PLAYBACK_OF(GREETING("\x40") GREETING("\x40"));
    assert_result(connect_to_playback(&played), HYDRA_OK, "");
    probe_probe_chat_stream stream = probe_probe_chat(&client);
    assert_result(connect_to_playback(&played), HYDRA_OK, "");
    assert_result(probe_probe_chat_close(stream), HYDRA_FAILED_PRECONDITION, "connecting again");
    assert_true(hydra_embedded_is_connected(&client));
}

static void a_window_too_small_to_send_in_is_refused(void **state) {
    (void)state;
    playback played = PLAYBACK_OF(GREETING("\x3f"));
    assert_result(connect_to_playback(&played), HYDRA_INTERNAL, "does not follow");
}

static void missing_buffers_are_named(void **state) {
    (void)state;
    hydra_embedded_options small = options;
    small.receive_buffer_size--;
    assert_result(hydra_embedded_connect(&client, &small), HYDRA_INVALID_ARGUMENT, "128 bytes");
    assert_result(echo(1), HYDRA_UNAVAILABLE, "not connected");
}

#define server_test(function) cmocka_unit_test_setup_teardown(function, start_server, stop_server)

int main(int argc, char **argv) {
    server_path = argv[argc - 1];
    const struct CMUnitTest tests[] = {
        server_test(requests_and_replies_may_be_far_larger_than_the_buffers),
        server_test(a_reply_too_large_for_its_struct_fails_only_its_call),
        server_test(replies_stream_in_order_before_the_status),
        server_test(requests_stream_past_the_servers_window),
        server_test(replies_that_come_while_it_waits_to_write_are_kept),
        server_test(a_busy_client_refuses_a_second_call_until_the_first_is_given_up),
        server_test(a_second_reply_fails_a_call_that_expects_one),
        server_test(failures_have_their_codes_and_leave_the_link_usable),
        server_test(an_idle_client_answers_pings_and_hears_of_a_shutdown),
        server_test(a_killed_server_ends_the_call),
        server_test(cut_or_damaged_input_ends_in_a_status),
        cmocka_unit_test(credit_goes_back_before_it_waits_to_write),
        cmocka_unit_test(a_call_lost_by_connecting_again_does_not_close_as_ok),
        cmocka_unit_test(a_window_too_small_to_send_in_is_refused),
        cmocka_unit_test(missing_buffers_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
