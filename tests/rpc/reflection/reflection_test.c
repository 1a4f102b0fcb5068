/* The reflection service of a real server. The client speaks v1alpha; hydractl's tests use v1. */
#include <stdio.h>

#include "google/protobuf/any.pb-c.h"
#include "grpc/reflection/v1alpha/reflection.hydra.h"
#include "tests/rpc/codec/everything.hydra.h"
#include "tests/rpc/codec/legacy.hydra.h"
#include "tests/rpc/codec/support.h"

#define TIMEOUT_MS 60000
#define INFO(name) grpc_reflection_v1alpha_server_reflection_server_reflection_info##name
#define REQUEST(name) GRPC__REFLECTION__V1ALPHA__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##name
#define RESPONSE(name)                                                                             \
    GRPC__REFLECTION__V1ALPHA__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##name

typedef Grpc__Reflection__V1alpha__ServerReflectionRequest request;
typedef Grpc__Reflection__V1alpha__ServerReflectionResponse response;

typedef struct fixture {
    hydra_server *server;
    hydra_channel *channel;
    INFO(_stream) * stream;
} fixture;

static int start(void **state) {
    static fixture fixture;
    fixture.server =
        hydra_server_create(&(hydra_server_options){.listen = "127.0.0.1:0", .workers = 1}, NULL);
    assert_non_null(fixture.server);
    codec_mirror_serve(fixture.server, &(codec_mirror_handlers){0}, NULL);
    codec_legacy_archive_serve(fixture.server, &(codec_legacy_archive_handlers){0}, NULL);
    assert_true(hydra_server_start(fixture.server, NULL));
    fixture.channel = hydra_channel_open(hydra_server_address(fixture.server), NULL, NULL);
    fixture.stream = INFO()(fixture.channel, &(hydra_call_options){.timeout_ms = TIMEOUT_MS}, NULL);
    assert_non_null(fixture.stream);
    *state = &fixture;
    return 0;
}

static int stop(void **state) {
    fixture *fixture = *state;
    hydra_call_destroy(fixture->stream ? fixture->stream->base : NULL);
    hydra_channel_destroy(fixture->channel);
    hydra_server_destroy(fixture->server);
    return 0;
}

/* Every kind of request that is one string keeps it in the same place. */
static request request_for(int kind, const char *text) {
    request question = GRPC__REFLECTION__V1ALPHA__SERVER_REFLECTION_REQUEST__INIT;
    question.message_request_case = kind;
    question.file_by_filename = (char *)text;
    return question;
}

static const response *ask(fixture *fixture, request question) {
    assert_true(INFO(_write_wait)(fixture->stream, &question));
    const response *answer = INFO(_read)(fixture->stream);
    assert_non_null(answer);
    assert_int_equal(answer->original_request->message_request_case, question.message_request_case);
    return answer;
}

static void assert_gives_file(const response *answer, const hydra_proto_file *file) {
    assert_int_equal(answer->message_response_case, RESPONSE(FILE_DESCRIPTOR_RESPONSE));
    const ProtobufCBinaryData *first = answer->file_descriptor_response->file_descriptor_proto;
    assert_int_equal(answer->file_descriptor_response->n_file_descriptor_proto,
                     1 + file->import_count);
    assert_int_equal(first->len, file->descriptor_size);
    assert_memory_equal(first->data, file->descriptor, first->len);
}

static void assert_gives_error(const response *answer, hydra_code code) {
    assert_int_equal(answer->message_response_case, RESPONSE(ERROR_RESPONSE));
    assert_int_equal(answer->error_response->error_code, code);
}

static void lists_every_service(void **state) {
    const response *answer = ask(*state, request_for(REQUEST(LIST_SERVICES), ""));
    assert_int_equal(answer->list_services_response->n_service, 5);
    assert_string_equal(answer->list_services_response->service[3]->name, "codec.Mirror");
}

static void finds_a_file_with_its_imports_by_name_or_symbol(void **state) {
    const hydra_proto_file *file = &tests_rpc_codec_everything_proto;
    const char *symbols[] = {"codec.Mirror", "codec.Mirror.Reflect",
                             "codec.Item",   "codec.Item.size",
                             "codec.Colour", "codec.Everything.NamesByIdEntry"};
    assert_gives_file(ask(*state, request_for(REQUEST(FILE_BY_FILENAME), file->name)), file);
    for (size_t i = 0; i < COUNT(symbols); i++) {
        assert_gives_file(ask(*state, request_for(REQUEST(FILE_CONTAINING_SYMBOL), symbols[i])),
                          file);
    }
    assert_gives_file(
        ask(*state, request_for(REQUEST(FILE_CONTAINING_SYMBOL), "google.protobuf.Any")),
        &google_protobuf_any_proto);
}

static void answers_wrong_requests_and_carries_on(void **state) {
    const char *symbols[] = {"",
                             "codec",
                             "codec.",
                             "codec.Ite",
                             "codec.Items",
                             "codec.Item.",
                             "Item",
                             "codec.Mirror.Nothing"};
    for (size_t i = 0; i < COUNT(symbols); i++) {
        assert_gives_error(ask(*state, request_for(REQUEST(FILE_CONTAINING_SYMBOL), symbols[i])),
                           HYDRA_NOT_FOUND);
    }
    assert_gives_error(ask(*state, request_for(REQUEST(FILE_BY_FILENAME), "no.proto")),
                       HYDRA_NOT_FOUND);
    assert_gives_error(ask(*state, request_for(REQUEST(_NOT_SET), NULL)), HYDRA_INVALID_ARGUMENT);
}

static void finds_extensions(void **state) {
    const response *answer =
        ask(*state, request_for(REQUEST(ALL_EXTENSION_NUMBERS_OF_TYPE), RECORD->name));
    assert_int_equal(answer->all_extension_numbers_response->n_extension_number, 1);
    assert_int_equal(answer->all_extension_numbers_response->extension_number[0], 100);

    Grpc__Reflection__V1alpha__ExtensionRequest extension =
        GRPC__REFLECTION__V1ALPHA__EXTENSION_REQUEST__INIT;
    extension.containing_type = (char *)RECORD->name;
    extension.extension_number = 100;
    request question = request_for(REQUEST(FILE_CONTAINING_EXTENSION), NULL);
    question.file_containing_extension = &extension;
    assert_gives_file(ask(*state, question), &tests_rpc_codec_legacy_proto);
    extension.extension_number++;
    assert_gives_error(ask(*state, question), HYDRA_NOT_FOUND);
}

/* Their answers come to megabytes, far beyond the window and the send queue. */
#define MANY_REQUESTS 400

static void ask_without_reading(fixture *fixture) {
    for (int i = 0; i < MANY_REQUESTS; i++) {
        char host[16];
        snprintf(host, sizeof host, "%d", i);
        request question = request_for(REQUEST(FILE_CONTAINING_SYMBOL), "codec.Mirror");
        question.host = host;
        assert_true(INFO(_write_wait)(fixture->stream, &question));
    }
    hydra_call_close_send(fixture->stream->base);
}

static void a_late_reader_gets_every_answer_in_order(void **state) {
    fixture *fixture = *state;
    ask_without_reading(fixture);
    long count = 0;
    for (const response *answer; (answer = INFO(_read)(fixture->stream)); count++) {
        assert_int_equal(strtol(answer->valid_host, NULL, 10), count);
    }
    assert_int_equal(count, MANY_REQUESTS);
    assert_true(INFO(_close)(fixture->stream, NULL));
    fixture->stream = NULL;
}

static void a_reader_that_leaves_does_not_hold_up_a_shutdown(void **state) {
    fixture *fixture = *state;
    ask_without_reading(fixture);
    assert_non_null(INFO(_read)(fixture->stream));
    hydra_call_cancel(fixture->stream->base);
    hydra_server_shutdown(fixture->server, HYDRA_UNLIMITED);
    assert_int_equal(hydra_server_run(fixture->server), HYDRA_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(lists_every_service, start, stop),
        cmocka_unit_test_setup_teardown(finds_a_file_with_its_imports_by_name_or_symbol, start,
                                        stop),
        cmocka_unit_test_setup_teardown(answers_wrong_requests_and_carries_on, start, stop),
        cmocka_unit_test_setup_teardown(finds_extensions, start, stop),
        cmocka_unit_test_setup_teardown(a_late_reader_gets_every_answer_in_order, start, stop),
        cmocka_unit_test_setup_teardown(a_reader_that_leaves_does_not_hold_up_a_shutdown, start,
                                        stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
