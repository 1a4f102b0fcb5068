/* The test service's handlers. Those that stream are blocking ones. */
#include "tests/interop/service.h"

#include <unistd.h>

#include "tests/interop/names.h"

#define MOST_PAYLOAD_BYTES (64 * 1024 * 1024)
#define LONGEST_NAP_US 10000

static uint8_t zeros[MOST_PAYLOAD_BYTES];

static bool is_true(const bool_value *value) {
    return value && value->value;
}

static void copy_entry(const hydra_call *call, const char *key, hydra_metadata *destination) {
    size_t size_bytes;
    const char *value = hydra_metadata_get(hydra_call_metadata(call), key, &size_bytes);
    if (value) {
        hydra_metadata_add_bytes(destination, key, value, size_bytes);
    }
}

static void echo_metadata(hydra_call *call) {
    copy_entry(call, ECHO_HEADER, hydra_call_headers(call));
    copy_entry(call, ECHO_TRAILER, hydra_call_trailers(call));
}

static bool check_wanted_status(const echo_status *wanted, hydra_status *status) {
    return !wanted || wanted->code == HYDRA_OK ||
           hydra_status_set(status, (hydra_code)wanted->code, "%s", wanted->message);
}

static bool check_compression(const hydra_call *call, const bool_value *expected,
                              hydra_status *status) {
    return !is_true(expected) || hydra_call_was_compressed(call) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the request was not compressed");
}

static bool make_payload(payload *made, Grpc__Testing__PayloadType type, int32_t size_bytes,
                         hydra_status *status) {
    *made = (payload)GRPC__TESTING__PAYLOAD__INIT;
    if (type != GRPC__TESTING__PAYLOAD_TYPE__COMPRESSABLE) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "there is no payload type %d",
                                (int)type);
    }
    if (size_bytes < 0 || size_bytes > MOST_PAYLOAD_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a payload has from 0 to %d bytes, not %d", MOST_PAYLOAD_BYTES,
                                size_bytes);
    }
    made->body = (ProtobufCBinaryData){(size_t)size_bytes, zeros};
    return true;
}

static void fail(hydra_call *call, const hydra_status *status) {
    hydra_call_fail(call, status->code, "%s", status->message);
}

static void empty_call(TEST(empty_call_call) * call, const empty *request, void *state) {
    (void)request;
    (void)state;
    echo_metadata(call->base);
    TEST(empty_call_reply)(call, &(empty)GRPC__TESTING__EMPTY__INIT);
}

static void unary_call(TEST(unary_call_call) * call, const simple_request *request, void *state) {
    (void)state;
    echo_metadata(call->base);
    hydra_status status;
    payload body;
    if (!check_wanted_status(request->response_status, &status) ||
        !check_compression(call->base, request->expect_compressed, &status) ||
        !make_payload(&body, request->response_type, request->response_size, &status)) {
        fail(call->base, &status);
        return;
    }
    simple_response response = GRPC__TESTING__SIMPLE_RESPONSE__INIT;
    response.payload = &body;
    hydra_call_set_compression(call->base, is_true(request->response_compressed));
    TEST(unary_call_reply)(call, &response);
}

static void streaming_input_call(TEST(streaming_input_call_call) * call, void *state) {
    (void)state;
    echo_metadata(call->base);
    hydra_status status;
    size_t total_bytes = 0;
    for (const input_request *request; (request = TEST(streaming_input_call_receive)(call));) {
        if (!check_compression(call->base, request->expect_compressed, &status)) {
            fail(call->base, &status);
            return;
        }
        total_bytes += request->payload ? request->payload->body.len : 0;
    }
    input_response response = GRPC__TESTING__STREAMING_INPUT_CALL_RESPONSE__INIT;
    response.aggregated_payload_size = total_bytes < INT32_MAX ? (int32_t)total_bytes : INT32_MAX;
    TEST(streaming_input_call_reply)(call, &response);
}

static void sleep_unless_cancelled(const hydra_call *call, int32_t left_us) {
    for (; left_us > 0 && !hydra_call_is_cancelled(call, NULL); left_us -= LONGEST_NAP_US) {
        usleep((useconds_t)(left_us < LONGEST_NAP_US ? left_us : LONGEST_NAP_US));
    }
}

static bool send_responses(hydra_call *call, const output_request *request, hydra_status *status) {
    if (!check_wanted_status(request->response_status, status)) {
        return false;
    }
    for (size_t i = 0; i < request->n_response_parameters; i++) {
        const response_parameters *wanted = request->response_parameters[i];
        payload body;
        if (!make_payload(&body, request->response_type, wanted->size, status)) {
            return false;
        }
        output_response response = GRPC__TESTING__STREAMING_OUTPUT_CALL_RESPONSE__INIT;
        response.payload = &body;
        sleep_unless_cancelled(call, wanted->interval_us);
        hydra_call_set_compression(call, is_true(wanted->compressed));
        if (!hydra_stub_send_wait(call, &response.base)) {
            return hydra_status_set(status, HYDRA_CANCELLED, "the call is over");
        }
    }
    return true;
}

static void streaming_output_call(TEST(streaming_output_call_call) * call,
                                  const output_request *request, void *state) {
    (void)state;
    echo_metadata(call->base);
    hydra_status status;
    if (send_responses(call->base, request, &status)) {
        hydra_call_finish(call->base);
    } else {
        fail(call->base, &status);
    }
}

static void full_duplex_call(TEST(full_duplex_call_call) * call, void *state) {
    (void)state;
    echo_metadata(call->base);
    hydra_status status;
    for (const output_request *request; (request = TEST(full_duplex_call_receive)(call));) {
        if (!send_responses(call->base, request, &status)) {
            fail(call->base, &status);
            return;
        }
    }
    hydra_call_finish(call->base);
}

void test_service_serve(hydra_server *server) {
    static const grpc_testing_test_service_handlers handlers = {
        .empty_call = empty_call,
        .unary_call = unary_call,
        .streaming_input_call = streaming_input_call,
        .streaming_output_call = streaming_output_call,
        .full_duplex_call = full_duplex_call,
        .blocking = {.streaming_input_call = true,
                     .streaming_output_call = true,
                     .full_duplex_call = true},
    };
    grpc_testing_test_service_serve(server, &handlers, NULL);
}
