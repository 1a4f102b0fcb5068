/* Where a field lies in one of protobuf-c's structs, and how it travels. */
#ifndef HYDRA_CODEC_FIELD_H
#define HYDRA_CODEC_FIELD_H

#include <hydra/message.h>
#include <string.h>

#include "rpc/codec/wire.h"

/* For a function whose type argument is a constant wherever speed matters. */
#define SPECIALISED static inline __attribute__((always_inline))

/*
 * Returns function(T, ...), where T is a constant type that is stored and sent as `type` is. So the
 * compiler makes a copy of a SPECIALISED function for each, with no further test of the type.
 */
#define RETURN_FOR_TYPE(type, function, ...)                                                       \
    switch (type) {                                                                                \
    case PROTOBUF_C_TYPE_INT32:                                                                    \
    case PROTOBUF_C_TYPE_ENUM:                                                                     \
        return function(PROTOBUF_C_TYPE_INT32, __VA_ARGS__);                                       \
    case PROTOBUF_C_TYPE_SINT32:                                                                   \
        return function(PROTOBUF_C_TYPE_SINT32, __VA_ARGS__);                                      \
    case PROTOBUF_C_TYPE_UINT32:                                                                   \
        return function(PROTOBUF_C_TYPE_UINT32, __VA_ARGS__);                                      \
    case PROTOBUF_C_TYPE_BOOL:                                                                     \
        return function(PROTOBUF_C_TYPE_BOOL, __VA_ARGS__);                                        \
    case PROTOBUF_C_TYPE_INT64:                                                                    \
    case PROTOBUF_C_TYPE_UINT64:                                                                   \
        return function(PROTOBUF_C_TYPE_UINT64, __VA_ARGS__);                                      \
    case PROTOBUF_C_TYPE_SINT64:                                                                   \
        return function(PROTOBUF_C_TYPE_SINT64, __VA_ARGS__);                                      \
    case PROTOBUF_C_TYPE_FIXED32:                                                                  \
    case PROTOBUF_C_TYPE_SFIXED32:                                                                 \
    case PROTOBUF_C_TYPE_FLOAT:                                                                    \
        return function(PROTOBUF_C_TYPE_FIXED32, __VA_ARGS__);                                     \
    case PROTOBUF_C_TYPE_FIXED64:                                                                  \
    case PROTOBUF_C_TYPE_SFIXED64:                                                                 \
    case PROTOBUF_C_TYPE_DOUBLE:                                                                   \
        return function(PROTOBUF_C_TYPE_FIXED64, __VA_ARGS__);                                     \
    case PROTOBUF_C_TYPE_STRING:                                                                   \
        return function(PROTOBUF_C_TYPE_STRING, __VA_ARGS__);                                      \
    case PROTOBUF_C_TYPE_BYTES:                                                                    \
        return function(PROTOBUF_C_TYPE_BYTES, __VA_ARGS__);                                       \
    default:                                                                                       \
        return function(PROTOBUF_C_TYPE_MESSAGE, __VA_ARGS__);                                     \
    }

static inline void *hy_field_member(const ProtobufCMessage *message,
                                    const ProtobufCFieldDescriptor *field) {
    return (uint8_t *)message + field->offset;
}

static inline size_t *hy_field_count(const ProtobufCMessage *message,
                                     const ProtobufCFieldDescriptor *field) {
    return (size_t *)((uint8_t *)message + field->quantifier_offset);
}

/* An optional field's `has_` member, or a oneof's `_case` member. */
static inline uint32_t *hy_field_presence(const ProtobufCMessage *message,
                                          const ProtobufCFieldDescriptor *field) {
    return (uint32_t *)((uint8_t *)message + field->quantifier_offset);
}

static inline bool hy_field_in_oneof(const ProtobufCFieldDescriptor *field) {
    return field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
}

/* The size of one value in a struct or an array. */
static inline size_t hy_type_size(ProtobufCType type) {
    static const uint8_t sizes[] = {
        [PROTOBUF_C_TYPE_INT32] = sizeof(int32_t),
        [PROTOBUF_C_TYPE_SINT32] = sizeof(int32_t),
        [PROTOBUF_C_TYPE_SFIXED32] = sizeof(int32_t),
        [PROTOBUF_C_TYPE_INT64] = sizeof(int64_t),
        [PROTOBUF_C_TYPE_SINT64] = sizeof(int64_t),
        [PROTOBUF_C_TYPE_SFIXED64] = sizeof(int64_t),
        [PROTOBUF_C_TYPE_UINT32] = sizeof(uint32_t),
        [PROTOBUF_C_TYPE_FIXED32] = sizeof(uint32_t),
        [PROTOBUF_C_TYPE_UINT64] = sizeof(uint64_t),
        [PROTOBUF_C_TYPE_FIXED64] = sizeof(uint64_t),
        [PROTOBUF_C_TYPE_FLOAT] = sizeof(float),
        [PROTOBUF_C_TYPE_DOUBLE] = sizeof(double),
        [PROTOBUF_C_TYPE_BOOL] = sizeof(protobuf_c_boolean),
        [PROTOBUF_C_TYPE_ENUM] = sizeof(int32_t),
        [PROTOBUF_C_TYPE_STRING] = sizeof(char *),
        [PROTOBUF_C_TYPE_BYTES] = sizeof(ProtobufCBinaryData),
        [PROTOBUF_C_TYPE_MESSAGE] = sizeof(ProtobufCMessage *),
    };
    return sizes[type];
}

static inline wire_type hy_type_wire_type(ProtobufCType type) {
    static const uint8_t wire_types[] = {
        [PROTOBUF_C_TYPE_SFIXED32] = WIRE_FIXED32, [PROTOBUF_C_TYPE_FIXED32] = WIRE_FIXED32,
        [PROTOBUF_C_TYPE_FLOAT] = WIRE_FIXED32,    [PROTOBUF_C_TYPE_SFIXED64] = WIRE_FIXED64,
        [PROTOBUF_C_TYPE_FIXED64] = WIRE_FIXED64,  [PROTOBUF_C_TYPE_DOUBLE] = WIRE_FIXED64,
        [PROTOBUF_C_TYPE_STRING] = WIRE_LENGTH,    [PROTOBUF_C_TYPE_BYTES] = WIRE_LENGTH,
        [PROTOBUF_C_TYPE_MESSAGE] = WIRE_LENGTH,
    }; /* the rest are WIRE_VARINT, which is zero */
    return (wire_type)wire_types[type];
}

static inline void *hy_field_element(const ProtobufCMessage *message,
                                     const ProtobufCFieldDescriptor *field, size_t index) {
    return *(uint8_t **)hy_field_member(message, field) + index * hy_type_size(field->type);
}

static inline uint32_t hy_load_32(const void *value) {
    uint32_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits;
}

static inline uint64_t hy_load_64(const void *value) {
    uint64_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits;
}

/* The bits of any number, so that -0.0 differs from zero. */
static inline uint64_t hy_load_number(ProtobufCType type, const void *value) {
    return hy_type_size(type) == sizeof(uint32_t) ? hy_load_32(value) : hy_load_64(value);
}

SPECIALISED bool hy_value_is_zero(ProtobufCType type, const void *value) {
    switch (type) {
    case PROTOBUF_C_TYPE_STRING:
        return !*(char *const *)value || !**(char *const *)value;
    case PROTOBUF_C_TYPE_BYTES:
        return ((const ProtobufCBinaryData *)value)->len == 0;
    case PROTOBUF_C_TYPE_MESSAGE:
        return !*(ProtobufCMessage *const *)value;
    default:
        return hy_load_number(type, value) == 0;
    }
}

/* Whether the field, which is of that type, has something to send. */
SPECIALISED bool hy_typed_field_is_set(ProtobufCType type, const ProtobufCMessage *message,
                                       const ProtobufCFieldDescriptor *field) {
    const void *member = hy_field_member(message, field);
    if (hy_field_in_oneof(field)) {
        return *hy_field_presence(message, field) == field->id;
    }
    if (field->label == PROTOBUF_C_LABEL_NONE) {
        return !hy_value_is_zero(type, member);
    }
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        return *hy_field_count(message, field) > 0;
    }
    if (field->label == PROTOBUF_C_LABEL_REQUIRED) {
        return true;
    }
    if (field->quantifier_offset) {
        return *hy_field_presence(message, field) != 0;
    }
    const void *pointer = *(void *const *)member;
    return pointer && pointer != field->default_value;
}

static inline bool hy_field_is_set(const ProtobufCMessage *message,
                                   const ProtobufCFieldDescriptor *field) {
    return hy_typed_field_is_set(field->type, message, field);
}

#endif
