/* What the HTTP gateway does before and after `admit`, and on which thread. */
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "rpc/core/http/private.h"
#include "tests/rpc/core/http_rig.h"

#define ANN "Ann: 1\r\n"

static atomic_int admit_count;
static atomic_int start_count;
static atomic_int end_count;
static atomic_int end_code;

static bool admit_ann(hydra_call *call, hydra_status *refusal, void *context) {
    (void)context;
    admit_count++;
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

static bool refuse_as_asked(hydra_call *call, hydra_status *refusal, void *context) {
    (void)call;
    return hydra_status_set(refusal, *(const hydra_code *)context, "no");
}

static void a_refusal_is_the_same_whatever_the_method(void **state) {
    static hydra_code codes[] = {HYDRA_UNIMPLEMENTED, HYDRA_INVALID_ARGUMENT};
    const char *heads[] = {"HTTP/1.1 501", "HTTP/1.1 400"};
    const char *methods[] = {"Echo", "Spray", "Gather", "Missing", "Nothing"};
    for (size_t i = 0; i < COUNT(codes); i++) {
        start_gateway((hydra_server_options){.admit = refuse_as_asked, .context = &codes[i]});
        for (size_t j = 0; j < COUNT(methods); j++) {
            post(methods[j], CLOSE JSON, BYTES("{}"));
            assert_non_null(strstr(answer, heads[i]));
            assert_answer_has("\"message\":\"no\"}");
            post(methods[j], CLOSE JSON_STREAM, BYTES("\0\0\0\0\2{}"));
            assert_answer_has("HTTP/1.1 200");
            assert_answer_has("\"message\":\"no\"}}");
        }
        stop_rig(state);
    }
}

static bool count_start(hydra_interception *seen, hydra_status *refusal, void *context) {
    (void)seen;
    (void)refusal;
    (void)context;
    start_count++;
    return true;
}

static void count_end(const hydra_interception *seen, const hydra_status *status, void *context) {
    (void)seen;
    (void)context;
    end_code = (int)status->code;
    end_count++;
}

static void assert_seen_once(const char *headers, slice body, hydra_code code) {
    admit_count = start_count = end_count = 0;
    post("Echo", headers, body);
    wait_until(end_count > 0);
    assert_int_equal(end_code, code);
    assert_true(admit_count == 1 && start_count == 1 && end_count == 1);
}

static void admit_and_interceptors_see_each_call_once(void **state) {
    (void)state;
    hydra_interceptor counter = {.start = count_start, .end = count_end};
    start_gateway((hydra_server_options){
        .admit = admit_ann, .interceptors = &counter, .interceptor_count = 1});
    assert_seen_once(CLOSE JSON ANN, BYTES("{}"), HYDRA_OK);
    assert_seen_once(CLOSE JSON ANN GZIP, gzip_of_padding(MIB), HYDRA_OK);
    assert_seen_once(CLOSE JSON ANN, BYTES("{"), HYDRA_INVALID_ARGUMENT);
    assert_seen_once(CLOSE JSON ANN GZIP, BYTES("{}"), HYDRA_INVALID_ARGUMENT);
    assert_seen_once(CLOSE JSON GZIP, BYTES("{}"), HYDRA_UNAUTHENTICATED);
}

/* Stand-ins for long conversions, which last until the test lets them go. */
static sem_t release;
static task blockers[2];

static void block(task *task) {
    (void)task;
    while (sem_wait(&release) != 0) {
    }
}

static size_t waiting_conversions(void) {
    pool *converters = &server->gateway->converters;
    pthread_mutex_lock(&converters->lock);
    size_t count = converters->queued_count;
    pthread_mutex_unlock(&converters->lock);
    return count;
}

static void occupy_converters(void) {
    sem_init(&release, 0, 0);
    for (size_t i = 0; i < COUNT(blockers); i++) {
        hy_task_init(&blockers[i], block);
        require(hy_pool_submit(&server->gateway->converters, &blockers[i], NULL));
    }
    wait_until(waiting_conversions() == 0);
}

static void release_converters(void) {
    for (size_t i = 0; i < COUNT(blockers); i++) {
        sem_post(&release);
    }
}

static void only_an_admitted_body_is_converted_and_others_do_not_wait_for_it(void **state) {
    (void)state;
    start_gateway((hydra_server_options){.admit = admit_ann});
    occupy_converters();
    post("Echo", CLOSE JSON GZIP, gzip_of_padding(4 * MIB));
    assert_answer_has("HTTP/1.1 401");
    assert_int_equal(waiting_conversions(), 0);

    int request = post_on(dial(), "Echo", CLOSE JSON ANN GZIP, gzip_of_padding(4 * MIB));
    int replies = post_on(dial(), "Spray", CLOSE JSON_STREAM ANN,
                          BYTES("\0\0\0\0\x16{\"count\":2,\"size\":2e4}"));
    wait_until(waiting_conversions() == 2);
    post("Echo", CLOSE JSON ANN, BYTES("{}"));
    assert_answer_has("HTTP/1.1 200");
    release_converters();
    read_answer(request);
    assert_answer_has("\r\n\r\n{}");
    read_answer(replies);
    assert_answer_has("\"number\":\"1\"}");
    assert_answer_has("{\"metadata\":{}}");
}

static void a_request_leaves_the_converters_queue_when_its_call_ends(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    occupy_converters();
    post("Echo", CLOSE JSON GZIP "Connect-Timeout-Ms: 100\r\n", gzip_of_padding(MIB));
    assert_answer_has("deadline_exceeded");
    assert_int_equal(waiting_conversions(), 0);

    int request = post_on(dial(), "Echo", JSON GZIP, gzip_of_padding(MIB));
    int reply = post_on(dial(), "Echo", JSON, BYTES("{\"text\":\"grow\",\"number\":2e4}"));
    int replies =
        post_on(dial(), "Spray", JSON_STREAM, BYTES("\0\0\0\0\x16{\"count\":2,\"size\":2e4}"));
    wait_until(waiting_conversions() == 3);
    close(request);
    close(reply);
    close(replies);
    wait_until(waiting_conversions() == 0);
    wait_until(server->gateway->endpoint->budget.used_bytes == 0);
    release_converters();
}

static void a_call_may_end_while_its_conversion_waits(void **state) {
    (void)state;
    start_gateway((hydra_server_options){0});
    occupy_converters();
    int leaving = post_on(dial(), "Park", JSON GZIP, gzip_of_padding(MIB));
    int staying = post_on(dial(), "Park", JSON GZIP, gzip_of_padding(MIB));
    wait_until(waiting_conversions() == 2);
    close(leaving);
    hydra_server_shutdown(server, 0);
    read_answer(staying);
    release_converters();
    hydra_server_run(server);
    assert_int_equal(probe.parked_count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(admit_comes_before_metrics_and_any_fault),
        rig_test(a_refusal_is_the_same_whatever_the_method),
        rig_test(admit_and_interceptors_see_each_call_once),
        rig_test(only_an_admitted_body_is_converted_and_others_do_not_wait_for_it),
        rig_test(a_request_leaves_the_converters_queue_when_its_call_ends),
        rig_test(a_call_may_end_while_its_conversion_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
