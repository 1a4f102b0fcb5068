/* The client of gRPC's reflection service, and messages for names that a server does not know. */
#include "hydractl/remote_schema.h"

#include <stdlib.h>
#include <string.h>

#include "grpc/reflection/v1/reflection.hydra.h"
#include "hydractl/report.h"

#define DEFAULT_TIMEOUT_MS 30000
#define MOST_CHOICES_SHOWN 40

#define REQUEST(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##name
#define RESPONSE(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##name

typedef Grpc__Reflection__V1__ServerReflectionRequest request;
typedef Grpc__Reflection__V1__ServerReflectionResponse response;

/* ---- Asking ---- */

/* One request and its response, which is for hydra_message_free(). */
static response *exchange(const remote *remote, const request *question, hydra_status *status) {
    hydra_call_options options = {
        .timeout_ms = remote->timeout_ms ? remote->timeout_ms : DEFAULT_TIMEOUT_MS,
        .metadata = remote->metadata,
    };
    grpc_reflection_v1_server_reflection_server_reflection_info_stream *stream =
        grpc_reflection_v1_server_reflection_server_reflection_info(remote->channel, &options,
                                                                    status);
    if (!stream) {
        return NULL;
    }
    grpc_reflection_v1_server_reflection_server_reflection_info_write_wait(stream, question);
    hydra_call_close_send(stream->base);
    const response *borrowed =
        grpc_reflection_v1_server_reflection_server_reflection_info_read(stream);
    if (borrowed) {
        response *answer = hydra_message_copy(&borrowed->base, status);
        hydra_call_destroy(stream->base);
        return answer;
    }
    if (grpc_reflection_v1_server_reflection_server_reflection_info_close(stream, status)) {
        hydra_status_set(status, HYDRA_INTERNAL, "%s gave no answer to reflection", remote->target);
    } else if (status->code == HYDRA_UNIMPLEMENTED) {
        hydra_status_set(status, HYDRA_UNIMPLEMENTED,
                         "%s does not offer reflection, so its methods and types are unknown; "
                         "start it without .no_reflection",
                         remote->target);
    } else {
        hydra_status_set(status, status->code, "%s: %s", hydra_code_name(status->code),
                         status->message);
    }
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
    list->names = calloc(count + 1, sizeof *list->names);
    if (!list->names) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    }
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

hydra_schema *remote_fetch_schema(const remote *remote, const char *symbol, hydra_status *status) {
    request question = GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__INIT;
    question.message_request_case = REQUEST(FILE_CONTAINING_SYMBOL);
    question.file_containing_symbol = (char *)symbol + (symbol[0] == '.');
    response *answer = ask(remote, &question, RESPONSE(FILE_DESCRIPTOR_RESPONSE), status);
    if (!answer) {
        return NULL;
    }
    const Grpc__Reflection__V1__FileDescriptorResponse *files = answer->file_descriptor_response;
    hydra_schema *schema =
        hydra_schema_parse(files->file_descriptor_proto, files->n_file_descriptor_proto, status);
    if (!schema) {
        hydra_status_set(status, HYDRA_INTERNAL, "%s sent definitions that cannot be used: %s",
                         remote->target, status->message);
    }
    hydra_message_free(answer);
    return schema;
}

hydra_schema *remote_fetch_service(const remote *remote, const char *service) {
    hydra_status status;
    hydra_schema *schema = remote_fetch_schema(remote, service, &status);
    if (!schema && status.code == HYDRA_NOT_FOUND) {
        report_unknown_symbol(remote, "service", service);
    } else if (!schema) {
        report_status(&status);
    }
    return schema;
}

/* ---- Names ---- */

bool method_name_split(const char *name, method_name *parts) {
    name += name[0] == '/';
    const char *separator = strchr(name, '/') ? strchr(name, '/') : strrchr(name, '.');
    if (!separator) {
        return false;
    }
    *parts = (method_name){strndup(name, (size_t)(separator - name)), separator + 1};
    return parts->service != NULL;
}

static void print_choice(size_t index, const char *name) {
    if (index <= MOST_CHOICES_SHOWN) {
        fputs("  ", stderr);
        print_text(stderr, index < MOST_CHOICES_SHOWN ? name : "and more: see \"hydractl list\"");
        fputc('\n', stderr);
    }
}

exit_status report_unknown_symbol(const remote *remote, const char *kind, const char *name) {
    service_list list;
    remote_list_services(remote, &list, &(hydra_status){0});
    bool undescribed = false;
    for (size_t i = 0; i < list.count; i++) {
        undescribed = undescribed || strcmp(list.names[i], name) == 0;
    }
    if (undescribed) {
        report_failure("%s serves %s, but has no definition of it", remote->target, name);
    } else {
        report_failure("%s has no %s \"%s\". Names start with their package.%s", remote->target,
                       kind, name, list.count ? " Its services are:" : "");
        for (size_t i = 0; i < list.count; i++) {
            print_choice(i, list.names[i]);
        }
    }
    service_list_free(&list);
    return EXIT_FAILED;
}

exit_status report_unknown_method(const hydra_schema *schema, const char *service,
                                  const char *method) {
    if (!hydra_schema_method_at(schema, service, 0)) {
        return report_failure("%s is not a service that has methods", service);
    }
    if (method[0]) {
        report_failure("%s has no method \"%s\". Its methods are:", service, method);
    } else {
        report_failure("%s is a service. Name one of its methods:", service);
    }
    const hydra_schema_method *choice;
    for (size_t i = 0; (choice = hydra_schema_method_at(schema, service, i)); i++) {
        print_choice(i, choice->name);
    }
    return EXIT_FAILED;
}
