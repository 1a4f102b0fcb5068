/* A request as one line for the audit log. */
#include "manager/people/details.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"

/* So that one long value does not crowd out the fields after it. */
#define VALUE_MAX_BYTES 400

/* More than can be shown, so that a long line is marked as cut. */
typedef struct line {
    char text[2 * DETAILS_SIZE];
    size_t length;
} line;

static bool is_full(const line *line) {
    return line->length >= DETAILS_SIZE;
}

static HYDRA_PRINTF(2, 3) void add(line *line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!is_full(line)) {
        vsnprintf(line->text + line->length, sizeof line->text - line->length, format, arguments);
        line->length += strlen(line->text + line->length);
    }
    va_end(arguments);
}

static bool is_hidden(const char *field) {
    static const char *const words[] = {"password", "secret", "token", "environment"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strstr(field, words[i])) {
            return true;
        }
    }
    return !strcmp(field, "input") || !strcmp(field, "data");
}

/* Text that could pass for another field is quoted. */
static void add_text(line *line, const char *text, size_t length) {
    size_t shown = length < VALUE_MAX_BYTES ? length : VALUE_MAX_BYTES;
    bool is_quoted = length == 0;
    for (size_t i = 0; i < shown; i++) {
        is_quoted = is_quoted || strchr(" \"\\={}[]()", text[i]);
    }
    add(line, "%s", is_quoted ? "\"" : "");
    for (size_t i = 0; i < shown; i++) {
        if (text[i] == '\0') {
            add(line, "\\x00");
        } else {
            add(line, "%s%c", strchr("\"\\", text[i]) ? "\\" : "", text[i]);
        }
    }
    add(line, "%s%s", shown < length ? "..." : "", is_quoted ? "\"" : "");
}

static size_t size_of(ProtobufCType type) {
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(int64_t);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    default:
        return sizeof(int32_t);
    }
}

static void add_number(line *line, const ProtobufCFieldDescriptor *field, const void *value) {
    const ProtobufCEnumValue *named =
        field->type == PROTOBUF_C_TYPE_ENUM
            ? protobuf_c_enum_descriptor_get_value(field->descriptor, *(const int *)value)
            : NULL;
    if (named) {
        add(line, "%s", named->name);
    } else if (field->type == PROTOBUF_C_TYPE_BOOL) {
        add(line, "%s", *(const protobuf_c_boolean *)value ? "true" : "false");
    } else if (field->type == PROTOBUF_C_TYPE_DOUBLE) {
        add(line, "%g", *(const double *)value);
    } else if (field->type == PROTOBUF_C_TYPE_FLOAT) {
        add(line, "%g", (double)*(const float *)value);
    } else if (size_of(field->type) == sizeof(int64_t)) {
        add(line, "%" PRId64, *(const int64_t *)value);
    } else {
        add(line, "%" PRId32, *(const int32_t *)value);
    }
}

static void add_message(line *line, const ProtobufCMessage *message);

static void add_value(line *line, const ProtobufCFieldDescriptor *field, const void *value) {
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        const char *text = *(char *const *)value;
        add_text(line, text, strlen(text));
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        const ProtobufCBinaryData *bytes = value;
        add_text(line, (const char *)bytes->data, bytes->len);
    } else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        add(line, "{");
        add_message(line, *(ProtobufCMessage *const *)value);
        add(line, "}");
    } else {
        add_number(line, field, value);
    }
}

static bool is_set(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    const void *value = (const char *)message + field->offset;
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        return *(const size_t *)quantifier > 0;
    }
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
        return *(const uint32_t *)quantifier == field->id;
    }
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        return **(char *const *)value != '\0';
    }
    if (field->type == PROTOBUF_C_TYPE_BYTES) {
        return ((const ProtobufCBinaryData *)value)->len > 0;
    }
    return memcmp(value, &(int64_t){0}, size_of(field->type)) != 0;
}

static void add_field(line *line, const ProtobufCMessage *message,
                      const ProtobufCFieldDescriptor *field) {
    const void *value = (const char *)message + field->offset;
    if (is_hidden(field->name)) {
        add(line, "(hidden)");
    } else if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        add_value(line, field, value);
    } else {
        const void *count = (const char *)message + field->quantifier_offset;
        for (size_t i = 0; i < *(const size_t *)count && !is_full(line); i++) {
            add(line, "%s", i == 0 ? "[" : " ");
            add_value(line, field, *(char *const *)value + i * size_of(field->type));
        }
        add(line, "]");
    }
}

static void add_message(line *line, const ProtobufCMessage *message) {
    const char *separator = "";
    for (unsigned i = 0; i < message->descriptor->n_fields && !is_full(line); i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (is_set(message, field) && strcmp(field->name, "request_id")) {
            add(line, "%s%s=", separator, field->name);
            add_field(line, message, field);
            separator = " ";
        }
    }
}

void describe_request(const ProtobufCMessage *request, char details[DETAILS_SIZE]) {
    line line = {0};
    add_message(&line, request);
    escape_bytes(line.text, line.length, details, DETAILS_SIZE);
}
