/* Packing messages, and unpacking them whole or one level at a time. */
#include "codegen/packing.h"

/* The extension under which protobuf-c.proto adds its options to files and fields. */
#define PROTOBUF_C_OPTIONS_NUMBER 1019

#define NAME_NUMBER 1
#define VARINT_BITS 7
#define VARINT_CONTINUES 0x80

ProtobufCBinaryData pack(const ProtobufCMessage *message) {
    ProtobufCBinaryData packed = {.len = protobuf_c_message_get_packed_size(message)};
    packed.data = allocate(packed.len, 1);
    protobuf_c_message_pack(message, packed.data);
    return packed;
}

void *unpack(ProtobufCBinaryData bytes, const ProtobufCMessageDescriptor *kind) {
    return bytes.data ? protobuf_c_message_unpack(kind, &message_allocator, bytes.len, bytes.data)
                      : NULL;
}

const ProtobufCMessage *unpack_unknown(ProtobufCBinaryData bytes) {
    /* Its only field is number 999, which none of the messages read this way has. */
    return unpack(bytes, &google__protobuf__extension_range_options__descriptor);
}

const ProtobufCMessageUnknownField *find_unknown(const ProtobufCMessage *message, uint32_t number) {
    for (size_t i = 0; message && i < message->n_unknown_fields; i++) {
        if (message->unknown_fields[i].tag == number) {
            return &message->unknown_fields[i];
        }
    }
    return NULL;
}

ProtobufCBinaryData contents_of(const ProtobufCMessageUnknownField *field) {
    if (!field || field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        return (ProtobufCBinaryData){0};
    }
    size_t start = 1;
    while (field->data[start - 1] & VARINT_CONTINUES) {
        start++;
    }
    return (ProtobufCBinaryData){field->len - start, field->data + start};
}

/* protobuf-c leaves extensions among the unknown fields, one for each `option` statement. */
void *read_protobuf_c_options(const void *options, const ProtobufCMessageDescriptor *kind) {
    const ProtobufCMessage *message = options;
    text merged = {0};
    for (size_t i = 0; message && i < message->n_unknown_fields; i++) {
        ProtobufCBinaryData part = contents_of(&message->unknown_fields[i]);
        if (message->unknown_fields[i].tag == PROTOBUF_C_OPTIONS_NUMBER && part.data) {
            append_part(&merged, part.data, part.len);
        }
    }
    return unpack((ProtobufCBinaryData){merged.length, (uint8_t *)text_string(&merged)}, kind);
}

void set_protobuf_c_options(ProtobufCMessage *options, const ProtobufCMessage *extension) {
    ProtobufCBinaryData packed = pack(extension);
    text value = {0};
    size_t rest = packed.len;
    for (; rest >= VARINT_CONTINUES; rest >>= VARINT_BITS) {
        append_part(&value, &(uint8_t){(uint8_t)(rest | VARINT_CONTINUES)}, 1);
    }
    append_part(&value, &(uint8_t){(uint8_t)rest}, 1);
    append_part(&value, packed.data, packed.len);

    options->n_unknown_fields = 1;
    options->unknown_fields = allocate(1, sizeof *options->unknown_fields);
    *options->unknown_fields = (ProtobufCMessageUnknownField){
        .tag = PROTOBUF_C_OPTIONS_NUMBER,
        .wire_type = PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
        .len = value.length,
        .data = (uint8_t *)value.data,
    };
}

/* The names on the way down to the part that does not unpack, each after `separator`. */
static const char *path_to_fault(ProtobufCBinaryData bytes, const ProtobufCMessageDescriptor *kind,
                                 const char *separator) {
    const ProtobufCMessage *whole = unpack_unknown(bytes);
    for (size_t i = 0; whole && i < whole->n_unknown_fields; i++) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(kind, whole->unknown_fields[i].tag);
        ProtobufCBinaryData part = contents_of(&whole->unknown_fields[i]);
        if (!field || field->type != PROTOBUF_C_TYPE_MESSAGE ||
            field->label != PROTOBUF_C_LABEL_REPEATED || unpack(part, field->descriptor)) {
            continue;
        }
        ProtobufCBinaryData name = contents_of(find_unknown(unpack_unknown(part), NAME_NUMBER));
        if (name.data) {
            return format("%s%.*s%s", separator, (int)name.len, name.data,
                          path_to_fault(part, field->descriptor, *separator ? "." : ": "));
        }
    }
    return "";
}

const char *find_unreadable(ProtobufCBinaryData request) {
    const char *path =
        path_to_fault(request, &google__protobuf__compiler__code_generator_request__descriptor, "");
    return *path ? path : NULL;
}
