/*
 * Encoding protobuf-c's structs. Writing goes from the end to the start, so a submessage's length
 * is known when its turn comes, and nothing is measured twice or moved. Each writing function takes
 * the start of what is written so far, and returns the new start.
 */
#include <endian.h>

#include "rpc/base/bytes.h"
#include "rpc/codec/codec.h"
#include "rpc/codec/field.h"

SPECIALISED uint64_t varint_of(ProtobufCType type, const void *value) {
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return hy_load_64(value);
    case PROTOBUF_C_TYPE_SINT64:
        return (hy_load_64(value) << 1) ^ -(hy_load_64(value) >> 63);
    case PROTOBUF_C_TYPE_SINT32:
        return (hy_load_32(value) << 1) ^ -(hy_load_32(value) >> 31);
    case PROTOBUF_C_TYPE_UINT32:
        return hy_load_32(value);
    case PROTOBUF_C_TYPE_BOOL:
        return hy_load_32(value) != 0;
    default:
        return (uint64_t)(int64_t)(int32_t)hy_load_32(value);
    }
}

/* The content of a string or bytes value. A NULL string is an empty one. */
SPECIALISED slice bytes_of(ProtobufCType type, const void *value) {
    if (type == PROTOBUF_C_TYPE_BYTES) {
        const ProtobufCBinaryData *bytes = value;
        return (slice){bytes->data, bytes->len};
    }
    const char *text = *(char *const *)value;
    return (slice){(const uint8_t *)text, text ? strlen(text) : 0};
}

SPECIALISED bool is_packed(ProtobufCType type, const ProtobufCFieldDescriptor *field) {
    return hy_type_wire_type(type) != WIRE_LENGTH && (field->flags & PROTOBUF_C_FIELD_FLAG_PACKED);
}

/* ---- Measuring ---- */

static size_t message_size(const ProtobufCMessage *message);

SPECIALISED size_t varint_size(uint64_t number) {
    unsigned highest_bit = 63 ^ (unsigned)__builtin_clzll(number | 1);
    return (highest_bit * 9 + 73) / 64; /* equals highest_bit / 7 + 1 */
}

static inline size_t tag_size(uint32_t number) {
    uint32_t tag = hy_wire_tag(number, WIRE_VARINT);
    return tag < VARINT_CONTINUES ? 1 : varint_size(tag);
}

SPECIALISED size_t value_size(ProtobufCType type, const void *value) {
    if (hy_type_wire_type(type) == WIRE_VARINT) {
        return varint_size(varint_of(type, value));
    }
    if (hy_type_wire_type(type) != WIRE_LENGTH) {
        return hy_type_size(type);
    }
    size_t size = type == PROTOBUF_C_TYPE_MESSAGE ? message_size(*(ProtobufCMessage *const *)value)
                                                  : bytes_of(type, value).size;
    return varint_size(size) + size;
}

SPECIALISED size_t repeated_size(ProtobufCType type, const ProtobufCMessage *message,
                                 const ProtobufCFieldDescriptor *field) {
    size_t count = *hy_field_count(message, field);
    const uint8_t *elements = hy_field_element(message, field, 0);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += value_size(type, elements + i * hy_type_size(type));
    }
    size_t tag_bytes = tag_size(field->id);
    return size + (is_packed(type, field) ? tag_bytes + varint_size(size) : count * tag_bytes);
}

SPECIALISED size_t typed_field_size(ProtobufCType type, const ProtobufCMessage *message,
                                    const ProtobufCFieldDescriptor *field) {
    if (!hy_typed_field_is_set(type, message, field)) {
        return 0;
    }
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        return repeated_size(type, message, field);
    }
    return tag_size(field->id) + value_size(type, hy_field_member(message, field));
}

SPECIALISED size_t field_size(const ProtobufCMessage *message,
                              const ProtobufCFieldDescriptor *field) {
    RETURN_FOR_TYPE(field->type, typed_field_size, message, field)
}

/* A NULL message, as in an array or a chosen oneof, is an empty one. */
static size_t message_size(const ProtobufCMessage *message) {
    if (!message) {
        return 0;
    }
    size_t size = 0;
    const ProtobufCFieldDescriptor *fields = message->descriptor->fields;
    for (unsigned i = 0, count = message->descriptor->n_fields; i < count; i++) {
        size += field_size(message, &fields[i]);
    }
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        size += tag_size(message->unknown_fields[i].tag) + message->unknown_fields[i].len;
    }
    return size;
}

size_t hy_encoded_size(const ProtobufCMessage *message) {
    if (message && message->descriptor == &hydra_raw_message_descriptor) {
        return ((const hydra_raw_message *)message)->size_bytes;
    }
    return message_size(message);
}

/* ---- Writing ---- */

static uint8_t *write_message(uint8_t *start, const ProtobufCMessage *message);

SPECIALISED uint8_t *write_bytes(uint8_t *start, const void *data, size_t size_bytes) {
    hy_put_bytes(start - size_bytes, data, size_bytes);
    return start - size_bytes;
}

SPECIALISED uint8_t *write_varint(uint8_t *start, uint64_t number) {
    if (number < VARINT_CONTINUES) {
        *--start = (uint8_t)number;
        return start;
    }
    start -= varint_size(number);
    uint8_t *next = start;
    for (; number >= VARINT_CONTINUES; number >>= VARINT_PAYLOAD_BITS) {
        *next++ = (uint8_t)number | VARINT_CONTINUES;
    }
    *next = (uint8_t)number;
    return start;
}

SPECIALISED uint8_t *write_value(uint8_t *end, ProtobufCType type, const void *value) {
    switch (hy_type_wire_type(type)) {
    case WIRE_VARINT:
        return write_varint(end, varint_of(type, value));
    case WIRE_FIXED32:
        return write_bytes(end, &(uint32_t){htole32(hy_load_32(value))}, sizeof(uint32_t));
    case WIRE_FIXED64:
        return write_bytes(end, &(uint64_t){htole64(hy_load_64(value))}, sizeof(uint64_t));
    default:
        break;
    }
    uint8_t *start;
    if (type == PROTOBUF_C_TYPE_MESSAGE) {
        start = write_message(end, *(ProtobufCMessage *const *)value);
    } else {
        slice bytes = bytes_of(type, value);
        start = write_bytes(end, bytes.data, bytes.size);
    }
    return write_varint(start, (uint64_t)(end - start));
}

SPECIALISED uint8_t *write_packed(ProtobufCType type, uint8_t *end, const uint8_t *elements,
                                  size_t count) {
    uint8_t *start = end;
    if (BYTE_ORDER == LITTLE_ENDIAN && hy_type_wire_type(type) != WIRE_VARINT) {
        start = write_bytes(start, elements, count * hy_type_size(type));
    } else {
        for (size_t i = count; i-- > 0;) {
            start = write_value(start, type, elements + i * hy_type_size(type));
        }
    }
    return write_varint(start, (uint64_t)(end - start));
}

SPECIALISED uint8_t *write_typed_field(ProtobufCType type, uint8_t *start,
                                       const ProtobufCMessage *message,
                                       const ProtobufCFieldDescriptor *field) {
    if (!hy_typed_field_is_set(type, message, field)) {
        return start;
    }
    uint32_t tag = hy_wire_tag(field->id, hy_type_wire_type(type));
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        return write_varint(write_value(start, type, hy_field_member(message, field)), tag);
    }
    size_t count = *hy_field_count(message, field);
    const uint8_t *elements = hy_field_element(message, field, 0);
    if (is_packed(type, field)) {
        return write_varint(write_packed(type, start, elements, count),
                            hy_wire_tag(field->id, WIRE_LENGTH));
    }
    for (size_t i = count; i-- > 0;) {
        start = write_varint(write_value(start, type, elements + i * hy_type_size(type)), tag);
    }
    return start;
}

SPECIALISED uint8_t *write_field(uint8_t *start, const ProtobufCMessage *message,
                                 const ProtobufCFieldDescriptor *field) {
    RETURN_FOR_TYPE(field->type, write_typed_field, start, message, field)
}

static uint8_t *write_message(uint8_t *start, const ProtobufCMessage *message) {
    if (!message) {
        return start;
    }
    for (unsigned i = message->n_unknown_fields; i-- > 0;) {
        const ProtobufCMessageUnknownField *unknown = &message->unknown_fields[i];
        start = write_bytes(start, unknown->data, unknown->len);
        start = write_varint(start, hy_wire_tag(unknown->tag, (wire_type)unknown->wire_type));
    }
    const ProtobufCFieldDescriptor *fields = message->descriptor->fields;
    for (unsigned i = message->descriptor->n_fields; i-- > 0;) {
        start = write_field(start, message, &fields[i]);
    }
    return start;
}

void hy_encode(const ProtobufCMessage *message, uint8_t *out, size_t size_bytes) {
    if (size_bytes == 0) {
        return;
    }
    if (message->descriptor == &hydra_raw_message_descriptor) {
        hy_put_bytes(out, ((const hydra_raw_message *)message)->data, size_bytes);
    } else {
        write_message(out + size_bytes, message);
    }
}
