/* What one HTTP client may cost the gateway in memory and time. */
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/rpc/core/http_rig.h"

#define ECHO_HEAD "POST /probe.Probe/Echo HTTP/1.1\r\n" JSON

static atomic_int memory_cut_count;

static void count_memory_cuts(hydra_log_level level, const char *line, void *context) {
    (void)level;
    (void)context;
    memory_cut_count += strstr(line, "HTTP connection") && strstr(line, "max_buffered_bytes");
}

static void start_with_memory(int64_t most_bytes) {
    memory_cut_count = 0;
    hydra_limits limits = {.max_buffered_bytes = most_bytes, .slow_input_timeout_ms = HYDRA_OFF};
    start_gateway((hydra_server_options){.limits = &limits, .log = count_memory_cuts});
}

/* Sends `start`, `line` that many times, and `end`, unless the server closes first. */
static int put_lines(int fd, const char *start, const char *line, size_t count, const char *end) {
    static char text[64 * KIB];
    char *next = stpcpy(text, start);
    for (size_t i = 0; i < count; i++) {
        next = stpcpy(next, line);
    }
    stpcpy(next, end);
    put(fd, hy_slice_of_text(text));
    return fd;
}

/* 64 MiB could not wait in the 8 MiB that the gateway may hold. */
static void a_slow_reader_pauses_its_stream(void **state) {
    (void)state;
    start_gateway((hydra_server_options){.limits = &(hydra_limits){.max_buffered_bytes = 8 * MIB}});
    int fd = post_on(dial(), "Spray", CLOSE "Content-Type: application/connect+proto\r\n",
                     BYTES("\0\0\0\0\x07\x08\x80\x08\x10\x80\x80\x04"));
    wait_until(probe.full_count > 0);
    for (size_t before = 0; before != probe.sprayed_count;) {
        before = probe.sprayed_count;
        for (int i = 0; i < 20; i++) {
            assert_is_serving();
        }
    }
    assert_in_range(probe.sprayed_count, 1, 1023);
    read_answer(fd);
    assert_answer_has("\2\0\0\0\x0f{\"metadata\":{}}");
    assert_int_equal(probe.sprayed_count, 1024);
}

static void oversized_requests_are_refused(void **state) {
    (void)state;
    start_gateway((hydra_server_options){.limits = &(hydra_limits){.max_message_bytes = 64 * KIB}});
    post("Echo", CLOSE JSON GZIP, gzip_of_padding(60 * KIB));
    assert_answer_has("HTTP/1.1 200");
    post("Echo", CLOSE JSON GZIP, gzip_of_padding(8 * MIB));
    assert_answer_has("max_message_bytes");
    ask(BYTES("POST /probe.Probe/Echo HTTP/1.1\r\n" JSON "Content-Length: 99999\r\n\r\n"));
    assert_answer_has("HTTP/1.1 413");

    slice starts[] = {BYTES("POST / HTTP/1.1\r\nEndless: "),
                      BYTES("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n")};
    for (size_t i = 0; i < COUNT(starts); i++) {
        int fd = dial();
        require(put(fd, starts[i]));
        memset(answer, '0', sizeof answer);
        for (size_t count = 0; put(fd, (slice){(uint8_t *)answer, sizeof answer}); count++) {
            require(count < 1024);
        }
        close(fd);
    }
    assert_is_serving();
}

static void a_trickling_client_is_cut_off_while_others_are_served(void **state) {
    (void)state;
    start_gateway((hydra_server_options){.limits = &(hydra_limits){.slow_input_timeout_ms = 2000}});
    int fd = dial();
    require(put(fd, BYTES("POST /probe.Probe/Echo HTTP/1.1\r\nContent-Length: 999\r\n\r\n")));
    for (int seconds = 0; poll(&(struct pollfd){fd, POLLIN, 0}, 1, 1000) == 0; seconds++) {
        require(seconds < DEADLINE_SECONDS);
        put(fd, BYTES(" "));
        assert_is_serving();
    }
    read_answer(fd);
    assert_int_equal(answer_bytes, 0);
}

static void connections_over_the_limit_wait_their_turn(void **state) {
    (void)state;
    hydra_limits limits = {.max_connections = 1, .handshake_timeout_ms = HYDRA_OFF};
    start_gateway((hydra_server_options){.limits = &limits});
    int first = dial();
    int second = post_on(dial(), "Echo", CLOSE JSON, BYTES("{}"));
    assert_int_equal(poll(&(struct pollfd){second, POLLIN, 0}, 1, 200), 0);
    close(first);
    read_answer(second);
    assert_answer_has("HTTP/1.1 200");
}

static void each_request_may_have_only_so_many_headers(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    int fd = put_lines(dial(), ECHO_HEAD, "te:\n", 318, "\n");
    read_answer(put_lines(fd, ECHO_HEAD CLOSE, "te:\r\n", 317, "\r\n"));
    assert_answer_has("\r\n\r\n{}HTTP/1.1 200");
    read_answer(put_lines(dial(), ECHO_HEAD, "te:\n", 319, "\n"));
    assert_answer_has("HTTP/1.1 400");
}

static void trailers_are_limited_but_chunks_are_not(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    const char *chunked = ECHO_HEAD CLOSE "Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n";
    read_answer(put_lines(dial(), chunked, "1\r\n \r\n", 5000, "0\r\nSum: 1\r\n\r\n"));
    assert_answer_has("HTTP/1.1 200");
    int fd = put_lines(dial(), chunked, "0\r\n", 1, "");
    read_answer(put_lines(fd, "", "te:\n", 100, "\n"));
    assert_answer_has("HTTP/1.1 413");
}

/* 300 headers cost about 40 KiB, though they come in just over 1 KiB. */
static void headers_count_as_buffered_memory(void **state) {
    (void)state;
    start_with_memory(64 * KIB);
    read_answer(put_lines(dial(), ECHO_HEAD, "te:\n", 300, ""));
    assert_int_equal(memory_cut_count, 1);
    assert_is_serving();
}

/* Each would hold 300 KiB, and a third cannot leave as much as it takes. */
static void unfinished_bodies_together_stay_within_the_budget(void **state) {
    (void)state;
    start_with_memory(MIB);
    static uint8_t spaces[300 * KIB];
    memset(spaces, ' ', sizeof spaces);
    int fds[8];
    for (size_t i = 0; i < COUNT(fds); i++) {
        fds[i] = put_lines(dial(), ECHO_HEAD CLOSE, "", 0, "Content-Length: 307202\r\n\r\n");
        put(fds[i], (slice){spaces, sizeof spaces});
    }
    wait_until(memory_cut_count >= 5);
    assert_is_serving();
    int served_count = 0;
    for (size_t i = 0; i < COUNT(fds); i++) {
        put(fds[i], BYTES("{}"));
        read_answer(fds[i]);
        served_count += strstr(answer, "HTTP/1.1 200") != NULL;
    }
    assert_int_equal(served_count + memory_cut_count, COUNT(fds));
    spaces[0] = '{';
    spaces[sizeof spaces - 1] = '}';
    post("Echo", CLOSE JSON, (slice){spaces, sizeof spaces});
    assert_answer_has("HTTP/1.1 200");
}

static void a_reader_that_takes_nothing_is_cut_off(void **state) {
    (void)state;
    hydra_limits limits = {.keepalive_interval_ms = 1000, .keepalive_timeout_ms = 3000};
    start_gateway((hydra_server_options){.limits = &limits});
    int fd =
        post_on(dial(), "Spray", JSON_STREAM, BYTES("\0\0\0\0\x18{\"count\":1e9,\"size\":1e5}"));
    wait_until(probe.cancelled_count == 1);
    read_answer(fd);
    assert_null(memmem(answer, answer_bytes, "metadata", strlen("metadata")));
    assert_is_serving();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(a_slow_reader_pauses_its_stream),
        rig_test(oversized_requests_are_refused),
        rig_test(a_trickling_client_is_cut_off_while_others_are_served),
        rig_test(connections_over_the_limit_wait_their_turn),
        rig_test(each_request_may_have_only_so_many_headers),
        rig_test(trailers_are_limited_but_chunks_are_not),
        rig_test(headers_count_as_buffered_memory),
        rig_test(unfinished_bodies_together_stay_within_the_budget),
        rig_test(a_reader_that_takes_nothing_is_cut_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
