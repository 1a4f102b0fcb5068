/* The HTTP gateway, over plain sockets. tests/system/test_http.py uses curl. */
#include <arpa/inet.h>
#include <errno.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "rpc/transport/gzip.h"
#include "tests/rpc/core/certificates.h"
#include "tests/rpc/core/rig.h"

#define JSON "Content-Type: application/json\r\n"
#define JSON_STREAM "Content-Type: application/connect+json\r\n"
#define CLOSE "Connection: close\r\n"
#define BYTES(literal) ((slice){(const uint8_t *)(literal), sizeof(literal) - 1})

static char answer[64 * 1024];
static size_t answer_bytes;

#define assert_answer_has(literal)                                                                 \
    do {                                                                                           \
        if (!memmem(answer, answer_bytes, literal, sizeof(literal) - 1)) {                         \
            fail_msg("no %s in: %s", #literal, answer);                                            \
        }                                                                                          \
    } while (0)

static void start_gateway(hydra_server_options options) {
    options.http = "127.0.0.1:0";
    start_rig(&options, NULL);
}

static int dial(void) {
    long port = strtol(strchr(hydra_server_http_address(server), ':') + 1, NULL, 10);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct timeval patience = {.tv_sec = DEADLINE_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    return fd;
}

static bool put(int fd, slice bytes) {
    return send(fd, bytes.data, bytes.size, MSG_NOSIGNAL) == (ssize_t)bytes.size;
}

static int post_on(int fd, const char *method, const char *headers, slice body) {
    char head[1024];
    int size = snprintf(head, sizeof head,
                        "POST /probe.Probe/%s HTTP/1.1\r\n%sContent-Length: %zu\r\n\r\n", method,
                        headers, body.size);
    require(put(fd, (slice){(uint8_t *)head, (size_t)size}) && put(fd, body));
    return fd;
}

/* Reads until the server closes. Of a long answer, only the end is kept. */
static void read_answer(int fd) {
    answer_bytes = 0;
    ssize_t size;
    while ((size = recv(fd, answer + answer_bytes, sizeof answer - 1 - answer_bytes, 0)) > 0) {
        answer_bytes += (size_t)size;
        if (answer_bytes == sizeof answer - 1) {
            memmove(answer, answer + answer_bytes - KIB, KIB);
            answer_bytes = KIB;
        }
    }
    require(size == 0 || errno == ECONNRESET);
    answer[answer_bytes] = '\0';
    close(fd);
}

static void post(const char *method, const char *headers, slice body) {
    read_answer(post_on(dial(), method, headers, body));
}

static void ask(slice request) {
    int fd = dial();
    require(put(fd, request));
    read_answer(fd);
}

static void assert_is_serving(void) {
    post("Echo", CLOSE JSON, BYTES("{\"text\": \"alive\"}"));
    assert_answer_has("\r\n\r\n{\"text\":\"alive\"}");
}

static void unary_calls_carry_json_binary_and_metadata(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    int fd =
        post_on(dial(), "Echo", JSON "User: ann\r\nKey-Bin: AAE=\r\n", BYTES("{\"number\":7}"));
    read_answer(post_on(fd, "BlockingEcho", CLOSE "Content-Type: application/proto\r\n",
                        BYTES("\x10\x09")));
    assert_answer_has("\r\nuser: ann\r\n");
    assert_answer_has("\r\ntrailer-key-bin: AAE\r\n");
    assert_answer_has("\r\n\r\n{\"number\":\"7\"}HTTP/1.1 200");
    assert_answer_has("\r\n\r\n\x10\x09");
}

static void errors_have_connects_codes(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    post("Echo", CLOSE JSON, BYTES("{\"text\": \"fail\", \"number\": 6}"));
    assert_answer_has("HTTP/1.1 409");
    assert_answer_has("{\"code\":\"already_exists\",\"message\":\"as asked ✓\"}");
    post("Echo", CLOSE JSON, BYTES("{\"txet\": 1}"));
    assert_answer_has("HTTP/1.1 400");
    assert_answer_has("txet");
    post("Nothing", CLOSE JSON, BYTES("{}"));
    assert_answer_has("HTTP/1.1 404");
    post("Gather", CLOSE JSON, BYTES("{}"));
    assert_answer_has("HTTP/1.1 501");
    post("Echo", CLOSE "Content-Type: text/plain\r\n", BYTES("{}"));
    assert_answer_has("HTTP/1.1 415");
    post("Spray", CLOSE JSON, BYTES("{}"));
    assert_answer_has("send application/connect+json");
    post("Park", CLOSE JSON "Connect-Timeout-Ms: 20\r\n", BYTES("{}"));
    assert_answer_has("HTTP/1.1 504");
    ask(BYTES("GET /probe.Probe/Echo HTTP/1.0\r\n\r\n"));
    assert_answer_has("Allow: POST");
}

static void status_details_are_listed(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    int fd = post_on(dial(), "Park", CLOSE JSON, BYTES("{}"));
    hydra_call *call = take_parked(0);
    slice details = BYTES("\x08\x05\x1a\x0a\x0a\x05x/a.B\x12\x01\xff");
    hydra_metadata_add_bytes(hydra_call_trailers(call), HYDRA_STATUS_DETAILS_KEY, details.data,
                             details.size);
    hydra_call_fail(call, HYDRA_NOT_FOUND, "\"a\"\n");
    read_answer(fd);
    assert_answer_has("\"\\\"a\\\"\\u000a\",\"details\":[{\"type\":\"a.B\",\"value\":\"/w\"}]}");
}

static void a_stream_ends_with_its_status(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    post("Spray", CLOSE JSON_STREAM, BYTES("\0\0\0\0\x14{\"count\":2,\"code\":9}"));
    assert_answer_has("HTTP/1.1 200");
    assert_answer_has("\0\0\0\0\x0e{\"number\":\"1\"}");
    assert_answer_has("\"error\":{\"code\":\"failed_precondition\",\"message\":\"as ordered\"}}");
    post("Spray", CLOSE JSON_STREAM, BYTES("{}"));
    assert_answer_has("must be one envelope");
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

static void a_client_that_goes_cancels_its_call(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    int fd = post_on(dial(), "Park", JSON, BYTES("{}"));
    wait_until(probe.parked_count == 1);
    close(fd);
    wait_until(probe.cancelled_count == 1);
    fd = post_on(dial(), "Spray", JSON_STREAM, BYTES("\0\0\0\0\x18{\"count\":1e9,\"size\":1e3}"));
    wait_until(probe.full_count > 0);
    close(fd);
    wait_until(probe.cancelled_count == 2);
}

static void post_gzip(size_t plain_bytes) {
    static uint8_t plain[8 * MIB];
    memset(plain, ' ', plain_bytes);
    plain[0] = '{';
    plain[plain_bytes - 1] = '}';
    budget budget = {.limit_bytes = 64 * MIB};
    parcel *packed = hy_gzip_compress(&budget, (slice){plain, plain_bytes}, NULL);
    require(packed);
    post("Echo", CLOSE JSON "Content-Encoding: gzip\r\n", hy_parcel_bytes(packed));
    hy_parcel_destroy(&budget, packed);
}

static void oversized_requests_are_refused(void **state) {
    (void)state;
    start_gateway((hydra_server_options){.limits = &(hydra_limits){.max_message_bytes = 64 * KIB}});
    post_gzip(60 * KIB);
    assert_answer_has("HTTP/1.1 200");
    post_gzip(8 * MIB);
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

static void long_bodies_arrive_whole_or_in_chunks(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    static uint8_t spaces[MIB];
    memset(spaces, ' ', sizeof spaces);
    int fd = dial();
    require(put(fd, BYTES("POST /probe.Probe/Echo HTTP/1.1\r\n" JSON
                          "Transfer-Encoding: chunked\r\n\r\n100000\r\n")));
    require(put(fd, (slice){spaces, sizeof spaces}));
    require(put(fd, BYTES("\r\nc\r\n{\"number\":7}\r\n0\r\n\r\n")));
    spaces[0] = '{';
    spaces[sizeof spaces - 1] = '}';
    read_answer(post_on(fd, "Echo", CLOSE JSON, (slice){spaces, sizeof spaces}));
    assert_answer_has("\r\n\r\n{\"number\":\"7\"}HTTP/1.1 200");
    assert_answer_has("\r\n\r\n{}");
}

static void a_body_whose_end_is_unclear_cannot_hide_a_request(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    const char *framings[] = {"Content-Length: 0\r\nContent-Length: 25\r\n\r\n",
                              "Content-Length : 25\r\n\r\n",
                              "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
                              "Content-Length: 30\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"};
    for (size_t i = 0; i < COUNT(framings); i++) {
        char request[KIB];
        snprintf(request, sizeof request,
                 "POST /probe.Probe/Echo HTTP/1.1\r\n" JSON "%sGET /metrics HTTP/1.0\r\n\r\n",
                 framings[i]);
        ask((slice){(uint8_t *)request, strlen(request)});
        assert_answer_has("HTTP/1.1 400"); /* from the gateway, or from a newer evhttp */
        assert_null(strstr(answer, "calls_total"));
    }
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

static bool admit_ann(hydra_call *call, hydra_status *refusal, void *context) {
    (void)context;
    return hydra_metadata_get(hydra_call_metadata(call), "ann", NULL) ||
           hydra_status_set(refusal, HYDRA_UNAUTHENTICATED, "no %s", hydra_call_method(call));
}

static void admit_comes_before_metrics_and_any_fault(void **state) {
    (void)state;
    start_gateway((hydra_server_options){.admit = admit_ann});
    post("Nothing", CLOSE JSON, BYTES("{"));
    assert_answer_has("HTTP/1.1 401");
    ask(BYTES("GET /metrics HTTP/1.0\r\n\r\n"));
    assert_answer_has("no " HYDRA_METRICS_METHOD);
    ask(BYTES("GET /metrics HTTP/1.0\r\nAnn: 1\r\n\r\n"));
    assert_answer_has("text/plain; version=0.0.4");
    assert_answer_has("calls_total{method=\"unknown\",code=\"UNAUTHENTICATED\"} 1\n");
}

static void a_shutdown_lets_open_calls_finish_until_the_grace_is_over(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    int finishing = post_on(dial(), "Park", JSON, BYTES("{}"));
    hydra_call *call = take_parked(0);
    int idle = dial();
    int stuck = post_on(dial(), "Park", JSON, BYTES("{}"));
    wait_until(probe.parked_count == 2);
    hydra_server_shutdown(server, HYDRA_UNLIMITED);
    read_answer(idle);
    hydra_call_fail(call, HYDRA_ABORTED, "finished");
    read_answer(finishing);
    assert_answer_has("finished");
    hydra_server_shutdown(server, 0);
    hydra_server_run(server);
    read_answer(stuck);
}

static void a_server_is_destroyed_under_an_open_call(void **state) {
    start_gateway((hydra_server_options){0});
    int fd = post_on(dial(), "Park", JSON, BYTES("{}"));
    wait_until(probe.parked_count == 1);
    stop_rig(state);
    read_answer(fd);
}

/* `client` may be NULL. */
static SSL *park_over_tls(const identity *client) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl = SSL_new(context);
    SSL_CTX_free(context);
    if (client) {
        BIO *certificate_pem = BIO_new_mem_buf(client->certificate, -1);
        BIO *key_pem = BIO_new_mem_buf(client->key, -1);
        X509 *certificate = PEM_read_bio_X509(certificate_pem, NULL, NULL, NULL);
        EVP_PKEY *key = PEM_read_bio_PrivateKey(key_pem, NULL, NULL, NULL);
        require(SSL_use_certificate(ssl, certificate) && SSL_use_PrivateKey(ssl, key));
        X509_free(certificate);
        EVP_PKEY_free(key);
        BIO_free(certificate_pem);
        BIO_free(key_pem);
    }
    BIO *socket = BIO_new_socket(dial(), BIO_CLOSE);
    SSL_set_bio(ssl, socket, socket);
    require(SSL_connect(ssl) == 1);
    slice request = BYTES("POST /probe.Probe/Park HTTP/1.1\r\n" JSON "\r\n");
    SSL_write(ssl, request.data, (int)request.size);
    return ssl;
}

static void https_demands_a_certificate_and_names_its_holder(void **state) {
    (void)state;
    identity authority = make_identity(NULL, "DNS:authority", 1);
    identity ours = make_identity(&authority, "DNS:server", 1);
    identity ann = make_identity(&authority, "DNS:ann", 1);
    hydra_tls *tls = hydra_tls_create(&(hydra_tls_options){.certificate_pem = ours.certificate,
                                                           .key_pem = ours.key,
                                                           .authority_pem = authority.certificate},
                                      NULL);
    start_gateway((hydra_server_options){.tls = tls});
    hydra_tls_destroy(tls);
    SSL *ssl = park_over_tls(NULL);
    assert_true(SSL_read(ssl, answer, 1) <= 0);
    SSL_free(ssl);
    assert_int_equal(probe.parked_count, 0);

    ssl = park_over_tls(&ann);
    wait_until(probe.parked_count == 1);
    const hydra_peer *peer = hydra_call_peer(probe.parked[0]);
    assert_true(peer->encrypted && strstr(peer->address, "127.0.0.1:"));
    assert_string_equal(peer->name, "ann");
    assert_string_equal(peer->fingerprint, ann.fingerprint);
    SSL_free(ssl);
    wait_until(probe.cancelled_count == 1);
}

int main(void) {
    sigset_t broken_pipe; /* which OpenSSL's writes on this thread may raise */
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
    const struct CMUnitTest tests[] = {
        rig_test(unary_calls_carry_json_binary_and_metadata),
        rig_test(errors_have_connects_codes),
        rig_test(status_details_are_listed),
        rig_test(a_stream_ends_with_its_status),
        rig_test(a_slow_reader_pauses_its_stream),
        rig_test(a_client_that_goes_cancels_its_call),
        rig_test(oversized_requests_are_refused),
        rig_test(long_bodies_arrive_whole_or_in_chunks),
        rig_test(a_body_whose_end_is_unclear_cannot_hide_a_request),
        rig_test(a_trickling_client_is_cut_off_while_others_are_served),
        rig_test(connections_over_the_limit_wait_their_turn),
        rig_test(admit_comes_before_metrics_and_any_fault),
        rig_test(a_shutdown_lets_open_calls_finish_until_the_grace_is_over),
        rig_test(a_server_is_destroyed_under_an_open_call),
        rig_test(https_demands_a_certificate_and_names_its_holder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
