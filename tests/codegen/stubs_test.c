/* Serves and calls the awkward .proto files through every kind of stub, over loopback. */
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include <cmocka.h>

#include "names.hydra.h"
#include "presence.hydra.h"
#include "well-known.hydra.h"

#define DEADLINE_SECONDS 60

typedef Lab__Names__V1__HTTPReq request;

static const hydra_call_options options = {.timeout_ms = DEADLINE_SECONDS * 1000};

typedef struct fixture {
    hydra_server *server;
    hydra_channel *channel;
} fixture;

/* What a client's callbacks saw. */
typedef struct outcome {
    sem_t done;
    hydra_code code;
    int64_t sum;
} outcome;

static request numbered(int32_t number) {
    request message = LAB__NAMES__V1__HTTPREQ__INIT;
    message.errno_ = number;
    return message;
}

/* ---- Handlers ---- */

static void get(lab_names_v1_service_get_call *call, const request *given, void *state) {
    (void)state;
    request reply = numbered(given->errno_ + 1);
    lab_names_v1_service_get_reply(call, &reply);
}

static void get_reply(lab_names_v1_service_get_reply__call *call, const request *given,
                      void *state) {
    (void)state;
    request reply = numbered(given->errno_ + 2);
    lab_names_v1_service_get_reply__reply(call, &reply);
}

static void count_up(lab_names_v1_service_get_v2_thing_call *call, const request *given,
                     void *state) {
    (void)state;
    for (int32_t i = 1; i <= given->errno_; i++) {
        request reply = numbered(i);
        lab_names_v1_service_get_v2_thing_send_wait(call, &reply);
    }
    hydra_call_finish(call->base);
}

static void echo_one(lab_names_v1_service_request_call *call, const request *given, void *context) {
    (void)context;
    lab_names_v1_service_request_send(call, given);
}

static void end_echoes(lab_names_v1_service_request_call *call, void *context) {
    (void)context;
    hydra_call_finish(call->base);
}

static void abandon_echoes(lab_names_v1_service_request_call *call, const hydra_status *reason,
                           void *context) {
    (void)reason;
    end_echoes(call, context);
}

static void echo_all(lab_names_v1_service_request_call *call, void *state) {
    const lab_names_v1_service_request_events events = {
        .message = echo_one, .end = end_echoes, .cancelled = abandon_echoes};
    lab_names_v1_service_request_listen(call, &events, state);
}

static void echo_reading(lab_presence_thermometer_echo_call *call,
                         const Lab__Presence__Reading *reading, void *state) {
    (void)state;
    lab_presence_thermometer_echo_reply(call, reading);
}

static void append_events(log_append_call *call, void *state) {
    (void)state;
    size_t anonymous = 0;
    for (const Event *event; (event = log_append_receive(call));) {
        anonymous += event->user_name[0] == '\0';
    }
    if (anonymous > 0) {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT, "%zu anonymous", anonymous);
        return;
    }
    log_append_reply(call, &(Google__Protobuf__Empty)GOOGLE__PROTOBUF__EMPTY__INIT);
}

static int start(void **state) {
    static fixture fixture;
    fixture.server =
        hydra_server_create(&(hydra_server_options){.listen = "127.0.0.1:0", .workers = 1}, NULL);
    assert_non_null(fixture.server);
    const lab_names_v1_service_handlers names = {
        .get = get,
        .get_reply = get_reply,
        .request = echo_all,
        .get_v2_thing = count_up,
        .blocking.get_v2_thing = true,
    };
    lab_names_v1_service_serve(fixture.server, &names, NULL);
    lab_names_v1_idle_serve(fixture.server, &(lab_names_v1_idle_handlers){0}, NULL);
    lab_presence_thermometer_serve(
        fixture.server, &(lab_presence_thermometer_handlers){.echo = echo_reading}, NULL);
    log_serve(fixture.server, &(log_handlers){.append = append_events, .blocking.append = true},
              NULL);
    assert_true(hydra_server_start(fixture.server, NULL));
    fixture.channel = hydra_channel_open(hydra_server_address(fixture.server), NULL, NULL);
    assert_non_null(fixture.channel);
    *state = &fixture;
    return 0;
}

static int stop(void **state) {
    fixture *fixture = *state;
    hydra_channel_destroy(fixture->channel);
    hydra_server_destroy(fixture->server);
    return 0;
}

static hydra_channel *channel_of(void **state) {
    return ((fixture *)*state)->channel;
}

/* ---- Blocking clients ---- */

static void colliding_methods_reach_their_own_handlers(void **state) {
    request given = numbered(10);
    request *first = lab_names_v1_service_get(channel_of(state), &given, &options, NULL);
    request *second = lab_names_v1_service_get_reply_(channel_of(state), &given, &options, NULL);
    assert_int_equal(first ? first->errno_ : 0, 11);
    assert_int_equal(second ? second->errno_ : 0, 12);
    hydra_message_free(first);
    hydra_message_free(second);
}

static void a_missing_handler_is_unimplemented(void **state) {
    request given = numbered(0);
    hydra_status status;
    assert_null(lab_names_v1_service_delete(channel_of(state), &given, &options, &status));
    assert_int_equal(status.code, HYDRA_UNIMPLEMENTED);
}

static void presence_survives_a_round_trip(void **state) {
    Lab__Presence__Reading sent = LAB__PRESENCE__READING__INIT;
    lab__presence__reading__set_celsius(&sent, 0);
    Lab__Presence__Reading *echoed =
        lab_presence_thermometer_echo(channel_of(state), &sent, &options, NULL);
    assert_true(echoed && lab__presence__reading__has_celsius(echoed) &&
                !lab__presence__reading__has_label(echoed));
    hydra_message_free(echoed);
}

static void streamed_replies_are_read_in_order(void **state) {
    request given = numbered(3);
    lab_names_v1_service_get_v2_thing_stream *stream =
        lab_names_v1_service_get_v2_thing(channel_of(state), &given, &options, NULL);
    int32_t count = 0;
    for (const request *reply; (reply = lab_names_v1_service_get_v2_thing_read(stream));) {
        assert_int_equal(reply->errno_, ++count);
    }
    assert_true(lab_names_v1_service_get_v2_thing_close(stream, NULL));
    assert_int_equal(count, 3);
}

static Google__Protobuf__Empty *append_two(void **state, char *user_name, hydra_status *status) {
    Event event = EVENT__INIT;
    event.user_name = user_name;
    log_append_stream *stream = log_append(channel_of(state), &options, status);
    assert_true(log_append_write_wait(stream, &event));
    assert_true(log_append_write_wait(stream, &event));
    return log_append_close(stream, status);
}

static void closing_streamed_requests_gives_the_reply_or_the_error(void **state) {
    hydra_status status;
    Google__Protobuf__Empty *reply = append_two(state, "ada", &status);
    assert_non_null(reply);
    hydra_message_free(reply);
    assert_null(append_two(state, "", &status));
    assert_string_equal(status.message, "2 anonymous");
}

static void a_stream_that_failed_to_open_is_accepted_everywhere(void **state) {
    (void)state;
    request given = numbered(1);
    hydra_status status = {.code = HYDRA_UNAVAILABLE};
    assert_int_equal(lab_names_v1_service_request_write(NULL, &given), HYDRA_CLOSED);
    assert_false(lab_names_v1_service_request_write_wait(NULL, &given));
    assert_null(lab_names_v1_service_request_read(NULL));
    assert_false(lab_names_v1_service_request_close(NULL, &status));
    assert_null(log_append_close(NULL, &status));
    assert_int_equal(status.code, HYDRA_UNAVAILABLE);
}

/* ---- Clients with callbacks ---- */

static void finish(outcome *outcome, const hydra_status *status) {
    outcome->code = status->code;
    sem_post(&outcome->done);
}

static void expect_success(outcome *outcome, int64_t sum) {
    const struct timespec deadline = {.tv_sec = time(NULL) + DEADLINE_SECONDS};
    assert_int_equal(sem_timedwait(&outcome->done, &deadline), 0);
    assert_int_equal(outcome->code, HYDRA_OK);
    assert_int_equal(outcome->sum, sum);
}

static void on_reply(const request *reply, const hydra_status *status, void *context) {
    ((outcome *)context)->sum = reply ? reply->errno_ : 0;
    finish(context, status);
}

static void a_unary_callback_gets_the_reply(void **state) {
    static outcome outcome;
    sem_init(&outcome.done, 0, 0);
    request given = numbered(4);
    assert_true(lab_names_v1_service_get_async(channel_of(state), &given, &options, on_reply,
                                               &outcome, NULL));
    expect_success(&outcome, 5);
}

static void on_echo(lab_names_v1_service_request_stream *stream, const request *reply,
                    void *context) {
    (void)stream;
    ((outcome *)context)->sum += reply->errno_;
}

static void on_echoes_done(lab_names_v1_service_request_stream *stream, const hydra_status *status,
                           void *context) {
    (void)stream;
    finish(context, status);
}

static void callbacks_work_on_both_ends_of_a_stream(void **state) {
    static outcome outcome;
    sem_init(&outcome.done, 0, 0);
    const lab_names_v1_service_request_callbacks callbacks = {.message = on_echo,
                                                              .done = on_echoes_done};
    lab_names_v1_service_request_stream *stream =
        lab_names_v1_service_request_async(channel_of(state), &options, &callbacks, &outcome, NULL);
    assert_non_null(stream);
    for (int32_t i = 1; i <= 3; i++) {
        request given = numbered(i);
        assert_int_equal(lab_names_v1_service_request_write(stream, &given), HYDRA_SENT);
    }
    hydra_call_close_send(stream->base);
    expect_success(&outcome, 1 + 2 + 3);
    hydra_call_destroy(stream->base);
}

static void on_appended(log_append_stream *stream, const Google__Protobuf__Empty *reply,
                        const hydra_status *status, void *context) {
    ((outcome *)context)->sum = reply != NULL;
    (void)stream;
    finish(context, status);
}

static void done_carries_the_only_reply(void **state) {
    static outcome outcome;
    sem_init(&outcome.done, 0, 0);
    log_append_stream *stream = log_append_async(
        channel_of(state), &options, &(log_append_callbacks){.done = on_appended}, &outcome, NULL);
    assert_non_null(stream);
    hydra_call_close_send(stream->base);
    expect_success(&outcome, 1);
    hydra_call_destroy(stream->base);
}

static void ignore_requests(log_append_call *call, void *state) {
    log_append_listen(call, NULL, state);
    hydra_call_fail(call->base, HYDRA_ABORTED, "not listening");
}

static void null_handlers_events_and_callbacks_are_empty_ones(void **state) {
    (void)state;
    hydra_server *server =
        hydra_server_create(&(hydra_server_options){.listen = "127.0.0.1:0", .workers = 1}, NULL);
    assert_int_equal(lab_names_v1_service_serve(server, NULL, NULL), HYDRA_OK);
    log_serve(server, &(log_handlers){.append = ignore_requests}, NULL);
    assert_true(hydra_server_start(server, NULL));
    hydra_channel *channel = hydra_channel_open(hydra_server_address(server), NULL, NULL);

    lab_names_v1_service_request_stream *unheard =
        lab_names_v1_service_request_async(channel, &options, NULL, NULL, NULL);
    assert_non_null(unheard);
    request given = numbered(0);
    hydra_status status;
    assert_null(lab_names_v1_service_get(channel, &given, &options, &status));
    assert_int_equal(status.code, HYDRA_UNIMPLEMENTED);
    assert_null(log_append_close(log_append(channel, &options, &status), &status));
    assert_int_equal(status.code, HYDRA_ABORTED);

    lab_names_v1_service_request_destroy(unheard);
    hydra_channel_destroy(channel);
    hydra_server_destroy(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(colliding_methods_reach_their_own_handlers),
        cmocka_unit_test(a_missing_handler_is_unimplemented),
        cmocka_unit_test(presence_survives_a_round_trip),
        cmocka_unit_test(streamed_replies_are_read_in_order),
        cmocka_unit_test(closing_streamed_requests_gives_the_reply_or_the_error),
        cmocka_unit_test(a_stream_that_failed_to_open_is_accepted_everywhere),
        cmocka_unit_test(a_unary_callback_gets_the_reply),
        cmocka_unit_test(callbacks_work_on_both_ends_of_a_stream),
        cmocka_unit_test(done_carries_the_only_reply),
        cmocka_unit_test(null_handlers_events_and_callbacks_are_empty_ones),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
