/* Writing JSON: layout, strings, and the fields of ordinary messages. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "rpc/base/base64.h"
#include "rpc/base/bytes.h"
#include "rpc/base/utf8.h"
#include "rpc/codec/json/formats.h"
#include "rpc/codec/json/writer.h"

#define INTEGER_TEXT_SIZE 24

/* ---- Layout ---- */

static void start_line(writer *writer) {
    if (writer->conversion->options.indent) {
        hy_text_add(&writer->text, "\n");
        hy_text_indent(&writer->text, writer->depth);
    }
}

static void start_item(writer *writer) {
    hy_text_add(&writer->text, writer->empty ? "" : ",");
    writer->empty = false;
    start_line(writer);
}

void hy_write_open(writer *writer, const char *bracket) {
    hy_text_add(&writer->text, bracket);
    writer->depth++;
    writer->empty = true;
}

void hy_write_close(writer *writer, const char *bracket) {
    writer->depth--;
    if (!writer->empty) {
        start_line(writer);
    }
    hy_text_add(&writer->text, bracket);
    writer->empty = false;
}

void hy_write_key(writer *writer, slice key) {
    start_item(writer);
    hy_write_string(writer, key);
    hy_text_add(&writer->text, writer->conversion->options.indent ? ": " : ":");
}

/* ---- Single values ---- */

static void write_escape(writer *writer, uint8_t code_point) {
    static const char plain[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";
    const char *found = memchr(plain, code_point, sizeof plain - 1);
    if (found) {
        hy_text_add_bytes(&writer->text, (char[]){'\\', letters[found - plain]}, 2);
    } else {
        hy_text_format(&writer->text, "\\u%04x", code_point);
    }
}

void hy_write_string(writer *writer, slice text) {
    hy_text_add(&writer->text, "\"");
    size_t written = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\' || hy_utf8_is_control(text.data + i)) {
            hy_text_add_bytes(&writer->text, text.data + written, i - written);
            i += text.data[i] >= 0x80; /* a C1 control's second byte is its code point */
            write_escape(writer, text.data[i]);
            written = i + 1;
        }
    }
    if (written < text.size) {
        hy_text_add_bytes(&writer->text, text.data + written, text.size - written);
    }
    hy_text_add(&writer->text, "\"");
}

/* An integer or a bool, which are also what a map's key can be. */
static slice format_integral(ProtobufCType type, const void *value, char text[INTEGER_TEXT_SIZE]) {
    switch (type) {
    case PROTOBUF_C_TYPE_BOOL:
        return hy_slice_of_text(hy_load_32(value) ? "true" : "false");
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        snprintf(text, INTEGER_TEXT_SIZE, "%" PRIu64, hy_load_number(type, value));
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        snprintf(text, INTEGER_TEXT_SIZE, "%" PRId64, (int64_t)hy_load_64(value));
        break;
    default:
        snprintf(text, INTEGER_TEXT_SIZE, "%" PRId32, (int32_t)hy_load_32(value));
    }
    return hy_slice_of_text(text);
}

static void write_integral(writer *writer, ProtobufCType type, const void *value) {
    char storage[INTEGER_TEXT_SIZE];
    slice text = format_integral(type, value, storage);
    if (hy_type_size(type) == sizeof(uint64_t)) {
        hy_write_string(writer, text);
    } else {
        hy_text_add_bytes(&writer->text, text.data, text.size);
    }
}

static void write_real(writer *writer, double value, bool single) {
    if (isnan(value)) {
        hy_text_add(&writer->text, "\"NaN\"");
    } else if (isinf(value)) {
        hy_text_add(&writer->text, value < 0 ? "\"-Infinity\"" : "\"Infinity\"");
    } else {
        hy_real_write(&writer->text, value, single);
    }
}

static void write_enum(writer *writer, const ProtobufCFieldDescriptor *field, int32_t number) {
    if (hy_field_is_null_value(field)) {
        hy_text_add(&writer->text, "null");
        return;
    }
    const enum_proto *enumeration = hy_field_enum(field);
    for (size_t i = 0; i < enumeration->n_value && !writer->conversion->options.enum_numbers; i++) {
        if (enumeration->value[i]->number == number) {
            hy_write_string(writer, hy_slice_of_text(enumeration->value[i]->name));
            return;
        }
    }
    write_integral(writer, PROTOBUF_C_TYPE_INT32, &number);
}

/* A multiple of three, so that only the last piece is padded. */
#define BASE64_PIECE_BYTES 768

static void write_bytes(writer *writer, const ProtobufCFieldDescriptor *field, slice bytes) {
    if (field->flags & HYDRA_FIELD_FLAG_UTF8) {
        hy_write_string(writer, bytes);
        return;
    }
    hy_text_add(&writer->text, "\"");
    while (bytes.size > 0) {
        char piece[BASE64_SIZE(BASE64_PIECE_BYTES)];
        size_t size_bytes = hy_min(bytes.size, BASE64_PIECE_BYTES);
        hy_base64_write((slice){hy_slice_take(&bytes, size_bytes), size_bytes}, piece);
        hy_text_add_bytes(&writer->text, piece, BASE64_SIZE(size_bytes));
    }
    hy_text_add(&writer->text, "\"");
}

static bool write_submessage(writer *writer, const ProtobufCMessage *message,
                             const field_path *path) {
    if (!message) {
        hy_text_add(&writer->text, "null"); /* where a template is cut short */
        return true;
    }
    if (!hy_json_descend(writer->conversion, path) || !hy_write_message(writer, message, path)) {
        return false;
    }
    hy_json_ascend(writer->conversion);
    return true;
}

static bool write_value(writer *writer, const ProtobufCFieldDescriptor *field, const void *value,
                        const field_path *path) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return write_submessage(writer, *(ProtobufCMessage *const *)value, path);
    case PROTOBUF_C_TYPE_BYTES:
        write_bytes(writer, field, hy_bytes_value(value));
        break;
    case PROTOBUF_C_TYPE_ENUM:
        write_enum(writer, field, *(const int32_t *)value);
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        write_real(writer, *(const float *)value, true);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        write_real(writer, *(const double *)value, false);
        break;
    default:
        write_integral(writer, field->type, value);
    }
    return true;
}

/* ---- Fields ---- */

static bool write_entry(writer *writer, const ProtobufCMessage *entry, const field_path *path) {
    const ProtobufCFieldDescriptor *fields = entry->descriptor->fields;
    const void *key_value = hy_member_at(entry, ENTRY_KEY);
    char storage[INTEGER_TEXT_SIZE];
    slice key = fields[ENTRY_KEY].type == PROTOBUF_C_TYPE_BYTES
                    ? hy_bytes_value(key_value)
                    : format_integral(fields[ENTRY_KEY].type, key_value, storage);
    hy_write_key(writer, key);
    return hy_write_field(writer, entry, &fields[ENTRY_VALUE],
                          &(field_path){.parent = path, .key = &key});
}

bool hy_write_field(writer *writer, const ProtobufCMessage *message,
                    const ProtobufCFieldDescriptor *field, const field_path *path) {
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        return write_value(writer, field, hy_field_member(message, field), path);
    }
    bool is_map = field->flags & HYDRA_FIELD_FLAG_MAP;
    bool good = true;
    hy_write_open(writer, is_map ? "{" : "[");
    for (size_t i = 0; good && i < *hy_field_count(message, field); i++) {
        const void *element = hy_field_element(message, field, i);
        if (is_map) {
            good = write_entry(writer, *(ProtobufCMessage *const *)element, path);
        } else {
            start_item(writer);
            good = write_value(writer, field, element,
                               &(field_path){.parent = path, .position = i + 1});
        }
    }
    hy_write_close(writer, is_map ? "}" : "]");
    return good;
}

static bool is_written(const writer *writer, const ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field) {
    bool is_extension = field->name[0] == '[';
    return hy_field_is_set(message, field) ||
           (writer->conversion->options.write_defaults && !is_extension &&
            field->label != PROTOBUF_C_LABEL_OPTIONAL);
}

bool hy_write_members(writer *writer, const ProtobufCMessage *message, const field_path *path) {
    const message_type *type = hy_message_type(message->descriptor);
    for (unsigned i = 0; i < type->descriptor.n_fields && writer->text.state == TEXT_GOOD; i++) {
        const ProtobufCFieldDescriptor *field = &type->descriptor.fields[i];
        if (!is_written(writer, message, field)) {
            continue;
        }
        const char *name =
            writer->conversion->options.proto_names ? field->name : type->json_names[i];
        hy_write_key(writer, hy_slice_of_text(name));
        if (!hy_write_field(writer, message, field, &(field_path){.parent = path, .name = name})) {
            return false;
        }
    }
    return true;
}

char *hy_json_write(conversion *conversion, const ProtobufCMessage *message) {
    writer writer = {
        .conversion = conversion,
        .text = {.max_bytes = conversion->max_json_bytes, .limit_name = "max_json_bytes"},
    };
    if (!hy_write_message(&writer, message, NULL)) {
        hy_buffer_free(&writer.text.bytes);
        return NULL;
    }
    return hy_text_finish(&writer.text, conversion->decoder.status);
}
