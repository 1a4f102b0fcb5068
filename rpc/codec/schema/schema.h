/*
 * The inside of a schema. Each message type gets a ProtobufCMessageDescriptor made at run time, so
 * the ordinary decoder and encoder work on it. Its strings are bytes fields with
 * HYDRA_FIELD_FLAG_UTF8, and an enum field's `descriptor` is the enum's symbol.
 */
#ifndef HYDRA_CODEC_SCHEMA_SCHEMA_H
#define HYDRA_CODEC_SCHEMA_SCHEMA_H

#include <hydra/schema.h>

#include "google/protobuf/descriptor.pb-c.h"
#include "rpc/codec/arena.h"
#include "rpc/codec/text.h"

typedef Google__Protobuf__FileDescriptorProto file_proto;
typedef Google__Protobuf__DescriptorProto message_proto;
typedef Google__Protobuf__FieldDescriptorProto field_proto;
typedef Google__Protobuf__EnumDescriptorProto enum_proto;
typedef Google__Protobuf__EnumValueDescriptorProto enum_value_proto;
typedef Google__Protobuf__ServiceDescriptorProto service_proto;
typedef Google__Protobuf__MethodDescriptorProto method_proto;

#define PROTO_TYPE(name) GOOGLE__PROTOBUF__FIELD_DESCRIPTOR_PROTO__TYPE__TYPE_##name
#define PROTO_LABEL(name) GOOGLE__PROTOBUF__FIELD_DESCRIPTOR_PROTO__LABEL__LABEL_##name

#define MAX_NAME_BYTES 1024

typedef enum symbol_kind {
    SYMBOL_MESSAGE,
    SYMBOL_ENUM,
    SYMBOL_EXTENSION,
    SYMBOL_SERVICE,
    SYMBOL_METHOD,
} symbol_kind;

/* The types that have a JSON form of their own. */
typedef enum well_known {
    WELL_KNOWN_NONE,
    WELL_KNOWN_ANY,
    WELL_KNOWN_DURATION,
    WELL_KNOWN_FIELD_MASK,
    WELL_KNOWN_TIMESTAMP,
    WELL_KNOWN_VALUE,
    WELL_KNOWN_WRAPPER, /* stands for its only field: the wrappers, Struct and ListValue */
} well_known;

typedef struct field_name {
    const char *name;
    const ProtobufCFieldDescriptor *field;
} field_name;

typedef struct message_type {
    ProtobufCMessageDescriptor descriptor;
    const char **json_names; /* one for each field */
    field_name *names;       /* both spellings of each field, sorted */
    well_known well_known;
} message_type;

typedef struct symbol {
    const char *name;
    symbol_kind kind;
    const file_proto *file;
    const struct symbol *parent; /* NULL at the top of a file */
    size_t index;                /* among those of its kind in the parent or file */
    union {
        const void *any;
        const message_proto *message;
        const enum_proto *enumeration;
        const field_proto *extension;
        const service_proto *service;
        const method_proto *method;
    } proto;
    message_type *type;           /* of a message */
    hydra_schema_method *methods; /* of a service */
    /* A message's first extension, or the extension after this one. */
    const struct symbol *next_extension;
} symbol;

struct hydra_schema {
    arena arena;
    symbol **symbols; /* sorted by name */
    size_t symbol_count;
};

symbol *hy_schema_find(const hydra_schema *schema, slice name);

/* The same, but it also takes "package.Service/Method" and a leading dot. */
const symbol *hy_schema_find_loosely(const hydra_schema *schema, const char *name);

/* NULL if there is no message of that name. */
const message_type *hy_schema_find_type(const hydra_schema *schema, slice name);

static inline const message_type *hy_message_type(const ProtobufCMessageDescriptor *descriptor) {
    return (const message_type *)descriptor;
}

/* By either spelling. NULL if there is none. */
const field_name *hy_message_type_find_field(const message_type *type, slice name);

static inline bool hy_file_is_proto3(const file_proto *file) {
    return file->syntax && strcmp(file->syntax, "proto3") == 0;
}

static inline bool hy_message_is_map_entry(const message_proto *message) {
    return message->options && message->options->map_entry;
}

/* ---- Building, in this order. Each step fails with the status set. ---- */

typedef struct schema_builder {
    hydra_schema *schema;
    hydra_status *status;
    buffer symbols; /* pointers */
} schema_builder;

/* Lists a file's symbols, and checks its names. */
bool hy_schema_add_file(schema_builder *builder, file_proto *file);
bool hy_schema_sort_symbols(schema_builder *builder);
/* Gives messages their types, and services their methods. */
bool hy_schema_link(schema_builder *builder);

/* ---- For those steps ---- */

void *hy_schema_allocate(schema_builder *builder, size_t count, size_t item_bytes);
char *hy_schema_join(schema_builder *builder, const char *first, const char *second,
                     const char *third);
bool hy_schema_invalid(schema_builder *builder, const char *name, const char *reason);
symbol *hy_schema_resolve(schema_builder *builder, const symbol *user, const char *reference,
                          symbol_kind kind);
bool hy_schema_build_type(schema_builder *builder, const symbol *message);
well_known hy_well_known_of(const ProtobufCMessageDescriptor *type);
void hy_comments_sort(file_proto *file);

#endif
