/* Writes each file's embedded descriptor, and the inline helpers of its fields. */
#include "codegen/additions.h"

#include <stdio.h>

#include "codegen/emit.h"
#include "codegen/packing.h"

#define BYTES_PER_LINE 16

static const char *const scalar_types[] = {
    [FIELD_TYPE(DOUBLE)] = "double ",
    [FIELD_TYPE(FLOAT)] = "float ",
    [FIELD_TYPE(INT32)] = "int32_t ",
    [FIELD_TYPE(INT64)] = "int64_t ",
    [FIELD_TYPE(SINT32)] = "int32_t ",
    [FIELD_TYPE(SINT64)] = "int64_t ",
    [FIELD_TYPE(SFIXED32)] = "int32_t ",
    [FIELD_TYPE(SFIXED64)] = "int64_t ",
    [FIELD_TYPE(UINT32)] = "uint32_t ",
    [FIELD_TYPE(UINT64)] = "uint64_t ",
    [FIELD_TYPE(FIXED32)] = "uint32_t ",
    [FIELD_TYPE(FIXED64)] = "uint64_t ",
    [FIELD_TYPE(BOOL)] = "bool ",
    [FIELD_TYPE(BYTES)] = "ProtobufCBinaryData ",
    [FIELD_TYPE(STRING)] = "ProtobufCBinaryData ",
};

/* Ends in a space or a star, ready for a name. */
static const char *parameter_type(const field *field) {
    if (field->type) {
        return format("%s %s", field->type->camel, field->type->message ? "*" : "");
    }
    return field->is_text ? "const char *" : scalar_types[field->proto->type];
}

static table *field_variables(const type *owner, const field *field) {
    table *variables = allocate(1, sizeof *variables);
    table_put(variables, "Message", owner->camel);
    table_put(variables, "message", owner->lower);
    table_put(variables, "member", field->member);
    return variables;
}

static const char *presence_test(const type *owner, const field *field) {
    if (field->oneof) {
        return format("message->%s == %s", field->oneof->member, field->case_constant);
    }
    if (has_presence_flag(field, owner->file)) {
        return format("message->has_%s", field->member);
    }
    if (field->default_name) {
        return format("message->%s && message->%s != %s", field->member, field->member,
                      field->default_name);
    }
    return format("message->%s != NULL", field->member);
}

static void write_presence_helpers(text *out, const type *owner, const field *field) {
    table *variables = field_variables(owner, field);
    table_put(variables, "is_present", presence_test(owner, field));
    table_put(variables, "Value", parameter_type(field));
    table_put(variables, "cast", field->is_text && !owner->file->const_strings ? "(char *)" : "");
    set_condition(variables, "if_flag", has_presence_flag(field, owner->file));
    if (field->oneof) {
        table_put(variables, "case_member", field->oneof->member);
        table_put(variables, "CASE", field->case_constant);
        table_put(variables, "ONEOF", field->oneof->constant);
    }
    emit(out, variables,
         "\n"
         "static inline bool $message$__has_$member$(const $Message$ *message) {\n"
         "    return $is_present$;\n"
         "}\n"
         "static inline void $message$__set_$member$($Message$ *message, $Value$value) {\n"
         "    message->$case_member$ = $CASE$;\n"
         "    message->has_$member$ = true;$if_flag$\n"
         "    message->$member$ = $cast$value;\n"
         "}\n"
         "static inline void $message$__clear_$member$($Message$ *message) {\n");
    emit(out, variables,
         field->oneof ? "    if ($is_present$) {\n"
                        "        message->$case_member$ = $ONEOF$__NOT_SET;\n"
                        "        memset(&message->$member$, 0, sizeof message->$member$);\n"
                        "    }\n"
                        "}\n"
                      : "    $Message$ initial;\n"
                        "    $message$__init(&initial);\n"
                        "    message->has_$member$ = false;$if_flag$\n"
                        "    message->$member$ = initial.$member$;\n"
                        "}\n");
}

static const char *key_test(const field *key) {
    if (key->is_text) {
        return "strcmp(entry->key ? entry->key : \"\", key) == 0";
    }
    return key->proto->type == FIELD_TYPE(BOOL) ? "(entry->key != 0) == key" : "entry->key == key";
}

static void write_map_helper(text *out, const type *owner, const field *map) {
    const field *key = &map->type->fields[0];
    table *variables = field_variables(owner, map);
    table_put(variables, "Entry", map->type->camel);
    table_put(variables, "Key", parameter_type(key));
    table_put(variables, "has_key", key_test(key));
    emit(out, variables,
         "\n"
         "static inline const $Entry$ *$message$__find_$member$(const $Message$ *message, "
         "$Key$key) {\n"
         "    for (size_t i = message->n_$member$; i > 0; i--) {\n"
         "        const $Entry$ *entry = message->$member$[i - 1];\n"
         "        if ($has_key$) {\n"
         "            return entry;\n"
         "        }\n"
         "    }\n"
         "    return NULL;\n"
         "}\n");
}

char *write_added_declarations(const file *file) {
    text helpers = {0};
    for (const type *owner = file->types; owner; owner = owner->next) {
        for (size_t i = 0; i < owner->field_count; i++) {
            if (owner->fields[i].is_map) {
                write_map_helper(&helpers, owner, &owner->fields[i]);
            } else if (has_presence(&owner->fields[i], file)) {
                write_presence_helpers(&helpers, owner, &owner->fields[i]);
            }
        }
    }
    const char *helpers_comment =
        "\n"
        "/*\n"
        " * --- presence and maps ---\n"
        " *\n"
        " * Nothing here copies or frees: a string or message that is set must outlive its use.\n"
        " * `find` searches in linear time for the last entry with the key, and returns it or "
        "NULL.\n"
        " */\n";
    return format("/* This file's description, for reflection and JSON. */\n"
                  "extern const hydra_proto_file %s;\n%s%s\n",
                  file->symbol, helpers.length ? helpers_comment : "", text_string(&helpers));
}

/* Detached comments, such as a licence, describe no declaration and would only take room. */
static ProtobufCBinaryData pack_with_comments(const file_proto *original) {
    const Google__Protobuf__SourceCodeInfo *all = original->source_code_info;
    Google__Protobuf__SourceCodeInfo kept = GOOGLE__PROTOBUF__SOURCE_CODE_INFO__INIT;
    kept.location = allocate(all ? all->n_location : 0, sizeof *kept.location);
    for (size_t i = 0; all && i < all->n_location; i++) {
        if (all->location[i]->leading_comments || all->location[i]->trailing_comments) {
            source_location *copy = allocate(1, sizeof *copy);
            *copy = *all->location[i];
            copy->n_leading_detached_comments = 0;
            kept.location[kept.n_location++] = copy;
        }
    }
    file_proto copy = *original;
    copy.source_code_info = kept.n_location ? &kept : NULL;
    return pack(&copy.base);
}

static void write_bytes(text *out, ProtobufCBinaryData bytes) {
    for (size_t i = 0; i < bytes.len; i++) {
        char number[sizeof " 0xff,"];
        snprintf(number, sizeof number, " 0x%02x,", bytes.data[i]);
        append(out, i % BYTES_PER_LINE == 0 ? "\n   " : "");
        append(out, number);
    }
}

char *write_added_definitions(const file *file) {
    ProtobufCBinaryData descriptor = pack_with_comments(file->proto);
    text out = {0};
    append(&out, format("\nconst hydra_proto_file %s = {\n", file->symbol));
    append(&out, format("  .name = \"%s\",\n", file->name));
    append(&out, "  .descriptor = (const uint8_t[]){");
    write_bytes(&out, descriptor);
    append(&out, format("\n  },\n  .descriptor_size = %zu,\n", descriptor.len));
    if (file->import_count > 0) {
        append(&out, "  .imports = (const hydra_proto_file *const[]){\n");
        for (size_t i = 0; i < file->import_count; i++) {
            append(&out, format("    &%s,\n", file->imports[i]->symbol));
        }
        append(&out, format("  },\n  .import_count = %zu,\n", file->import_count));
    }
    append(&out, "};\n");
    return text_string(&out);
}
