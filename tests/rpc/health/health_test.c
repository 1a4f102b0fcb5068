/* The health service of a real server. */
#include "grpc/health/v1/health.hydra.h"
#include "tests/rpc/check.h"

#define STATE(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name
#define REFLECTION "grpc.reflection.v1.ServerReflection"
#define NO_REPLY (-1)

typedef Grpc__Health__V1__HealthCheckRequest health_request;
typedef Grpc__Health__V1__HealthCheckResponse health_response;
typedef grpc_health_v1_health_watch_stream watch_stream;

static const hydra_call_options options = {.timeout_ms = (int64_t)DEADLINE_SECONDS * 1000};
static hydra_server *server;
static hydra_channel *channel;
static hydra_status status;

static int create(void **state) {
    (void)state;
    server = hydra_server_create(&(hydra_server_options){.listen = "127.0.0.1:0"}, NULL);
    require(server);
    channel = hydra_channel_open(hydra_server_address(server), NULL, NULL);
    require(channel);
    return 0;
}

static int start(void **state) {
    create(state);
    require(hydra_server_start(server, NULL));
    return 0;
}

static int stop(void **state) {
    (void)state;
    hydra_channel_destroy(channel);
    hydra_server_destroy(server);
    return 0;
}

static int check(const char *service) {
    health_request request = GRPC__HEALTH__V1__HEALTH_CHECK_REQUEST__INIT;
    request.service = (char *)service;
    health_response *response = grpc_health_v1_health_check(channel, &request, &options, &status);
    int state = response ? (int)response->status : NO_REPLY;
    hydra_message_free(response);
    return state;
}

static watch_stream *watch(const char *service) {
    health_request request = GRPC__HEALTH__V1__HEALTH_CHECK_REQUEST__INIT;
    request.service = (char *)service;
    watch_stream *stream = grpc_health_v1_health_watch(channel, &request, &options, &status);
    require(stream);
    return stream;
}

static int next_state(watch_stream *stream) {
    const health_response *response = grpc_health_v1_health_watch_read(stream);
    return response ? (int)response->status : NO_REPLY;
}

static void the_server_and_its_services_start_as_serving(void **state) {
    (void)state;
    assert_int_equal(check(""), STATE(SERVING));
    assert_int_equal(check(REFLECTION), STATE(SERVING));
    assert_int_equal(check("no.Such"), NO_REPLY);
    assert_status(status, HYDRA_NOT_FOUND, "no.Such");
}

static void each_name_has_its_own_state(void **state) {
    (void)state;
    assert_true(hydra_server_set_health(server, REFLECTION, false));
    assert_int_equal(check(REFLECTION), STATE(NOT_SERVING));
    assert_int_equal(check(""), STATE(SERVING));
    assert_true(hydra_server_set_health(server, NULL, false));
    assert_true(hydra_server_set_health(server, REFLECTION, true));
    assert_int_equal(check(REFLECTION), STATE(SERVING));
    assert_int_equal(check(""), STATE(NOT_SERVING));
}

static void a_watch_hears_only_changes(void **state) {
    (void)state;
    watch_stream *stream = watch("database");
    assert_int_equal(next_state(stream), STATE(SERVICE_UNKNOWN));
    assert_true(hydra_server_set_health(server, "database", true));
    assert_true(hydra_server_set_health(server, "database", true));
    assert_true(hydra_server_set_health(server, "other", false));
    assert_true(hydra_server_set_health(server, "database", false));
    assert_int_equal(next_state(stream), STATE(SERVING));
    assert_int_equal(next_state(stream), STATE(NOT_SERVING));
    hydra_call_destroy(stream->base);
}

static void a_watch_hears_of_a_shutdown_and_does_not_delay_it(void **state) {
    (void)state;
    watch_stream *stream = watch("");
    assert_int_equal(next_state(stream), STATE(SERVING));
    hydra_server_shutdown(server, HYDRA_UNLIMITED);
    assert_int_equal(next_state(stream), STATE(NOT_SERVING));
    assert_false(grpc_health_v1_health_watch_close(stream, &status));
    assert_status(status, HYDRA_UNAVAILABLE, "shutting down");
    assert_int_equal(hydra_server_run(server), HYDRA_OK);
}

static void a_server_can_be_destroyed_under_a_watch(void **state) {
    (void)state;
    watch_stream *stream = watch("");
    assert_int_equal(next_state(stream), STATE(SERVING));
    hydra_server_destroy(server);
    server = NULL;
    assert_false(grpc_health_v1_health_watch_close(stream, &status));
    assert_int_equal(status.code, HYDRA_UNAVAILABLE);
}

static void own_check(grpc_health_v1_health_check_call *call, const health_request *request,
                      void *state) {
    (void)request;
    (void)state;
    hydra_call_fail(call->base, HYDRA_ABORTED, "my own");
}

static void a_users_health_service_takes_its_place(void **state) {
    (void)state;
    grpc_health_v1_health_handlers handlers = {.check = own_check};
    assert_int_equal(grpc_health_v1_health_serve(server, &handlers, NULL), HYDRA_OK);
    assert_true(hydra_server_start(server, NULL));
    assert_int_equal(check(""), NO_REPLY);
    assert_status(status, HYDRA_ABORTED, "my own");
    assert_false(grpc_health_v1_health_watch_close(watch(""), &status));
    assert_int_equal(status.code, HYDRA_UNIMPLEMENTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_server_and_its_services_start_as_serving, start, stop),
        cmocka_unit_test_setup_teardown(each_name_has_its_own_state, start, stop),
        cmocka_unit_test_setup_teardown(a_watch_hears_only_changes, start, stop),
        cmocka_unit_test_setup_teardown(a_watch_hears_of_a_shutdown_and_does_not_delay_it, start,
                                        stop),
        cmocka_unit_test_setup_teardown(a_server_can_be_destroyed_under_a_watch, start, stop),
        cmocka_unit_test_setup_teardown(a_users_health_service_takes_its_place, create, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
