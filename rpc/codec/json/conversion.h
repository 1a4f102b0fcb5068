/*
 * One conversion to or from JSON. Either way the message exists in between as a struct of its
 * schema's run-time type, in an arena, under the decoder's limits.
 */
#ifndef HYDRA_CODEC_JSON_CONVERSION_H
#define HYDRA_CODEC_JSON_CONVERSION_H

#include <hydra/json.h>

#include "rpc/codec/decoder.h"
#include "rpc/codec/schema/schema.h"

#define ANY_TYPE_KEY "@type"
#define ANY_VALUE_KEY "value"

/* Indexes of fields in the types whose shapes the schema has checked. */
enum {
    ENTRY_KEY,
    ENTRY_VALUE
};
enum {
    ANY_TYPE_URL,
    ANY_VALUE
};
enum {
    TIME_SECONDS,
    TIME_NANOSECONDS
};
enum {
    VALUE_NULL,
    VALUE_NUMBER,
    VALUE_STRING,
    VALUE_BOOL,
    VALUE_STRUCT,
    VALUE_LIST
};

typedef struct conversion {
    const hydra_schema *schema;
    hydra_json_options options;
    size_t max_json_bytes;
    decode_limits limits;
    arena arena;
    decoder decoder;
} conversion;

/* Sets the status to HYDRA_INVALID_ARGUMENT, and returns false. */
bool hy_json_fail(conversion *conversion, const field_path *path, const char *format, ...)
    HYDRA_PRINTF(3, 4);

/* Goes one level of nesting down, if the limit allows, and back up. */
bool hy_json_descend(conversion *conversion, const field_path *path);
void hy_json_ascend(conversion *conversion);

/* The type that an Any's URL names, or NULL with the status set. */
const message_type *hy_json_resolve_any(conversion *conversion, slice url, const field_path *path);

static inline void *hy_member_at(const ProtobufCMessage *message, size_t index) {
    return hy_field_member(message, &message->descriptor->fields[index]);
}

static inline slice hy_bytes_value(const void *value) {
    const ProtobufCBinaryData *bytes = value;
    return (slice){bytes->data, bytes->len};
}

static inline const enum_proto *hy_field_enum(const ProtobufCFieldDescriptor *field) {
    return ((const symbol *)field->descriptor)->proto.enumeration;
}

static inline bool hy_field_is_null_value(const ProtobufCFieldDescriptor *field) {
    return field->type == PROTOBUF_C_TYPE_ENUM &&
           strcmp(((const symbol *)field->descriptor)->name, "google.protobuf.NullValue") == 0;
}

/* Each of these returns NULL with the status set. The text is for free(). */
ProtobufCMessage *hy_json_read(conversion *conversion, const message_type *type, slice json);
char *hy_json_write(conversion *conversion, const ProtobufCMessage *message);
ProtobufCMessage *hy_json_build_template(conversion *conversion, const message_type *type);

#endif
