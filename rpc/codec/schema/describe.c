/* Writing a symbol's definition as .proto text, with its comments. */
#include <stdio.h>

#include "rpc/base/utf8.h"
#include "rpc/codec/path.h"
#include "rpc/codec/schema/comments.h"
#include "rpc/codec/wire.h"

#define MAX_DESCRIPTION_BYTES (64 * 1024 * 1024)

typedef struct describer {
    const hydra_schema *schema;
    const char *package; /* left off the names of types */
    text_builder text;
    size_t depth;
} describer;

static const char *const type_keywords[] = {
    [PROTO_TYPE(DOUBLE)] = "double",     [PROTO_TYPE(FLOAT)] = "float",
    [PROTO_TYPE(INT64)] = "int64",       [PROTO_TYPE(UINT64)] = "uint64",
    [PROTO_TYPE(INT32)] = "int32",       [PROTO_TYPE(FIXED64)] = "fixed64",
    [PROTO_TYPE(FIXED32)] = "fixed32",   [PROTO_TYPE(BOOL)] = "bool",
    [PROTO_TYPE(STRING)] = "string",     [PROTO_TYPE(BYTES)] = "bytes",
    [PROTO_TYPE(UINT32)] = "uint32",     [PROTO_TYPE(SFIXED32)] = "sfixed32",
    [PROTO_TYPE(SFIXED64)] = "sfixed64", [PROTO_TYPE(SINT32)] = "sint32",
    [PROTO_TYPE(SINT64)] = "sint64",
};

static void write_symbol(describer *describer, const symbol *target);

/* ---- Text ---- */

/* Tabs become spaces, and other control codes and broken UTF-8 become \xNN. */
static void write_untrusted(describer *describer, slice text) {
    for (size_t offset = 0, size; offset < text.size; offset += size) {
        const uint8_t *next = text.data + offset;
        size = hy_utf8_character_size((slice){next, text.size - offset});
        if (size > 0 && !hy_utf8_is_control(next)) {
            hy_text_add_bytes(&describer->text, next, size);
            continue;
        }
        size = 1;
        if (*next == '\t') {
            hy_text_add(&describer->text, " ");
        } else {
            hy_text_format(&describer->text, "\\x%02x", *next);
        }
    }
}

static void write_comment(describer *describer, const char *comment) {
    while (comment && *comment) {
        size_t size = strcspn(comment, "\n");
        size_t shown = size - (size > 0 && comment[size - 1] == '\r');
        hy_text_indent(&describer->text, describer->depth);
        hy_text_add(&describer->text, "//");
        write_untrusted(describer, (slice){(const uint8_t *)comment, shown});
        hy_text_add(&describer->text, "\n");
        comment += size + (comment[size] == '\n');
    }
}

/* Writes a definition's comments, and the indent of its own line. */
static void start_definition(describer *describer, const symbol *owner, symbol_part part,
                             size_t index) {
    const source_location *location = hy_comments_find(owner, part, index);
    if (location) {
        write_comment(describer, location->leading_comments);
        write_comment(describer, location->trailing_comments);
    }
    hy_text_indent(&describer->text, describer->depth);
}

static void open_block(describer *describer, const char *keyword, const char *name) {
    hy_text_format(&describer->text, "%s %s {\n", keyword, name);
    describer->depth++;
}

static void close_block(describer *describer) {
    hy_text_indent(&describer->text, --describer->depth);
    hy_text_add(&describer->text, "}\n");
}

/* `reference` has been resolved, so it is a dot and a sound name. */
static const char *short_name(const describer *describer, const char *reference) {
    const char *name = reference + 1;
    size_t size = strlen(describer->package);
    bool in_package = size > 0 && strncmp(name, describer->package, size) == 0 && name[size] == '.';
    return in_package ? name + size + 1 : name;
}

/* ---- Fields ---- */

static void write_type(describer *describer, const field_proto *field) {
    const char *keyword = type_keywords[field->type];
    hy_text_add(&describer->text, field->type == PROTO_TYPE(GROUP) ? "group " : "");
    hy_text_add(&describer->text, keyword ? keyword : short_name(describer, field->type_name));
}

/* The entry type of a map field, or NULL. */
static const message_proto *map_entry_of(const describer *describer, const field_proto *field) {
    if (field->type != PROTO_TYPE(MESSAGE) || field->label != PROTO_LABEL(REPEATED)) {
        return NULL;
    }
    const symbol *type = hy_schema_find(describer->schema, hy_slice_of_text(field->type_name + 1));
    return hy_message_is_map_entry(type->proto.message) ? type->proto.message : NULL;
}

static bool in_declared_oneof(const field_proto *field) {
    return field->has_oneof_index && !field->proto3_optional;
}

static const char *label_of(const file_proto *file, const field_proto *field) {
    if (field->label == PROTO_LABEL(REPEATED)) {
        return "repeated ";
    }
    if (field->label == PROTO_LABEL(REQUIRED)) {
        return "required ";
    }
    bool optional = hy_file_is_proto3(file) ? field->proto3_optional : !field->has_oneof_index;
    return optional ? "optional " : "";
}

static void write_quoted(describer *describer, const char *text) {
    hy_text_add(&describer->text, "\"");
    for (size_t size; *text; text += size) {
        bool needs_backslash = *text == '"' || *text == '\\';
        size = needs_backslash ? 1 : strcspn(text, "\"\\");
        hy_text_add(&describer->text, needs_backslash ? "\\" : "");
        write_untrusted(describer, (slice){(const uint8_t *)text, size});
    }
    hy_text_add(&describer->text, "\"");
}

static void write_default(describer *describer, const field_proto *field) {
    if (field->type == PROTO_TYPE(STRING)) {
        write_quoted(describer, field->default_value);
        return;
    }
    const char *quote = field->type == PROTO_TYPE(BYTES) ? "\"" : ""; /* these come escaped */
    hy_text_add(&describer->text, quote);
    write_untrusted(describer, hy_slice_of_text(field->default_value));
    hy_text_add(&describer->text, quote);
}

/* protoc gives every field a JSON name, which is news only if it is not the name in camel case. */
static bool has_own_json_name(const field_proto *field) {
    const char *json = field->json_name;
    bool raised = false;
    for (const char *name = field->name; json && *name; raised = *name++ == '_') {
        int expected = raised && *name >= 'a' && *name <= 'z' ? *name - 'a' + 'A' : *name;
        if (*name != '_' && *json++ != expected) {
            return true;
        }
    }
    return json && *json;
}

static void write_field_options(describer *describer, const field_proto *field) {
    size_t count = 0;
    if (field->default_value) {
        hy_text_format(&describer->text, "%sdefault = ", count++ ? ", " : " [");
        write_default(describer, field);
    }
    if (has_own_json_name(field)) {
        hy_text_format(&describer->text, "%sjson_name = ", count++ ? ", " : " [");
        write_quoted(describer, field->json_name);
    }
    if (field->options && field->options->deprecated) {
        hy_text_format(&describer->text, "%sdeprecated = true", count++ ? ", " : " [");
    }
    hy_text_add(&describer->text, count ? "]" : "");
}

static void write_field(describer *describer, const file_proto *file, const field_proto *field) {
    const message_proto *entry = map_entry_of(describer, field);
    if (entry) {
        hy_text_add(&describer->text, "map<");
        write_type(describer, entry->field[0]);
        hy_text_add(&describer->text, ", ");
        write_type(describer, entry->field[1]);
        hy_text_add(&describer->text, ">");
    } else {
        hy_text_add(&describer->text, label_of(file, field));
        write_type(describer, field);
    }
    hy_text_format(&describer->text, " %s = %d", field->name, field->number);
    write_field_options(describer, field);
    hy_text_add(&describer->text, ";\n");
}

static bool share_oneof(const message_proto *message, size_t first, size_t second) {
    return first < message->n_field && second < message->n_field &&
           in_declared_oneof(message->field[first]) && in_declared_oneof(message->field[second]) &&
           message->field[first]->oneof_index == message->field[second]->oneof_index;
}

static void write_fields(describer *describer, const symbol *owner) {
    const message_proto *message = owner->proto.message;
    for (size_t i = 0; i < message->n_field; i++) {
        const field_proto *field = message->field[i];
        if (in_declared_oneof(field) && (i == 0 || !share_oneof(message, i - 1, i))) {
            start_definition(describer, owner, PART_ONEOF, (size_t)field->oneof_index);
            open_block(describer, "oneof", message->oneof_decl[field->oneof_index]->name);
        }
        start_definition(describer, owner, PART_FIELD, i);
        write_field(describer, owner->file, field);
        if (in_declared_oneof(field) && !share_oneof(message, i, i + 1)) {
            close_block(describer);
        }
    }
}

/* ---- Numbers and names that are set aside ---- */

static void write_range(describer *describer, const char *keyword, int32_t first, int64_t last,
                        int64_t largest) {
    hy_text_indent(&describer->text, describer->depth);
    hy_text_format(&describer->text, "%s %d", keyword, first);
    if (last > first && last >= largest) {
        hy_text_add(&describer->text, " to max");
    } else if (last > first) {
        hy_text_format(&describer->text, " to %lld", (long long)last);
    }
    hy_text_add(&describer->text, ";\n");
}

static void write_reserved_names(describer *describer, char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        hy_text_indent(&describer->text, describer->depth);
        hy_text_add(&describer->text, "reserved ");
        write_quoted(describer, names[i]);
        hy_text_add(&describer->text, ";\n");
    }
}

/* A message's ranges leave out their end, while an enum's include it. */
static void write_message_ranges(describer *describer, const message_proto *message) {
    for (size_t i = 0; i < message->n_extension_range; i++) {
        write_range(describer, "extensions", message->extension_range[i]->start,
                    (int64_t)message->extension_range[i]->end - 1, WIRE_LARGEST_FIELD_NUMBER);
    }
    for (size_t i = 0; i < message->n_reserved_range; i++) {
        write_range(describer, "reserved", message->reserved_range[i]->start,
                    (int64_t)message->reserved_range[i]->end - 1, WIRE_LARGEST_FIELD_NUMBER);
    }
}

/* ---- Symbols ---- */

static void write_child(describer *describer, const symbol *parent, const char *name) {
    char full_name[MAX_NAME_BYTES + 1];
    snprintf(full_name, sizeof full_name, "%s.%s", parent->name, name);
    write_symbol(describer, hy_schema_find(describer->schema, hy_slice_of_text(full_name)));
}

static void write_message(describer *describer, const symbol *target) {
    const message_proto *message = target->proto.message;
    open_block(describer, "message", message->name);
    write_fields(describer, target);
    write_message_ranges(describer, message);
    write_reserved_names(describer, message->reserved_name, message->n_reserved_name);
    for (size_t i = 0; i < message->n_enum_type; i++) {
        hy_text_add(&describer->text, "\n");
        write_child(describer, target, message->enum_type[i]->name);
    }
    for (size_t i = 0; i < message->n_nested_type; i++) {
        if (!hy_message_is_map_entry(message->nested_type[i])) {
            hy_text_add(&describer->text, "\n");
            write_child(describer, target, message->nested_type[i]->name);
        }
    }
    close_block(describer);
}

static void write_enum(describer *describer, const symbol *target) {
    const enum_proto *enumeration = target->proto.enumeration;
    open_block(describer, "enum", enumeration->name);
    for (size_t i = 0; i < enumeration->n_value; i++) {
        start_definition(describer, target, PART_ENUM_VALUE, i);
        hy_text_format(&describer->text, "%s = %d;\n", enumeration->value[i]->name,
                       enumeration->value[i]->number);
    }
    for (size_t i = 0; i < enumeration->n_reserved_range; i++) {
        write_range(describer, "reserved", enumeration->reserved_range[i]->start,
                    enumeration->reserved_range[i]->end, INT32_MAX);
    }
    write_reserved_names(describer, enumeration->reserved_name, enumeration->n_reserved_name);
    close_block(describer);
}

static void write_extension(describer *describer, const symbol *target) {
    open_block(describer, "extend", short_name(describer, target->proto.extension->extendee));
    hy_text_indent(&describer->text, describer->depth);
    write_field(describer, target->file, target->proto.extension);
    close_block(describer);
}

static void write_service(describer *describer, const symbol *target) {
    const service_proto *service = target->proto.service;
    open_block(describer, "service", service->name);
    for (size_t i = 0; i < service->n_method; i++) {
        write_child(describer, target, service->method[i]->name);
    }
    close_block(describer);
}

static void write_method(describer *describer, const symbol *target) {
    const method_proto *method = target->proto.method;
    hy_text_format(
        &describer->text, "rpc %s(%s%s) returns (%s%s);\n", method->name,
        method->client_streaming ? "stream " : "", short_name(describer, method->input_type),
        method->server_streaming ? "stream " : "", short_name(describer, method->output_type));
}

static void write_symbol(describer *describer, const symbol *target) {
    static void (*const writers[])(struct describer *, const symbol *) = {
        [SYMBOL_MESSAGE] = write_message,     [SYMBOL_ENUM] = write_enum,
        [SYMBOL_EXTENSION] = write_extension, [SYMBOL_SERVICE] = write_service,
        [SYMBOL_METHOD] = write_method,
    };
    start_definition(describer, target, PART_WHOLE, 0);
    writers[target->kind](describer, target);
}

char *hydra_schema_describe(const hydra_schema *schema, const char *symbol, hydra_status *status) {
    const struct symbol *target = hy_schema_find_loosely(schema, symbol);
    if (!target) {
        hydra_status_set(status, HYDRA_NOT_FOUND, "the schema has no symbol \"%s\"",
                         hy_excerpt(hy_slice_of_text(symbol)).text);
        return NULL;
    }
    describer describer = {
        .schema = schema,
        .package = target->file->package ? target->file->package : "",
        .text = {.max_bytes = MAX_DESCRIPTION_BYTES, .limit_name = "the limit of a description"},
    };
    hy_text_format(&describer.text, "// %s, from ", target->name);
    write_untrusted(&describer, hy_slice_of_text(target->file->name));
    hy_text_add(&describer.text, "\n");
    write_symbol(&describer, target);
    return hy_text_finish(&describer.text, status);
}
