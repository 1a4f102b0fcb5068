/* Checked decoding: one pass over the wire form, driven by protobuf-c's descriptors. */
#include <endian.h>
#include <limits.h>

#include "rpc/base/bytes.h"
#include "rpc/base/utf8.h"
#include "rpc/codec/decoder.h"

static bool decode_fields(decoder *decoder, ProtobufCMessage *message, slice bytes,
                          const field_path *path);

static bool malformed(decoder *decoder, const field_path *path) {
    return hy_decoder_fail(decoder, path, HYDRA_INVALID_ARGUMENT,
                           "the value is malformed or cut short");
}

/* ---- Values ---- */

SPECIALISED void store_varint(ProtobufCType type, uint64_t number, void *value) {
    uint32_t low = (uint32_t)number;
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        *(uint64_t *)value = number;
        break;
    case PROTOBUF_C_TYPE_SINT64:
        *(uint64_t *)value = (number >> 1) ^ -(number & 1);
        break;
    case PROTOBUF_C_TYPE_SINT32:
        *(uint32_t *)value = (low >> 1) ^ -(low & 1);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)value = number != 0;
        break;
    default:
        *(uint32_t *)value = low;
    }
}

SPECIALISED bool read_number(wire_reader *reader, ProtobufCType type, void *value) {
    uint64_t number;
    slice bytes;
    if (hy_type_wire_type(type) == WIRE_VARINT) {
        if (!hy_wire_read_varint(reader, &number)) {
            return false;
        }
        store_varint(type, number, value);
    } else if (!hy_wire_read_bytes(reader, hy_type_size(type), &bytes)) {
        return false;
    } else if (bytes.size == sizeof(uint32_t)) {
        uint32_t bits = le32toh(hy_load_32(bytes.data));
        memcpy(value, &bits, sizeof bits);
    } else {
        uint64_t bits = le64toh(hy_load_64(bytes.data));
        memcpy(value, &bits, sizeof bits);
    }
    return true;
}

static bool not_utf8(decoder *decoder, const field_path *path) {
    return hy_decoder_fail(decoder, path, HYDRA_INVALID_ARGUMENT,
                           "the string is not valid UTF-8; binary data needs a bytes field");
}

static bool decode_string(decoder *decoder, const ProtobufCFieldDescriptor *field, slice text,
                          char **value, const field_path *path) {
    if (hy_utf8_span(text) < text.size) {
        if (memchr(text.data, '\0', text.size)) {
            return hy_decoder_fail(decoder, path, HYDRA_INVALID_ARGUMENT,
                                   "the string holds a NUL; binary data needs a bytes field");
        }
        if (field->flags & HYDRA_FIELD_FLAG_UTF8) {
            return not_utf8(decoder, path);
        }
    }
    char *copy = hy_decoder_allocate(decoder, text.size + 1, path);
    if (!copy) {
        return false;
    }
    *hy_put_bytes((uint8_t *)copy, text.data, text.size) = '\0';
    *value = copy;
    return true;
}

static bool copy_bytes(decoder *decoder, slice bytes, uint8_t **copy, const field_path *path) {
    *copy = NULL;
    if (bytes.size == 0) {
        return true;
    }
    *copy = hy_decoder_allocate(decoder, bytes.size, path);
    if (*copy) {
        hy_put_bytes(*copy, bytes.data, bytes.size);
    }
    return *copy != NULL;
}

static bool decode_bytes(decoder *decoder, const ProtobufCFieldDescriptor *field, slice bytes,
                         ProtobufCBinaryData *value, const field_path *path) {
    /* Run-time types hold their strings as bytes, which lets them hold a NUL. */
    if ((field->flags & HYDRA_FIELD_FLAG_UTF8) && !hy_utf8_is_valid(bytes)) {
        return not_utf8(decoder, path);
    }
    value->len = bytes.size;
    return copy_bytes(decoder, bytes, &value->data, path);
}

/* Merges into `*value` if that is not NULL. */
static bool decode_submessage(decoder *decoder, const ProtobufCFieldDescriptor *field, slice bytes,
                              ProtobufCMessage **value, const field_path *path) {
    if (decoder->depth_left == 0) {
        return hy_decoder_too_deep(decoder, path);
    }
    if (!*value) {
        *value = hy_decoder_create_message(decoder, field->descriptor, path);
    }
    decoder->depth_left--;
    bool decoded = *value && decode_fields(decoder, *value, bytes, path);
    decoder->depth_left++;
    return decoded;
}

SPECIALISED bool decode_typed_value(ProtobufCType type, decoder *decoder, wire_reader *reader,
                                    const ProtobufCFieldDescriptor *field, void *value,
                                    const field_path *path) {
    if (hy_type_wire_type(type) != WIRE_LENGTH) {
        return read_number(reader, type, value) || malformed(decoder, path);
    }
    slice bytes;
    if (!hy_wire_read_delimited(reader, &bytes)) {
        return malformed(decoder, path);
    }
    if (type == PROTOBUF_C_TYPE_STRING) {
        return decode_string(decoder, field, bytes, value, path);
    }
    if (type == PROTOBUF_C_TYPE_BYTES) {
        return decode_bytes(decoder, field, bytes, value, path);
    }
    return decode_submessage(decoder, field, bytes, value, path);
}

SPECIALISED bool decode_value(decoder *decoder, wire_reader *reader,
                              const ProtobufCFieldDescriptor *field, void *value,
                              const field_path *path) {
    RETURN_FOR_TYPE(field->type, decode_typed_value, decoder, reader, field, value, path)
}

/* ---- Fields ---- */

static bool reserve_elements(decoder *decoder, ProtobufCMessage *message,
                             const ProtobufCFieldDescriptor *field, size_t extra,
                             const field_path *path) {
    void **items = hy_field_member(message, field);
    size_t count = *hy_field_count(message, field);
    size_t item_bytes = hy_type_size(field->type);
    if (hy_array_capacity(*items) - count >= extra) {
        return true;
    }
    /* What the elements will point to counts now, so a hopeless run is refused before it starts. */
    size_t least_bytes = item_bytes;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        least_bytes += ((const ProtobufCMessageDescriptor *)field->descriptor)->sizeof_message;
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        least_bytes += ARENA_ALIGNMENT;
    }
    if (__builtin_mul_overflow(extra, least_bytes, &least_bytes) ||
        least_bytes > decoder->bytes_left) {
        return hy_decoder_too_large(decoder, path);
    }
    if (field->flags & HYDRA_FIELD_FLAG_MAP) {
        decoder->needs_completion = true;
    }
    *items = hy_decoder_grow_array(decoder, *items, count, extra, item_bytes, path);
    return *items != NULL;
}

/* Adds an element to a repeated field. Returns where its value goes, or NULL. */
static inline void *claim_element(decoder *decoder, wire_reader reader, uint32_t tag,
                                  ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                                  field_path *path) {
    size_t *count = hy_field_count(message, field);
    if (*count == hy_array_capacity(*(void **)hy_field_member(message, field)) &&
        !reserve_elements(decoder, message, field, hy_wire_count_run(reader, tag), path)) {
        return NULL;
    }
    void *element = hy_field_element(message, field, *count);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        *(ProtobufCMessage **)element = NULL;
    }
    path->position = ++*count;
    return element;
}

static size_t count_packed(slice bytes, ProtobufCType type) {
    if (hy_type_wire_type(type) != WIRE_VARINT) {
        return bytes.size / hy_type_size(type);
    }
    size_t count = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        count += bytes.data[i] < VARINT_CONTINUES;
    }
    return count;
}

SPECIALISED bool read_typed_numbers(ProtobufCType type, slice bytes, uint8_t *element) {
    for (wire_reader packed = hy_wire_reader(bytes); packed.next != packed.end;) {
        if (hy_type_wire_type(type) == WIRE_LENGTH || !read_number(&packed, type, element)) {
            return false;
        }
        element += hy_type_size(type);
    }
    return true;
}

static bool read_numbers(ProtobufCType type, slice bytes, uint8_t *elements) {
    RETURN_FOR_TYPE(type, read_typed_numbers, bytes, elements)
}

static bool decode_packed(decoder *decoder, slice bytes, ProtobufCMessage *message,
                          const ProtobufCFieldDescriptor *field, const field_path *path) {
    ProtobufCType type = field->type;
    size_t extra = count_packed(bytes, type);
    if (extra == 0) {
        return bytes.size == 0 || malformed(decoder, path);
    }
    if (!reserve_elements(decoder, message, field, extra, path)) {
        return false;
    }
    size_t *count = hy_field_count(message, field);
    uint8_t *element = hy_field_element(message, field, *count);
    *count += extra;
    if (BYTE_ORDER == LITTLE_ENDIAN && hy_type_wire_type(type) != WIRE_VARINT) {
        hy_put_bytes(element, bytes.data, extra * hy_type_size(type));
        return extra * hy_type_size(type) == bytes.size || malformed(decoder, path);
    }
    return read_numbers(type, bytes, element) || malformed(decoder, path);
}

/* Keeps all that follows the tag, as protobuf-c does. For a group that includes its end. */
static bool keep_unknown(decoder *decoder, wire_reader *reader, uint32_t tag,
                         ProtobufCMessage *message, const field_path *path) {
    wire_reader start = *reader;
    wire_skip_result result = hy_wire_skip(reader, tag, decoder->depth_left);
    if (result == WIRE_TOO_DEEP) {
        return hy_decoder_too_deep(decoder, path);
    }
    if (result == WIRE_MALFORMED) {
        return hy_decoder_fail(decoder, path, HYDRA_INVALID_ARGUMENT,
                               "field number %u of %s is malformed or cut short",
                               hy_wire_tag_number(tag), message->descriptor->name);
    }
    if (message->n_unknown_fields == hy_array_capacity(message->unknown_fields)) {
        message->unknown_fields = hy_decoder_grow_array(
            decoder, message->unknown_fields, message->n_unknown_fields,
            hy_wire_count_run(start, tag), sizeof *message->unknown_fields, path);
        if (!message->unknown_fields) {
            return false;
        }
    }
    ProtobufCMessageUnknownField *unknown = &message->unknown_fields[message->n_unknown_fields++];
    unknown->tag = hy_wire_tag_number(tag);
    unknown->wire_type = (ProtobufCWireType)hy_wire_tag_type(tag);
    unknown->len = (size_t)(reader->next - start.next);
    return copy_bytes(decoder, (slice){start.next, unknown->len}, &unknown->data, path);
}

static inline const ProtobufCFieldDescriptor *find_field(const ProtobufCMessageDescriptor *type,
                                                         uint32_t number) {
    /* Fields are sorted by number, and most types number them 1, 2, 3. */
    if (number <= type->n_fields && type->fields[number - 1].id == number) {
        return &type->fields[number - 1];
    }
    unsigned low = 0;
    unsigned high = type->n_fields;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (type->fields[middle].id < number) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < type->n_fields && type->fields[low].id == number ? &type->fields[low] : NULL;
}

/* A field whose wire type is not the declared one is either packed, or counts as unknown. */
__attribute__((noinline)) static bool decode_irregular(decoder *decoder, wire_reader *reader,
                                                       uint32_t tag, ProtobufCMessage *message,
                                                       const ProtobufCFieldDescriptor *field,
                                                       const field_path *path) {
    if (!field || field->label != PROTOBUF_C_LABEL_REPEATED ||
        hy_wire_tag_type(tag) != WIRE_LENGTH) {
        return keep_unknown(decoder, reader, tag, message, path);
    }
    field_path step = {.parent = path, .name = field->name};
    slice bytes;
    return hy_wire_read_delimited(reader, &bytes)
               ? decode_packed(decoder, bytes, message, field, &step)
               : malformed(decoder, &step);
}

static bool decode_fields(decoder *decoder, ProtobufCMessage *message, slice bytes,
                          const field_path *path) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    field_path step = {.parent = path};
    for (wire_reader reader = hy_wire_reader(bytes); reader.next != reader.end;) {
        uint32_t tag;
        if (!hy_wire_read_tag(&reader, &tag)) {
            return hy_decoder_fail(decoder, path, HYDRA_INVALID_ARGUMENT,
                                   "a field's tag is malformed; is this really a %s?", type->name);
        }
        const ProtobufCFieldDescriptor *field = find_field(type, hy_wire_tag_number(tag));
        if (!field || hy_wire_tag_type(tag) != hy_type_wire_type(field->type)) {
            wire_reader rest = reader; /* a copy, so that `reader` can stay in registers */
            if (!decode_irregular(decoder, &rest, tag, message, field, path)) {
                return false;
            }
            reader.next = rest.next;
            continue;
        }
        step.name = field->name;
        step.position = 0;
        void *value = field->label == PROTOBUF_C_LABEL_REPEATED
                          ? claim_element(decoder, reader, tag, message, field, &step)
                          : hy_decoder_claim_member(message, field);
        if (!value || !decode_value(decoder, &reader, field, value, &step)) {
            return false;
        }
    }
    return true;
}

ProtobufCMessage *hy_decoder_read(decoder *decoder, const ProtobufCMessageDescriptor *type,
                                  slice bytes, const field_path *path) {
    if (bytes.size > INT_MAX) {
        hy_decoder_fail(decoder, path, HYDRA_RESOURCE_EXHAUSTED,
                        "the message has %zu bytes, and protobuf allows less than 2 GiB",
                        bytes.size);
        return NULL;
    }
    ProtobufCMessage *message = hy_decoder_create_message(decoder, type, path);
    if (!message) {
        return NULL;
    }
    if (type == &hydra_raw_message_descriptor) {
        hydra_raw_message *raw = (hydra_raw_message *)message;
        raw->size_bytes = bytes.size;
        return copy_bytes(decoder, bytes, (uint8_t **)&raw->data, path) ? message : NULL;
    }
    bool decoded = decode_fields(decoder, message, bytes, path) &&
                   (!decoder->needs_completion || hy_decoder_complete(decoder, message, path));
    return decoded ? message : NULL;
}

ProtobufCMessage *hy_decode(const ProtobufCMessageDescriptor *type, const uint8_t *data,
                            size_t size_bytes, const decode_limits *limits, arena *arena,
                            hydra_status *status) {
    decoder decoder = hy_decoder_start(limits, arena, status);
    return hy_decoder_read(&decoder, type, (slice){data, size_bytes}, NULL);
}
