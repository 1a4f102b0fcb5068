/* Answering reflection requests from the descriptors that generated code embeds. */
#include "rpc/reflection/answer.h"

#include "rpc/base/status.h"
#include "rpc/codec/arena.h"
#include "rpc/codec/file_list.h"
#include "rpc/codec/path.h"
#include "rpc/codec/text.h"
#include "rpc/core/services.h"
#include "rpc/reflection/search.h"

#define REQUEST(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##name
#define RESPONSE(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##name

/* A response, with all that it points to. */
typedef struct answer {
    Grpc__Reflection__V1__ServerReflectionResponse response;
    Grpc__Reflection__V1__FileDescriptorResponse files;
    Grpc__Reflection__V1__ExtensionNumberResponse extensions;
    Grpc__Reflection__V1__ListServiceResponse services;
    Grpc__Reflection__V1__ErrorResponse error;
    hydra_status status;
    file_list known_files;
    buffer numbers;
    arena arena;
} answer;

static bool not_found(answer *answer, const char *kind, const char *name) {
    return hydra_status_set(&answer->status, HYDRA_NOT_FOUND, "the server has no %s \"%s\"", kind,
                            hy_excerpt(hy_slice_of_text(name)).text);
}

static bool gather_files(answer *answer, const hydra_call *call) {
    const hydra_service *service;
    for (size_t i = 0; (service = hy_call_service_at(call, i)); i++) {
        if (service->file && !hy_file_list_add(&answer->known_files, service->file)) {
            return hy_status_out_of_memory(&answer->status);
        }
    }
    return true;
}

static bool give_services(answer *answer, const hydra_call *call) {
    size_t count = 0;
    while (hy_call_service_at(call, count)) {
        count++;
    }
    Grpc__Reflection__V1__ServiceResponse *entries =
        hy_arena_allocate_zeroed(&answer->arena, count, sizeof *entries);
    answer->services.service = hy_arena_allocate_zeroed(&answer->arena, count, sizeof entries);
    if (!entries || !answer->services.service) {
        return hy_status_out_of_memory(&answer->status);
    }
    for (size_t i = 0; i < count; i++) {
        grpc__reflection__v1__service_response__init(&entries[i]);
        entries[i].name = (char *)hy_call_service_at(call, i)->name;
        answer->services.service[i] = &entries[i];
    }
    answer->services.n_service = count;
    answer->response.message_response_case = RESPONSE(LIST_SERVICES_RESPONSE);
    answer->response.list_services_response = &answer->services;
    return true;
}

/* The file first, and then all that it imports. */
static bool give_file(answer *answer, const hydra_proto_file *file) {
    file_list list = {0};
    ProtobufCBinaryData *encoded =
        hy_file_list_add(&list, file)
            ? hy_arena_allocate_zeroed(&answer->arena, list.count, sizeof *encoded)
            : NULL;
    for (size_t i = 0; encoded && i < list.count; i++) {
        encoded[i].data = (uint8_t *)list.files[i]->descriptor;
        encoded[i].len = list.files[i]->descriptor_size;
    }
    answer->files.file_descriptor_proto = encoded;
    answer->files.n_file_descriptor_proto = list.count;
    answer->response.message_response_case = RESPONSE(FILE_DESCRIPTOR_RESPONSE);
    answer->response.file_descriptor_response = &answer->files;
    hy_file_list_free(&list);
    return encoded || hy_status_out_of_memory(&answer->status);
}

static bool give_file_by_name(answer *answer, const char *name) {
    const hydra_proto_file *file = hy_file_list_find(&answer->known_files, name);
    return file ? give_file(answer, file) : not_found(answer, "file", name);
}

static const hydra_proto_file *find_symbol(const answer *answer, const char *symbol) {
    for (size_t i = 0; i < answer->known_files.count; i++) {
        if (hy_file_defines(answer->known_files.files[i], symbol)) {
            return answer->known_files.files[i];
        }
    }
    return NULL;
}

static bool give_file_by_symbol(answer *answer, const char *symbol) {
    const hydra_proto_file *file = find_symbol(answer, symbol);
    return file ? give_file(answer, file) : not_found(answer, "symbol", symbol);
}

static bool give_file_by_extension(answer *answer, const char *type, int32_t number) {
    for (size_t i = 0; i < answer->known_files.count; i++) {
        const hydra_proto_file *file = answer->known_files.files[i];
        answer->numbers.size = 0;
        if (!hy_file_list_extensions(file, type, &answer->numbers)) {
            return hy_status_out_of_memory(&answer->status);
        }
        for (size_t index = 0; index < answer->numbers.size / sizeof number; index++) {
            if (((const int32_t *)answer->numbers.data)[index] == number) {
                return give_file(answer, file);
            }
        }
    }
    return not_found(answer, "such extension of", type);
}

static bool give_extension_numbers(answer *answer, char *type) {
    if (!find_symbol(answer, type)) {
        return not_found(answer, "type", type);
    }
    for (size_t i = 0; i < answer->known_files.count; i++) {
        if (!hy_file_list_extensions(answer->known_files.files[i], type, &answer->numbers)) {
            return hy_status_out_of_memory(&answer->status);
        }
    }
    answer->extensions.base_type_name = type;
    answer->extensions.extension_number = (int32_t *)answer->numbers.data;
    answer->extensions.n_extension_number = answer->numbers.size / sizeof(int32_t);
    answer->response.message_response_case = RESPONSE(ALL_EXTENSION_NUMBERS_RESPONSE);
    answer->response.all_extension_numbers_response = &answer->extensions;
    return true;
}

static bool fill_in(answer *answer, const hydra_call *call, const reflection_request *request) {
    switch (request->message_request_case) {
    case REQUEST(LIST_SERVICES):
        return give_services(answer, call);
    case REQUEST(FILE_BY_FILENAME):
        return give_file_by_name(answer, request->file_by_filename);
    case REQUEST(FILE_CONTAINING_SYMBOL):
        return give_file_by_symbol(answer, request->file_containing_symbol);
    case REQUEST(FILE_CONTAINING_EXTENSION):
        return give_file_by_extension(answer, request->file_containing_extension->containing_type,
                                      request->file_containing_extension->extension_number);
    case REQUEST(ALL_EXTENSION_NUMBERS_OF_TYPE):
        return give_extension_numbers(answer, request->all_extension_numbers_of_type);
    default:
        return hydra_status_set(&answer->status, HYDRA_INVALID_ARGUMENT,
                                "the request asks for nothing that this server knows of");
    }
}

hydra_send_result hy_reflection_answer(reflection_call *call, const reflection_request *request) {
    answer answer = {
        .response = GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__INIT,
        .files = GRPC__REFLECTION__V1__FILE_DESCRIPTOR_RESPONSE__INIT,
        .extensions = GRPC__REFLECTION__V1__EXTENSION_NUMBER_RESPONSE__INIT,
        .services = GRPC__REFLECTION__V1__LIST_SERVICE_RESPONSE__INIT,
        .error = GRPC__REFLECTION__V1__ERROR_RESPONSE__INIT,
    };
    hy_arena_init(&answer.arena, NULL, 0);
    answer.response.valid_host = request->host;
    answer.response.original_request = (reflection_request *)request;
    if (!gather_files(&answer, call->base) || !fill_in(&answer, call->base, request)) {
        answer.error.error_code = (int32_t)answer.status.code;
        answer.error.error_message = answer.status.message;
        answer.response.message_response_case = RESPONSE(ERROR_RESPONSE);
        answer.response.error_response = &answer.error;
    }
    hydra_send_result result =
        grpc_reflection_v1_server_reflection_server_reflection_info_send(call, &answer.response);
    hy_file_list_free(&answer.known_files);
    hy_buffer_free(&answer.numbers);
    hy_arena_reset(&answer.arena);
    return result;
}
