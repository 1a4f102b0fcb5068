/* The client of gRPC's reflection service. */
#include "hydractl/calling/remote_schema.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "google/protobuf/descriptor.pb-c.h"
#include "grpc/reflection/v1/reflection.hydra.h"

#define DEFAULT_TIMEOUT_MS 30000
#define MOST_FILES 4096
#define MOST_FILE_BYTES ((size_t)32 * 1024 * 1024)

#define REQUEST(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##name
#define RESPONSE(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##name

typedef Grpc__Reflection__V1__ServerReflectionRequest request;
typedef Grpc__Reflection__V1__ServerReflectionResponse response;

/* ---- Asking ---- */

/* v1alpha's messages are v1's under other names. Many gRPC servers have only v1alpha. */
#define VERSION(package)                                                                           \
    {                                                                                              \
        package ".ServerReflection/ServerReflectionInfo",                                          \
            &grpc__reflection__v1__server_reflection_request__descriptor,                          \
            &grpc__reflection__v1__server_reflection_response__descriptor,                         \
            HYDRA_STREAMS_REQUESTS | HYDRA_STREAMS_REPLIES                                         \
    }

static const hydra_method versions[] = {VERSION("grpc.reflection.v1"),
                                        VERSION("grpc.reflection.v1alpha")};

static response *exchange_in(const hydra_method *version, const remote *remote,
                             const request *question, hydra_status *status) {
    hydra_call_options options = {
        .timeout_ms = remote->timeout_ms ? remote->timeout_ms : DEFAULT_TIMEOUT_MS,
        .metadata = remote->metadata,
    };
    hydra_call *call =
        hydra_stub_open(remote->channel, version, NULL, NULL, &options, sizeof options, status);
    if (!call) {
        return NULL;
    }
    hydra_stub_send_wait(call, &question->base);
    hydra_call_close_send(call);
    const ProtobufCMessage *borrowed = hydra_stub_receive(call);
    if (borrowed) {
        response *answer = hydra_message_copy(borrowed, status);
        hydra_call_destroy(call);
        return answer;
    }
    if (hydra_stub_close(call, NULL, status)) {
        hydra_status_set(status, HYDRA_INTERNAL, "%s gave no answer to reflection", remote->target);
    }
    return NULL;
}

/* One request and its response, which is for hydra_message_free(). */
static response *exchange(const remote *remote, const request *question, hydra_status *status) {
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        response *answer = exchange_in(&versions[i], remote, question, status);
        if (answer) {
            return answer;
        }
        if (status->code != HYDRA_UNIMPLEMENTED) {
            hydra_status_set(status, status->code, "%s: %s", hydra_code_name(status->code),
                             status->message);
            return NULL;
        }
    }
    hydra_status_set(status, HYDRA_UNIMPLEMENTED,
                     "%s does not offer reflection, so its methods and types are unknown; add its "
                     "library's reflection service, or with Hydra leave out .no_reflection",
                     remote->target);
    return NULL;
}

static response *ask(const remote *remote, const request *question, unsigned wanted_case,
                     hydra_status *status) {
    response *answer = exchange(remote, question, status);
    if (!answer || answer->message_response_case == wanted_case) {
        return answer;
    }
    if (answer->message_response_case == RESPONSE(ERROR_RESPONSE)) {
        bool missing = answer->error_response->error_code == HYDRA_NOT_FOUND;
        hydra_status_set(status, missing ? HYDRA_NOT_FOUND : HYDRA_UNKNOWN,
                         "reflection on %s failed: %s", remote->target,
                         answer->error_response->error_message);
    } else {
        hydra_status_set(status, HYDRA_INTERNAL, "%s gave the wrong kind of answer to reflection",
                         remote->target);
    }
    hydra_message_free(answer);
    return NULL;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

bool remote_list_services(const remote *remote, service_list *list, hydra_status *status) {
    request question = GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__INIT;
    question.message_request_case = REQUEST(LIST_SERVICES);
    question.list_services = "*";
    response *answer = ask(remote, &question, RESPONSE(LIST_SERVICES_RESPONSE), status);
    *list = (service_list){.response = answer};
    if (!answer) {
        return false;
    }
    size_t count = answer->list_services_response->n_service;
    list->names = allocate(count + 1, sizeof *list->names);
    for (; list->count < count; list->count++) {
        list->names[list->count] = answer->list_services_response->service[list->count]->name;
    }
    qsort(list->names, count, sizeof *list->names, compare_names);
    return true;
}

void service_list_free(service_list *list) {
    free(list->names);
    hydra_message_free(list->response);
}

/* ---- Files ---- */

typedef struct file_set {
    ProtobufCBinaryData encoded[MOST_FILES];
    Google__Protobuf__FileDescriptorProto *decoded[MOST_FILES];
    size_t count;
    size_t size_bytes;
} file_set;

static bool has_file(const file_set *files, const char *name) {
    for (size_t i = 0; i < files->count; i++) {
        if (strcmp(files->decoded[i]->name, name) == 0) {
            return true;
        }
    }
    return false;
}

static bool add_file(file_set *files, ProtobufCBinaryData encoded, hydra_status *status) {
    Google__Protobuf__FileDescriptorProto *decoded = hydra_message_decode(
        &google__protobuf__file_descriptor_proto__descriptor, encoded.data, encoded.len, status);
    if (!decoded || !decoded->name || has_file(files, decoded->name)) {
        bool is_valid = decoded != NULL;
        hydra_message_free(decoded);
        return is_valid;
    }
    if (files->count == MOST_FILES || files->size_bytes + encoded.len > MOST_FILE_BYTES) {
        hydra_message_free(decoded);
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                "no room for more than %zu files of %zu bytes", files->count,
                                files->size_bytes);
    }
    files->encoded[files->count] =
        (ProtobufCBinaryData){encoded.len, (uint8_t *)copy_bytes(encoded.data, encoded.len)};
    files->decoded[files->count++] = decoded;
    files->size_bytes += encoded.len;
    return true;
}

static void explain_unusable(const remote *remote, hydra_status *status) {
    hydra_status_set(status, HYDRA_INTERNAL, "%s sent definitions that cannot be used: %s",
                     remote->target, status->message);
}

static bool fetch_files(const remote *remote, const request *question, file_set *files,
                        hydra_status *status) {
    response *answer = ask(remote, question, RESPONSE(FILE_DESCRIPTOR_RESPONSE), status);
    if (!answer) {
        return false;
    }
    const Grpc__Reflection__V1__FileDescriptorResponse *sent = answer->file_descriptor_response;
    bool added = true;
    for (size_t i = 0; added && i < sent->n_file_descriptor_proto; i++) {
        added = add_file(files, sent->file_descriptor_proto[i], status);
    }
    if (!added) {
        explain_unusable(remote, status);
    }
    hydra_message_free(answer);
    return added;
}

/* Some servers send a file without its imports. One that they lack may hold only options. */
static bool fetch_imports(const remote *remote, file_set *files, hydra_status *status) {
    request question = GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__INIT;
    question.message_request_case = REQUEST(FILE_BY_FILENAME);
    for (size_t i = 0; i < files->count; i++) {
        for (size_t j = 0; j < files->decoded[i]->n_dependency; j++) {
            question.file_by_filename = files->decoded[i]->dependency[j];
            if (!has_file(files, question.file_by_filename) &&
                !fetch_files(remote, &question, files, status) && status->code != HYDRA_NOT_FOUND) {
                return false;
            }
        }
    }
    return true;
}

hydra_schema *remote_fetch_schema(const remote *remote, const char *symbol, hydra_status *status) {
    file_set *files = allocate(1, sizeof *files);
    request question = GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__INIT;
    question.message_request_case = REQUEST(FILE_CONTAINING_SYMBOL);
    question.file_containing_symbol = (char *)symbol + (symbol[0] == '.');
    hydra_schema *schema = NULL;
    if (fetch_files(remote, &question, files, status) && fetch_imports(remote, files, status) &&
        !(schema = hydra_schema_parse(files->encoded, files->count, status))) {
        explain_unusable(remote, status);
    }
    for (size_t i = 0; i < files->count; i++) {
        free(files->encoded[i].data);
        hydra_message_free(files->decoded[i]);
    }
    free(files);
    return schema;
}
