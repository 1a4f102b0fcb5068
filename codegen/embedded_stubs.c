/* Stubs for the embedded client. nanopb's own generator writes the messages. */
#include "codegen/embedded_stubs.h"

#include "codegen/emit.h"
#include "codegen/packing.h"
#include "codegen/spelling.h"
#include "codegen/stub_parts.h"
#include "codegen/stubs.h"

/* The HYDRA_EMBEDDED_VERSION that the templates are written for. */
#define EMBEDDED_VERSION "1"

/* nanopb.proto's extension, and those of its fields that change the names of types. */
#define NANOPB_OPTIONS_NUMBER 1010
#define MANGLE_NAMES_NUMBER 17
#define PACKAGE_NUMBER 25

/* Each name is also one of the full stubs', so the renaming rule has kept it clear of libc's. */
static const stub_part parts[] = {
    {
        .name = "$P$",
        .kinds = UNARY,
        .comment = "Makes the call and fills in `reply`. If it fails, client->message says why.",
        .signature = "hydra_code $P$(hydra_embedded_client *client, const $Request$ *request, "
                     "$Reply$ *reply)",
        .attribute = " HYDRA_MUST_USE",
        .body = "    client = hydra_embedded_open(client, \"$wire_name$\", $request_arguments$);\n"
                "    return hydra_embedded_close(client, $Reply$_fields, reply);\n",
    },
    {
        .name = "$P$_stream",
        .kinds = ANY_STREAM,
        .comment = "An open call. Its client can make no other until it is closed or destroyed.",
        .in_header = "typedef struct $P$_stream {\n"
                     "    hydra_embedded_client *base;\n"
                     "} $P$_stream;\n",
    },
    {
        .name = "$P$",
        .kinds = ANY_STREAM,
        .comment = "Opens the call. Any failure shows at the close.",
        .signature = "$P$_stream $P$(hydra_embedded_client *client$request_parameter$)",
        .attribute = " HYDRA_MUST_USE",
        .body = "    $P$_stream stream;\n"
                "    stream.base = hydra_embedded_open(client, \"$wire_name$\", "
                "$request_arguments$);\n"
                "    return stream;\n",
    },
    {
        .name = "$P$_write",
        .kinds = REQUEST_STREAM,
        .comment =
            "Sends a request, waiting while the server is behind. False if the call is over.",
        .signature = "bool $P$_write($P$_stream stream, const $Request$ *request)",
        .body = "    return hydra_embedded_write(stream.base, $Request$_fields, request);\n",
    },
    {
        .name = "$P$_read",
        .kinds = REPLY_STREAM,
        .comment = "Waits for a reply. False after the last one, or if the call has failed.",
        .signature = "bool $P$_read($P$_stream stream, $Reply$ *reply)",
        .attribute = " HYDRA_MUST_USE",
        .body = "    return hydra_embedded_read(stream.base, $Reply$_fields, reply);\n",
    },
    {
        .name = "$P$_close",
        .kinds = REPLY_STREAM,
        .comment = "Ends the requests, drops unread replies and waits for the status.",
        .signature = "hydra_code $P$_close($P$_stream stream)",
        .attribute = " HYDRA_MUST_USE",
        .body = "    return hydra_embedded_close(stream.base, NULL, NULL);\n",
    },
    {
        .name = "$P$_close",
        .kinds = CLIENT_STREAMING,
        .comment = "Ends the requests, and waits for the reply and the status.",
        .signature = "hydra_code $P$_close($P$_stream stream, $Reply$ *reply)",
        .attribute = " HYDRA_MUST_USE",
        .body = "    return hydra_embedded_close(stream.base, $Reply$_fields, reply);\n",
    },
    {
        .name = "$P$_destroy",
        .kinds = ANY_STREAM,
        .comment = "Gives up the call without waiting.",
        .signature = "void $P$_destroy($P$_stream stream)",
        .body = "    hydra_embedded_cancel(stream.base);\n",
    },
};

/* ---- Names ---- */

static char *nanopb_name(const type *type) {
    return replace_all(type->full_name, ".", "_");
}

static bool renames_types(const file *file) {
    const ProtobufCMessage *options = unpack_unknown(contents_of(
        find_unknown((const ProtobufCMessage *)file->proto->options, NANOPB_OPTIONS_NUMBER)));
    return find_unknown(options, MANGLE_NAMES_NUMBER) || find_unknown(options, PACKAGE_NUMBER);
}

static void take_nanopb_names(table *taken, const type *type) {
    static const char *const suffixes[] = {"",      "_fields",    "_msg",
                                           "_size", "_init_zero", "_init_default"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        table_put(taken, format("%s%s", nanopb_name(type), suffixes[i]), type);
    }
    for (size_t i = 0; i < type->field_count; i++) {
        table_put(taken, format("%s_%s_tag", nanopb_name(type), type->fields[i].proto->name), type);
    }
    for (size_t i = 0; type->enumeration && i < type->enumeration->n_value; i++) {
        table_put(taken, format("%s_%s", nanopb_name(type), type->enumeration->value[i]->name),
                  type);
    }
}

static bool is_any_taken(const table *taken, const char *prefix) {
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (table_get(taken, replace_all(parts[i].name, "$P$", prefix))) {
            return true;
        }
    }
    return false;
}

static const char *name_method(table *taken, const file *file, method *method) {
    if (renames_types(method->request->file) || renames_types(method->reply->file)) {
        return format("%s: %s: the stubs need nanopb's default type names (remove the nanopb "
                      "option mangle_names or package)",
                      file->name, method->wire_name);
    }
    while (is_any_taken(taken, method->prefix)) {
        method->prefix = format("%s_", method->prefix);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].kinds & kind_of(method)) {
            table_put(taken, replace_all(parts[i].name, "$P$", method->prefix), method);
        }
    }
    return NULL;
}

const char *name_embedded_stubs(model *model) {
    table taken = {0};
    const char *error = NULL;
    for (file *file = model->files; file < model->files + model->file_count; file++) {
        for (const type *type = file->types; type; type = type->next) {
            take_nanopb_names(&taken, type);
        }
        for (size_t i = 0; i < file->service_count; i++) {
            for (size_t j = 0; !error && j < file->services[i].method_count; j++) {
                error = name_method(&taken, file, &file->services[i].methods[j]);
            }
        }
    }
    return error;
}

/* ---- Text ---- */

static table *method_variables(const method *method) {
    const char *request = nanopb_name(method->request);
    bool one_request = !method->proto->client_streaming;
    table *variables = allocate(1, sizeof *variables);
    table_put(variables, "P", method->prefix);
    table_put(variables, "wire_name", method->wire_name);
    table_put(variables, "Request", request);
    table_put(variables, "Reply", nanopb_name(method->reply));
    table_put(variables, "request_parameter",
              one_request ? format(", const %s *request", request) : "");
    table_put(variables, "request_arguments",
              one_request ? format("%s_fields, request", request) : "NULL, NULL");
    return variables;
}

static void emit_method(text *out, const method *method, bool is_header) {
    const table *variables = method_variables(method);
    emit(out, variables, "\n/* ---- $wire_name$ ---- */\n");
    if (is_header) {
        emit_comment(out, "", method->comment);
    }
    for (const stub_part *part = parts; part < parts + COUNT_OF(parts); part++) {
        if (!(part->kinds & kind_of(method))) {
            continue;
        }
        if (is_header) {
            declare_part(out, variables, part, NULL);
        } else {
            define_part(out, variables, part);
        }
    }
}

static void emit_methods(text *out, const file *file, bool is_header) {
    for (size_t i = 0; i < file->service_count; i++) {
        for (size_t j = 0; j < file->services[i].method_count; j++) {
            emit_method(out, &file->services[i].methods[j], is_header);
        }
    }
}

char *write_embedded_header(const file *file) {
    table variables = {0};
    table_put(&variables, "file", file->symbol);
    table_put(&variables, "stem", file_stem(file->name));
    text out = {0};
    emit_banner(&out, file->name);
    emit(&out, &variables,
         "#ifndef HYDRA_STUBS_OF_$file$\n"
         "#define HYDRA_STUBS_OF_$file$\n"
         "\n"
         "#include <hydra/embedded.h>\n"
         "\n"
         "#include \"$stem$.pb.h\" /* from protoc --nanopb_out */\n"
         "\n"
         "#if HYDRA_EMBEDDED_VERSION != " EMBEDDED_VERSION "\n"
         "#error \"These stubs are for another version of Hydra. Run protoc --hydra_out again.\"\n"
         "#endif\n"
         "\n"
         "HYDRA_BEGIN_DECLARATIONS\n");
    emit_methods(&out, file, true);
    append(&out, "\nHYDRA_END_DECLARATIONS\n\n#endif\n");
    return text_string(&out);
}

char *write_embedded_source(const file *file) {
    text out = {0};
    emit_banner(&out, file->name);
    append_line(&out, format("#include \"%s.hydra.h\"", file_stem(file->name)));
    emit_methods(&out, file, false);
    return text_string(&out);
}
