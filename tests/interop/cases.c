/* The cases. Their names, sizes and texts are those that gRPC's interop descriptions lay down. */
#include "tests/interop/cases.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/interop/names.h"

#define LARGE_REQUEST_BYTES 271828
#define LARGE_RESPONSE_BYTES 314159
#define CONCURRENT_CALLS 1000
#define ROUNDS 4
#define COMPRESSED_ROUNDS 2
#define DAY_MS INT64_C(86400000)

static const int32_t request_sizes[ROUNDS] = {27182, 8, 1828, 45904};
static const int32_t response_sizes[ROUNDS] = {31415, 9, 2653, 58979};
static const int32_t compressed_response_sizes[COMPRESSED_ROUNDS] = {31415, 92653};

typedef TEST(streaming_input_call_stream) input_stream;
typedef TEST(streaming_output_call_stream) output_stream;
typedef TEST(full_duplex_call_stream) duplex_stream;

static uint8_t zeros[LARGE_RESPONSE_BYTES];
static bool_value yes = {PROTOBUF_C_MESSAGE_INIT(&grpc__testing__bool_value__descriptor), true};
static bool_value no = GRPC__TESTING__BOOL_VALUE__INIT;
static const empty nothing = GRPC__TESTING__EMPTY__INIT;
static const hydra_call_options compressed = {.compress = true};

static hydra_channel *channel;
static bool sends_probes;
static hydra_status status;

#define expect(condition) expect_at(condition, #condition, __LINE__)

static void expect_at(bool holds, const char *text, int line) {
    if (!holds) {
        fprintf(stderr, "cases.c:%d: not true: %s\nthe last status was %s: %s\n", line, text,
                hydra_code_name(status.code), status.message);
        exit(1);
    }
}

/* ---- Messages ---- */

static payload payload_of(int32_t size_bytes) {
    payload made = GRPC__TESTING__PAYLOAD__INIT;
    made.body = (ProtobufCBinaryData){(size_t)size_bytes, zeros};
    return made;
}

static bool is_zeros(const payload *payload, int32_t size_bytes) {
    return payload && payload->body.len == (size_t)size_bytes &&
           memcmp(payload->body.data, zeros, payload->body.len) == 0;
}

static simple_request large_request(void) {
    static payload body;
    body = payload_of(LARGE_REQUEST_BYTES);
    simple_request request = GRPC__TESTING__SIMPLE_REQUEST__INIT;
    request.payload = &body;
    request.response_size = LARGE_RESPONSE_BYTES;
    return request;
}

static void call_large(const simple_request *request, const hydra_call_options *options) {
    simple_response *response = TEST(unary_call)(channel, request, options, &status);
    expect(response && is_zeros(response->payload, LARGE_RESPONSE_BYTES));
    hydra_message_free(response);
}

static input_stream *open_input(const hydra_call_options *options) {
    input_stream *stream = TEST(streaming_input_call)(channel, options, &status);
    expect(stream != NULL);
    return stream;
}

static void write_input(input_stream *stream, int32_t size_bytes, bool_value *expect_compressed) {
    payload body = payload_of(size_bytes);
    input_request request = GRPC__TESTING__STREAMING_INPUT_CALL_REQUEST__INIT;
    request.payload = &body;
    request.expect_compressed = expect_compressed;
    TEST(streaming_input_call_write_wait)(stream, &request);
}

static void close_input(input_stream *stream, int32_t total_bytes) {
    input_response *response = TEST(streaming_input_call_close)(stream, &status);
    expect(response && response->aggregated_payload_size == total_bytes);
    hydra_message_free(response);
}

static duplex_stream *open_duplex(const hydra_call_options *options) {
    duplex_stream *stream = TEST(full_duplex_call)(channel, options, &status);
    expect(stream != NULL);
    return stream;
}

static void exchange(duplex_stream *stream, int32_t request_bytes, int32_t response_bytes) {
    payload body = payload_of(request_bytes);
    response_parameters wanted = GRPC__TESTING__RESPONSE_PARAMETERS__INIT;
    wanted.size = response_bytes;
    output_request request = GRPC__TESTING__STREAMING_OUTPUT_CALL_REQUEST__INIT;
    request.payload = &body;
    request.n_response_parameters = 1;
    request.response_parameters = (response_parameters *[]){&wanted};
    expect(TEST(full_duplex_call_write_wait)(stream, &request));
    const output_response *response = TEST(full_duplex_call_read)(stream);
    expect(response && is_zeros(response->payload, response_bytes));
}

static void close_duplex(duplex_stream *stream, hydra_code code) {
    hydra_call_close_send(stream->base);
    expect(!TEST(full_duplex_call_read)(stream));
    bool succeeded = TEST(full_duplex_call_close)(stream, &status);
    expect(succeeded == (code == HYDRA_OK) && status.code == code);
}

/* ---- Unary calls ---- */

static void empty_unary(void) {
    empty *response = TEST(empty_call)(channel, &nothing, NULL, &status);
    expect(response != NULL);
    hydra_message_free(response);
}

static void large_unary(void) {
    simple_request request = large_request();
    call_large(&request, NULL);
}

static void on_large_response(const simple_response *response, const hydra_status *result,
                              void *finished) {
    if (!response) {
        status = *result;
    }
    expect(response && is_zeros(response->payload, LARGE_RESPONSE_BYTES));
    sem_post(finished);
}

static void concurrent_large_unary(void) {
    static sem_t finished;
    sem_init(&finished, 0, 0);
    simple_request request = large_request();
    for (int i = 0; i < CONCURRENT_CALLS; i++) {
        expect(TEST(unary_call_async)(channel, &request, NULL, on_large_response, &finished, NULL));
    }
    for (int i = 0; i < CONCURRENT_CALLS; i++) {
        expect(sem_wait(&finished) == 0);
    }
}

static void client_compressed_unary(void) {
    simple_request request = large_request();
    request.expect_compressed = &yes;
    if (sends_probes) {
        expect(!TEST(unary_call)(channel, &request, NULL, &status));
        expect(status.code == HYDRA_INVALID_ARGUMENT);
    }
    call_large(&request, &compressed);
    request.expect_compressed = &no;
    call_large(&request, NULL);
}

/* Only a stream has a handle to ask about compression, so the one reply is read as a stream. */
static void call_for_compression(bool_value *wanted) {
    hydra_method method = TEST(unary_call_method);
    method.flags |= HYDRA_STREAMS_REPLIES;
    simple_request request = large_request();
    request.response_compressed = wanted;
    hydra_call *call = hydra_stub_open(channel, &method, &request.base, NULL, NULL,
                                       sizeof(hydra_call_options), &status);
    const simple_response *response = (const simple_response *)hydra_stub_receive(call);
    expect(response && is_zeros(response->payload, LARGE_RESPONSE_BYTES));
    expect(hydra_call_was_compressed(call) == (wanted == &yes));
    expect(hydra_stub_close(call, NULL, &status));
    call_large(&request, NULL);
}

static void server_compressed_unary(void) {
    call_for_compression(&yes);
    call_for_compression(&no);
}

/* ---- Streams ---- */

static void client_streaming(void) {
    input_stream *stream = open_input(NULL);
    int32_t total_bytes = 0;
    for (int i = 0; i < ROUNDS; i++) {
        write_input(stream, request_sizes[i], NULL);
        total_bytes += request_sizes[i];
    }
    close_input(stream, total_bytes);
}

static void client_compressed_streaming(void) {
    if (sends_probes) {
        input_stream *probe = open_input(NULL);
        write_input(probe, request_sizes[0], &yes);
        expect(!TEST(streaming_input_call_close)(probe, &status));
        expect(status.code == HYDRA_INVALID_ARGUMENT);
    }
    input_stream *stream = open_input(&compressed);
    write_input(stream, request_sizes[0], &yes);
    hydra_call_set_compression(stream->base, false);
    write_input(stream, request_sizes[ROUNDS - 1], &no);
    close_input(stream, request_sizes[0] + request_sizes[ROUNDS - 1]);
}

static void read_output(const int32_t *sizes, size_t count, bool compresses_first) {
    response_parameters wanted[ROUNDS];
    response_parameters *pointers[ROUNDS];
    for (size_t i = 0; i < count; i++) {
        wanted[i] = (response_parameters)GRPC__TESTING__RESPONSE_PARAMETERS__INIT;
        wanted[i].size = sizes[i];
        if (compresses_first) {
            wanted[i].compressed = i == 0 ? &yes : &no;
        }
        pointers[i] = &wanted[i];
    }
    output_request request = GRPC__TESTING__STREAMING_OUTPUT_CALL_REQUEST__INIT;
    request.n_response_parameters = count;
    request.response_parameters = pointers;
    output_stream *stream = TEST(streaming_output_call)(channel, &request, NULL, &status);
    for (size_t i = 0; i < count; i++) {
        const output_response *response = TEST(streaming_output_call_read)(stream);
        expect(response && is_zeros(response->payload, sizes[i]));
        expect(hydra_call_was_compressed(stream->base) == (wanted[i].compressed == &yes));
    }
    expect(!TEST(streaming_output_call_read)(stream));
    expect(TEST(streaming_output_call_close)(stream, &status));
}

static void server_streaming(void) {
    read_output(response_sizes, ROUNDS, false);
}

static void server_compressed_streaming(void) {
    read_output(compressed_response_sizes, COMPRESSED_ROUNDS, true);
}

static void ping_pong(void) {
    duplex_stream *stream = open_duplex(NULL);
    for (int i = 0; i < ROUNDS; i++) {
        exchange(stream, request_sizes[i], response_sizes[i]);
    }
    close_duplex(stream, HYDRA_OK);
}

static void empty_stream(void) {
    close_duplex(open_duplex(NULL), HYDRA_OK);
}

/* ---- Metadata and statuses ---- */

static bool holds(const hydra_metadata *metadata, const char *key, const char *expected) {
    size_t size_bytes;
    const char *value = hydra_metadata_get(metadata, key, &size_bytes);
    return value && size_bytes == strlen(expected) && strcmp(value, expected) == 0;
}

static void call_with_metadata(bool streams) {
    static const char header[] = "test_initial_metadata_value";
    static const char trailer[] = "\xab\xab\xab";
    hydra_metadata *sent = hydra_metadata_create();
    hydra_call_options options = {
        .metadata = sent, .headers = hydra_metadata_create(), .trailers = hydra_metadata_create()};
    expect(sent && hydra_metadata_add(sent, ECHO_HEADER, header) == HYDRA_OK &&
           hydra_metadata_add(sent, ECHO_TRAILER, trailer) == HYDRA_OK);
    if (streams) {
        duplex_stream *stream = open_duplex(&options);
        exchange(stream, LARGE_REQUEST_BYTES, LARGE_RESPONSE_BYTES);
        close_duplex(stream, HYDRA_OK);
    } else {
        simple_request request = large_request();
        call_large(&request, &options);
    }
    expect(holds(options.headers, ECHO_HEADER, header));
    expect(holds(options.trailers, ECHO_TRAILER, trailer));
    hydra_metadata_destroy(sent);
    hydra_metadata_destroy(options.headers);
    hydra_metadata_destroy(options.trailers);
}

static void custom_metadata(void) {
    call_with_metadata(false);
    call_with_metadata(true);
}

static void ask_for_status(const char *message) {
    echo_status wanted = GRPC__TESTING__ECHO_STATUS__INIT;
    wanted.code = HYDRA_UNKNOWN;
    wanted.message = (char *)message;
    simple_request unary = GRPC__TESTING__SIMPLE_REQUEST__INIT;
    unary.response_status = &wanted;
    expect(!TEST(unary_call)(channel, &unary, NULL, &status));
    expect(status.code == HYDRA_UNKNOWN && strcmp(status.message, message) == 0);

    output_request streamed = GRPC__TESTING__STREAMING_OUTPUT_CALL_REQUEST__INIT;
    streamed.response_status = &wanted;
    duplex_stream *stream = open_duplex(NULL);
    expect(TEST(full_duplex_call_write_wait)(stream, &streamed));
    close_duplex(stream, HYDRA_UNKNOWN);
    expect(strcmp(status.message, message) == 0);
}

static void status_code_and_message(void) {
    ask_for_status("test status message");
}

static void special_status_message(void) {
    ask_for_status("\t\ntest with whitespace\r\nand Unicode BMP \u263a and non-BMP \U0001f608\t\n");
}

static void unimplemented_method(void) {
    expect(!TEST(unimplemented_call)(channel, &nothing, NULL, &status));
    expect(status.code == HYDRA_UNIMPLEMENTED);
}

static void unimplemented_service(void) {
    expect(
        !grpc_testing_unimplemented_service_unimplemented_call(channel, &nothing, NULL, &status));
    expect(status.code == HYDRA_UNIMPLEMENTED);
}

/* ---- Ending early, which must leave the connection usable ---- */

static void cancel_after_begin(void) {
    empty_unary();
    input_stream *stream = open_input(NULL);
    hydra_call_cancel(stream->base);
    expect(!TEST(streaming_input_call_close)(stream, &status) && status.code == HYDRA_CANCELLED);
    empty_unary();
}

static void cancel_after_first_response(void) {
    duplex_stream *stream = open_duplex(NULL);
    exchange(stream, request_sizes[0], response_sizes[0]);
    hydra_call_cancel(stream->base);
    close_duplex(stream, HYDRA_CANCELLED);
    empty_unary();
}

static void timeout_on_sleeping_server(void) {
    empty_unary();
    payload body = payload_of(request_sizes[0]);
    output_request request = GRPC__TESTING__STREAMING_OUTPUT_CALL_REQUEST__INIT;
    request.payload = &body;
    duplex_stream *stream = open_duplex(&(hydra_call_options){.timeout_ms = 1});
    TEST(full_duplex_call_write_wait)(stream, &request);
    expect(!TEST(full_duplex_call_read)(stream));
    close_duplex(stream, HYDRA_DEADLINE_EXCEEDED);
    empty_unary();
}

/* Hydra's own, so that the recorded conversations have a timeout in them. */
static void distant_deadline(void) {
    hydra_call_options options = {.timeout_ms = DAY_MS};
    empty *response = TEST(empty_call)(channel, &nothing, &options, &status);
    expect(response != NULL);
    hydra_message_free(response);
}

#define CASE(name)                                                                                 \
    { #name, name }

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(empty_unary),
    CASE(large_unary),
    CASE(concurrent_large_unary),
    CASE(client_compressed_unary),
    CASE(server_compressed_unary),
    CASE(client_streaming),
    CASE(client_compressed_streaming),
    CASE(server_streaming),
    CASE(server_compressed_streaming),
    CASE(ping_pong),
    CASE(empty_stream),
    CASE(custom_metadata),
    CASE(status_code_and_message),
    CASE(special_status_message),
    CASE(unimplemented_method),
    CASE(unimplemented_service),
    CASE(cancel_after_begin),
    CASE(cancel_after_first_response),
    CASE(timeout_on_sleeping_server),
    CASE(distant_deadline),
};

bool run_case(const char *name, hydra_channel *given_channel, bool probes) {
    channel = given_channel;
    sends_probes = probes;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(cases[i].name, name) == 0) {
            cases[i].run();
            return true;
        }
    }
    return false;
}
