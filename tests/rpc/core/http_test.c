/* The HTTP gateway, over plain sockets. tests/system/test_http.py uses curl. */
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/rpc/core/certificates.h"
#include "tests/rpc/core/http_rig.h"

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

static void a_channel_to_the_http_port_is_told_so(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    hydra_channel *astray = open_channel_to(hydra_server_http_address(server),
                                            &(hydra_channel_options){.max_attempts = 1});
    hydra_status status = echo(astray, 10);
    hydra_channel_destroy(astray);
    assert_status(status, HYDRA_UNAVAILABLE, "this is an HTTP port");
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

static void hold_stream(probe_probe_spray_call *call, const Probe__Order *order, void *state) {
    (void)state;
    if (order->count > 0) {
        hydra_metadata_add(hydra_call_headers(call->base), "early", "yes");
    }
    hydra_call_send_headers(call->base);
    probe.parked[probe.parked_count] = call->base;
    probe.parked_count++;
}

static void a_streams_head_goes_when_its_handler_sends_headers(void **state) {
    (void)state;
    server = hydra_server_create(
        &(hydra_server_options){.listen = "127.0.0.1:0", .http = "127.0.0.1:0"}, NULL);
    probe_probe_serve(server, &(probe_probe_handlers){.spray = hold_stream}, NULL);
    require(hydra_server_start(server, NULL));
    slice orders[] = {BYTES("\0\0\0\0\2{}"), BYTES("\0\0\0\0\x0b{\"count\":1}")};
    for (size_t i = 0; i < COUNT(orders); i++) {
        int fd = post_on(dial(), "Spray", CLOSE JSON_STREAM, orders[i]);
        read_head(fd);
        assert_answer_has("HTTP/1.1 200");
        assert_int_equal(strstr(answer, "\r\nearly: yes\r\n") != NULL, i);
        hydra_call_fail(take_parked(i), HYDRA_ABORTED, "late");
        read_answer(fd);
        assert_answer_has("\"message\":\"late\"}}");
    }
}

static void a_large_reply_comes_as_json(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    static char body[40 * KIB];
    snprintf(body, sizeof body, "{\"text\":\"%040000d\"}", 7);
    post("Echo", CLOSE JSON, hy_slice_of_text(body));
    assert_non_null(strstr(answer, body));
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

static bool get_greeting(const char *path, hydra_page *page, void *context) {
    (void)context;
    static const char *const headers[] = {"Cache-Control", "no-cache", NULL};
    *page = (hydra_page){"text/plain", "hello", strlen("hello"), headers};
    return !strcmp(path, "/greeting");
}

static void gets_are_answered_with_pages(void **state) {
    (void)state;
    start_gateway((hydra_server_options){.get_page = get_greeting});
    ask(BYTES("GET /greeting?to=ann HTTP/1.1\r\n" CLOSE "\r\n"));
    assert_answer_has("\r\nContent-Type: text/plain\r\n");
    assert_answer_has("\r\nCache-Control: no-cache\r\n");
    assert_answer_has("\r\n\r\nhello");
    ask(BYTES("GET /other HTTP/1.1\r\n" CLOSE "\r\n"));
    assert_answer_has("HTTP/1.1 404");
    ask(BYTES("GET /metrics HTTP/1.1\r\n" CLOSE "\r\n"));
    assert_answer_has("hydra_server_");
    assert_is_serving();
}

static void start_gateway_for_both(const hydra_limits *limits) {
    identity ours = make_identity(NULL, "DNS:server", 1);
    hydra_tls *tls = hydra_tls_create(
        &(hydra_tls_options){.certificate_pem = ours.certificate, .key_pem = ours.key}, NULL);
    start_gateway(
        (hydra_server_options){.http_tls = tls, .http_plain_on_loopback = true, .limits = limits});
    hydra_tls_destroy(tls);
}

static void one_port_takes_https_and_plain_http_from_loopback(void **state) {
    (void)state;
    start_gateway_for_both(NULL);
    int silent = dial();
    SSL *ssl = park_over_tls(NULL);
    wait_until(probe.parked_count == 1);
    assert_true(hydra_call_peer(probe.parked[0])->encrypted);

    int plain = dial();
    put(plain, BYTES("POST /probe.Probe/Park HTTP/1.1\r\nHost: localhost:80\r\n" JSON "\r\n"));
    wait_until(probe.parked_count == 2);
    const hydra_peer *peer = hydra_call_peer(probe.parked[1]);
    assert_true(!peer->encrypted && strstr(peer->address, "127.0.0.1:"));
    close(plain);
    SSL_free(ssl);
    wait_until(probe.cancelled_count == 2);
    close(silent);
}

#define ECHO_FOR(host) BYTES("POST /probe.Probe/Echo HTTP/1.1\r\n" host JSON CLOSE "\r\n")

static void plain_http_must_name_loopback_as_its_host(void **state) {
    (void)state;
    start_gateway_for_both(NULL);
    const slice good[] = {ECHO_FOR("Host: LocalHost\r\n"), ECHO_FOR("Host: 127.0.0.2:1\r\n"),
                          ECHO_FOR("Host: [::1]:7401\r\n")};
    const slice bad[] = {ECHO_FOR(""), ECHO_FOR("Host: 127.0.0.1.example\r\n"),
                         ECHO_FOR("Host: localhost.example:7401\r\n")};
    for (size_t i = 0; i < sizeof good / sizeof *good; i++) {
        ask(good[i]);
        assert_answer_has("HTTP/1.1 200");
        ask(bad[i]);
        assert_answer_has("HTTP/1.1 403");
    }
}

static void plain_clients_take_turns_under_max_connections(void **state) {
    (void)state;
    start_gateway_for_both(&(hydra_limits){.max_connections = 1});
    int fds[8];
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++) {
        fds[i] = dial();
        put(fds[i], BYTES("PUT / HTTP/1.1\r\nHost: localhost\r\n" CLOSE "\r\n"));
    }
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++) {
        read_answer(fds[i]);
        assert_answer_has("HTTP/1.1 405");
    }
}

int main(void) {
    sigset_t broken_pipe; /* which OpenSSL's writes on this thread may raise */
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
    const struct CMUnitTest tests[] = {
        rig_test(unary_calls_carry_json_binary_and_metadata),
        rig_test(errors_have_connects_codes),
        rig_test(a_channel_to_the_http_port_is_told_so),
        rig_test(status_details_are_listed),
        rig_test(a_stream_ends_with_its_status),
        rig_test(a_streams_head_goes_when_its_handler_sends_headers),
        rig_test(a_large_reply_comes_as_json),
        rig_test(a_client_that_goes_cancels_its_call),
        rig_test(long_bodies_arrive_whole_or_in_chunks),
        rig_test(a_body_whose_end_is_unclear_cannot_hide_a_request),
        rig_test(a_shutdown_lets_open_calls_finish_until_the_grace_is_over),
        rig_test(a_server_is_destroyed_under_an_open_call),
        rig_test(https_demands_a_certificate_and_names_its_holder),
        rig_test(gets_are_answered_with_pages),
        rig_test(one_port_takes_https_and_plain_http_from_loopback),
        rig_test(plain_http_must_name_loopback_as_its_host),
        rig_test(plain_clients_take_turns_under_max_connections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
