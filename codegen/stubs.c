/* Lays out a file's services, and fills in each method's templates from stub_parts.c. */
#include "codegen/stubs.h"

#include <string.h>

#include "codegen/emit.h"
#include "codegen/spelling.h"
#include "codegen/stub_parts.h"

/* The HYDRA_STUB_VERSION that the templates are written for. */
#define STUB_VERSION "1"

call_kinds kind_of(const method *method) {
    if (method->proto->client_streaming) {
        return method->proto->server_streaming ? BIDIRECTIONAL : CLIENT_STREAMING;
    }
    return method->proto->server_streaming ? SERVER_STREAMING : UNARY;
}

const char *const *stub_names(const method *method) {
    const char **names = allocate(stub_part_count + 1, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < stub_part_count; i++) {
        if (stub_parts[i].kinds & kind_of(method)) {
            names[count++] = replace_all(stub_parts[i].name, "$P$", method->prefix);
        }
    }
    return names;
}

static const char *method_flags(const method_proto *proto) {
    bool is_idempotent =
        proto->options &&
        proto->options->idempotency_level !=
            GOOGLE__PROTOBUF__METHOD_OPTIONS__IDEMPOTENCY_LEVEL__IDEMPOTENCY_UNKNOWN;
    const char *flags = format("%s%s%s", proto->client_streaming ? " | HYDRA_STREAMS_REQUESTS" : "",
                               proto->server_streaming ? " | HYDRA_STREAMS_REPLIES" : "",
                               is_idempotent ? " | HYDRA_IDEMPOTENT" : "");
    return *flags ? flags + strlen(" | ") : "0";
}

static table *service_variables(const service *service) {
    table *variables = allocate(1, sizeof *variables);
    table_put(variables, "S", service->prefix);
    table_put(variables, "service_name", service->full_name);
    set_condition(variables, "if_methods", service->method_count > 0);
    set_condition(variables, "if_no_methods", service->method_count == 0);
    return variables;
}

static table *method_variables(const service *service, const method *method) {
    const char *request = method->request->camel;
    bool one_request = !method->proto->client_streaming;
    table *variables = service_variables(service);
    table_put(variables, "P", method->prefix);
    table_put(variables, "member", method->member);
    table_put(variables, "wire_name", method->wire_name);
    table_put(variables, "flags", method_flags(method->proto));
    table_put(variables, "Request", request);
    table_put(variables, "Reply", method->reply->camel);
    table_put(variables, "request", method->request->lower);
    table_put(variables, "reply", method->reply->lower);
    table_put(variables, "request_parameter",
              one_request ? format("const %s *request, ", request) : "");
    table_put(variables, "typed_request",
              one_request ? format("(const %s *)request, ", request) : "");
    table_put(variables, "any_request", one_request ? "(const ProtobufCMessage *)request" : "NULL");
    set_condition(variables, "if_request_stream", !one_request);
    set_condition(variables, "if_reply_stream", method->proto->server_streaming);
    set_condition(variables, "if_one_reply", !method->proto->server_streaming);
    return variables;
}

static void emit_for_methods(text *out, const service *service, const char *pattern) {
    for (size_t i = 0; i < service->method_count; i++) {
        emit(out, method_variables(service, &service->methods[i]), pattern);
    }
}

/* ---- The header ---- */

void declare_part(text *out, const table *variables, const stub_part *part,
                  const char *method_comment) {
    if (part->signature || part->in_header) {
        append(out, "\n");
        emit_comment(out, "", part->comment ? part->comment : method_comment);
        emit(out, variables,
             part->in_header
                 ? part->in_header
                 : format("%s%s;", part->signature, part->attribute ? part->attribute : ""));
    }
}

static void declare_method(text *out, const service *service, const method *method) {
    const table *variables = method_variables(service, method);
    emit(out, variables, "\n/* ---- $wire_name$ ---- */\n");
    for (const stub_part *part = stub_parts; part < stub_parts + stub_part_count; part++) {
        if (part->kinds & kind_of(method)) {
            declare_part(out, variables, part, method->comment);
        }
    }
}

static void declare_handlers(text *out, const service *service) {
    const table *variables = service_variables(service);
    emit(out, variables,
         "/*\n"
         " * A handler left NULL answers HYDRA_UNIMPLEMENTED. Any other must finish its call "
         "exactly\n"
         " * once, then or later, from any thread. The call and its request are valid until it "
         "does.\n"
         " */\n"
         "typedef struct $S$_handlers {\n");
    for (size_t i = 0; i < service->method_count; i++) {
        emit_comment(out, "    ", service->methods[i].comment);
        emit(out, method_variables(service, &service->methods[i]),
             "    void (*$member$)($P$_call *call, $request_parameter$void *state);\n\n");
    }
    emit(out, variables,
         "    /* A handler may block only if it is marked here. It then runs on a pool of threads. "
         "*/\n"
         "    struct {\n"
         "        bool unused;$if_no_methods$\n");
    emit_for_methods(out, service, "        bool $member$;\n");
    emit(out, variables,
         "    } blocking;\n"
         "} $S$_handlers;\n");
}

static const char serve_signature[] =
    "hydra_code $S$_serve(hydra_server *server, const $S$_handlers *handlers, void *state)";

static void declare_service(text *out, const service *service) {
    const table *variables = service_variables(service);
    emit(out, variables, "\n/* ======== $service_name$ ======== */\n\n");
    emit_comment(out, "", service->comment);
    emit(out, variables, "extern const hydra_service $S$_service;\n");
    for (size_t i = 0; i < service->method_count; i++) {
        declare_method(out, service, &service->methods[i]);
    }
    emit(out, variables, "\n/* ---- Serving $service_name$ ---- */\n\n");
    declare_handlers(out, service);
    emit(out, variables,
         "\n"
         "/*\n"
         " * Adds the service to a server that has not started. `handlers` is copied, and each "
         "gets\n"
         " * `state`. A failure also makes the start fail, so the result may be ignored.\n"
         " */\n");
    emit(out, variables, format("%s;", serve_signature));
}

char *write_stub_header(const file *file) {
    table variables = {0};
    table_put(&variables, "file", file->symbol);
    table_put(&variables, "stem", file_stem(file->name));
    text out = {0};
    emit_banner(&out, file->name);
    emit(&out, &variables,
         "#ifndef HYDRA_STUBS_OF_$file$\n"
         "#define HYDRA_STUBS_OF_$file$\n"
         "\n"
         "#include <hydra/stub.h>\n"
         "\n"
         "#include \"$stem$.pb-c.h\"\n"
         "\n"
         "#if HYDRA_STUB_VERSION < " STUB_VERSION " || HYDRA_STUB_OLDEST_VERSION > " STUB_VERSION
         "\n"
         "#error \"These stubs are for another version of Hydra. Run protoc --hydra_out again.\"\n"
         "#endif\n"
         "\n"
         "HYDRA_BEGIN_DECLARATIONS\n");
    for (size_t i = 0; i < file->service_count; i++) {
        declare_service(&out, &file->services[i]);
    }
    append(&out, "\nHYDRA_END_DECLARATIONS\n\n#endif\n");
    return text_string(&out);
}

/* ---- The source ---- */

void define_part(text *out, const table *variables, const stub_part *part) {
    if (part->signature || part->in_source) {
        append(out, "\n");
        emit(out, variables,
             part->in_source ? part->in_source : format("%s {\n%s}", part->signature, part->body));
    }
}

static void define_method(text *out, const service *service, const method *method) {
    const table *variables = method_variables(service, method);
    emit(out, variables, "\n/* ---- $wire_name$ ---- */\n");
    for (const stub_part *part = stub_parts; part < stub_parts + stub_part_count; part++) {
        if (part->kinds & kind_of(method)) {
            define_part(out, variables, part);
        }
    }
}

static void define_service(text *out, const file *file, const service *service) {
    for (size_t i = 0; i < service->method_count; i++) {
        define_method(out, service, &service->methods[i]);
    }
    table *variables = service_variables(service);
    table_put(variables, "file", file->symbol);
    emit(out, variables,
         "\n"
         "/* ---- Serving $service_name$ ---- */\n"
         "\n"
         "const hydra_service $S$_service = {\n"
         "    .name = \"$service_name$\",\n"
         "    .file = &$file$,\n"
         "};\n"
         "\n");
    emit(out, variables, format("%s {", serve_signature));
    emit(out, variables, "    const hydra_binding bindings[] = {$if_methods$\n");
    emit_for_methods(out, service,
                     "        {\n"
                     "            .method = &$P$_method,\n"
                     "            .invoke = handlers && handlers->$member$ ? invoke__$P$ : NULL,\n"
                     "            .blocking = handlers && handlers->blocking.$member$,\n"
                     "        },\n");
    emit(out, variables,
         "    };$if_methods$\n"
         "    return hydra_stub_serve(server, &$S$_service, bindings, "
         "sizeof bindings / sizeof *bindings, handlers, sizeof *handlers, state);$if_methods$\n"
         "    return hydra_stub_serve(server, &$S$_service, NULL, 0, handlers, sizeof *handlers, "
         "state);$if_no_methods$\n"
         "}\n");
}

char *write_stub_source(const file *file) {
    text out = {0};
    emit_banner(&out, file->name);
    append_line(&out, format("#include \"%s.hydra.h\"", file_stem(file->name)));
    for (size_t i = 0; i < file->service_count; i++) {
        define_service(&out, file, &file->services[i]);
    }
    return text_string(&out);
}
