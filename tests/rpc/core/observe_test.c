/* Interceptors and metrics. */
#include <stdio.h>

#include "tests/rpc/core/rig.h"

/* Each start appends its letter, and each end that letter in lower case and the code. */
static char trace[256];
static atomic_int end_count;

static bool note_start(hydra_interception *seen, hydra_status *refusal, void *letter) {
    const char *refuser = hydra_metadata_get(seen->metadata, "refuser", NULL);
    if (refuser && !strcmp(refuser, letter)) {
        return hydra_status_set(refusal, HYDRA_UNAUTHENTICATED, "%s says no", refuser);
    }
    snprintf(trace + strlen(trace), sizeof "A", "%s", (char *)letter);
    seen->state = strdup(letter);
    return hydra_metadata_add(seen->metadata, letter, hydra_call_method(seen->call)) == HYDRA_OK;
}

static void note_end(const hydra_interception *seen, const hydra_status *status, void *letter) {
    (void)letter;
    snprintf(trace + strlen(trace), sizeof "a16", "%c%u", *(char *)seen->state - 'A' + 'a',
             status->code % 100);
    free(seen->state);
    end_count++;
}

static const hydra_interceptor pair[] = {{note_start, note_end, "A"}, {note_start, note_end, "B"}};

static void expect_trace(int ends, const char *expected) {
    wait_until(end_count == ends);
    assert_string_equal(trace, expected);
    trace[0] = '\0';
    end_count = 0;
}

static void check_pair(void) {
    Probe__Blob request = PROBE__BLOB__INIT;
    hydra_metadata *sent = hydra_metadata_create();
    hydra_metadata *echoed = hydra_metadata_create();
    hydra_call_options options = {.metadata = sent, .headers = echoed};
    hydra_message_free(probe_probe_echo(channel, &request, &options, NULL));
    assert_string_equal(hydra_metadata_get(echoed, "b", NULL), "probe.Probe/Echo");
    expect_trace(2, "ABb0a0");

    assert_null(probe_probe_missing(channel, &request, NULL, NULL));
    expect_trace(2, "ABb12a12");

    hydra_status status;
    hydra_metadata_add(sent, "refuser", "B");
    assert_null(probe_probe_echo(channel, &request, &options, &status));
    assert_status(status, HYDRA_UNAUTHENTICATED, "B says no");
    expect_trace(1, "Aa16");
    hydra_metadata_destroy(sent);
    hydra_metadata_destroy(echoed);

    probe_probe_ignore_stream *stream = probe_probe_ignore(channel, NULL, NULL);
    require(stream);
    hydra_call *parked = take_parked(0);
    hydra_call_destroy(stream->base);
    wait_until(hydra_call_is_cancelled(parked, NULL));
    hydra_call_finish(parked);
    expect_trace(2, "ABb1a1");
}

static void server_interceptors_nest_around_each_call(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.interceptors = pair, .interceptor_count = 2}, NULL);
    check_pair();
}

static void client_interceptors_nest_around_each_call(void **state) {
    (void)state;
    start_rig(NULL, &(hydra_channel_options){.interceptors = pair, .interceptor_count = 2});
    check_pair();
}

static void note_request(const hydra_call *call, const ProtobufCMessage *request, void *context) {
    (void)context;
    snprintf(trace, sizeof trace, "%s %s", hydra_call_method(call),
             ((const Probe__Blob *)request)->text);
    end_count++;
}

static void inspect_sees_a_decoded_request(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.inspect = note_request}, NULL);
    Probe__Blob request = PROBE__BLOB__INIT;
    request.text = "hello";
    hydra_message_free(probe_probe_echo(channel, &request, NULL, NULL));
    expect_trace(1, "probe.Probe/Echo hello");
}

static void a_list_without_its_count_is_refused(void **state) {
    (void)state;
    hydra_status status;
    assert_null(hydra_server_create(&(hydra_server_options){.interceptors = pair}, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "interceptor_count");
    hydra_channel_options options = {.interceptors = pair, .interceptor_count = 9};
    assert_null(hydra_channel_open("127.0.0.1:1", &options, &status));
    assert_status(status, HYDRA_INVALID_ARGUMENT, "at most 8");
}

static bool has_metric(const char *part) {
    char *text = hydra_server_metrics(server, NULL);
    require(text);
    bool found = strstr(text, part) != NULL;
    free(text);
    return found;
}

static void metrics_add_up_the_workers_and_lump_unknown_methods(void **state) {
    (void)state;
    start_rig(NULL, NULL);
    hydra_channel *second = open_channel(NULL);
    assert_echoes(channel);
    assert_echoes(second);
    hydra_channel_destroy(second);
    Probe__Blob request = PROBE__BLOB__INIT;
    request.text = "fail";
    request.number = HYDRA_NOT_FOUND;
    assert_null(probe_probe_echo(channel, &request, NULL, NULL));
    hydra_method stranger = probe_probe_echo_method;
    stranger.name = "no.Such/Method";
    assert_null(hydra_stub_call(channel, &stranger, &request.base, NULL, 0, NULL));

    wait_until(has_metric("calls_total{method=\"probe.Probe/Echo\",code=\"OK\"} 2\n"));
    wait_until(has_metric("calls_total{method=\"probe.Probe/Echo\",code=\"NOT_FOUND\"} 1\n"));
    assert_true(has_metric("seconds_bucket{method=\"probe.Probe/Echo\",le=\"+Inf\"} 3\n"));
    assert_true(has_metric("seconds_count{method=\"probe.Probe/Echo\"} 3\n"));
    assert_true(has_metric("calls_total{method=\"unknown\",code=\"UNIMPLEMENTED\"} 1\n"));
    assert_false(has_metric("no.Such"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(server_interceptors_nest_around_each_call),
        rig_test(client_interceptors_nest_around_each_call),
        rig_test(inspect_sees_a_decoded_request),
        rig_test(a_list_without_its_count_is_refused),
        rig_test(metrics_add_up_the_workers_and_lump_unknown_methods),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
