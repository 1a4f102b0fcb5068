/* Reading a message in the form that its type has: an object, or a well-known type's own. */
#include "rpc/codec/json/formats.h"
#include "rpc/codec/json/reader.h"

#define TIMESTAMP_FORM "a time such as \"2024-05-06T07:08:09.5Z\", in the years 1 to 9999"
#define DURATION_FORM "a duration such as \"1.5s\", of at most 10,000 years"
#define FIELD_MASK_FORM "field names in lowerCamelCase, such as \"user.displayName,photo\""

static void *claim_at(ProtobufCMessage *message, size_t index) {
    return hy_decoder_claim_member(message, &message->descriptor->fields[index]);
}

static bool scan_text(scanner *scanner, slice *text, const char *form, const field_path *path) {
    *text = (slice){0};
    return hy_scan_peek(scanner) == JSON_STRING ? hy_scan_string(scanner, text, path)
                                                : hy_scan_expected(scanner, form, path);
}

static bool read_time(scanner *scanner, ProtobufCMessage *message,
                      bool (*parse)(slice, time_value *), const char *form,
                      const field_path *path) {
    slice text;
    time_value time;
    if (!scan_text(scanner, &text, form, path)) {
        return false;
    }
    if (!parse(text, &time)) {
        return hy_json_fail(scanner->conversion, path, "expected %s", form);
    }
    *(int64_t *)claim_at(message, TIME_SECONDS) = time.seconds;
    *(int32_t *)claim_at(message, TIME_NANOSECONDS) = time.nanoseconds;
    return true;
}

static bool read_field_mask(scanner *scanner, ProtobufCMessage *mask, const field_path *path) {
    conversion *conversion = scanner->conversion;
    slice text;
    if (!scan_text(scanner, &text, FIELD_MASK_FORM, path)) {
        return false;
    }
    /* The paths lie one after another, and each capital grows into two characters. */
    uint8_t *out = hy_decoder_allocate(&conversion->decoder, 2 * text.size, path);
    ProtobufCBinaryData *name = NULL;
    for (size_t i = 0; out && i < text.size; i++) {
        uint8_t character = text.data[i];
        if (character == '_') {
            return hy_json_fail(conversion, path, "expected " FIELD_MASK_FORM);
        }
        if (character == ',') {
            name = NULL;
            continue;
        }
        if (!name) {
            name = hy_read_append(conversion, mask, mask->descriptor->fields, path);
            if (!name) {
                return false;
            }
            name->data = out;
        }
        if (character >= 'A' && character <= 'Z') {
            *out++ = '_';
            character += 'a' - 'A';
        }
        *out++ = character;
        name->len = (size_t)(out - name->data);
    }
    return out != NULL;
}

static bool read_dynamic_value(scanner *scanner, ProtobufCMessage *value, const field_path *path) {
    static const size_t fields[] = {
        [JSON_NULL] = VALUE_NULL,     [JSON_BOOL] = VALUE_BOOL,  [JSON_NUMBER] = VALUE_NUMBER,
        [JSON_STRING] = VALUE_STRING, [JSON_ARRAY] = VALUE_LIST, [JSON_OBJECT] = VALUE_STRUCT,
    };
    json_kind kind = hy_scan_peek(scanner);
    return kind == JSON_INVALID
               ? hy_scan_expected(scanner, "a value", path)
               : hy_read_field(scanner, value, &value->descriptor->fields[fields[kind]], path);
}

/* ---- Any ---- */

/* Looks ahead for "@type", which may come anywhere among the keys. The scanner is a copy. */
static bool find_type_url(scanner ahead, slice *url, const field_path *path) {
    json_sequence object = {0};
    while (hy_scan_member(&ahead, &object, path)) {
        if (hy_slice_compare(object.key, ANY_TYPE_KEY) == 0) {
            field_path step = {.parent = path, .name = ANY_TYPE_KEY};
            return scan_text(&ahead, url, "a type URL", &step);
        }
        if (!hy_scan_skip(&ahead, path)) {
            return false;
        }
    }
    return object.complete &&
           hy_json_fail(ahead.conversion, path, "an Any needs the key \"" ANY_TYPE_KEY "\"");
}

/* Go gives an Empty a "value" as if it had a form of its own. Other languages give it none. */
static bool is_empty_type(const message_type *type) {
    return type->descriptor.n_fields == 0 &&
           strcmp(type->descriptor.name, "google.protobuf.Empty") == 0;
}

/* A well-known type's own form is the "value" beside "@type". */
static ProtobufCMessage *read_well_known_content(scanner *scanner, const message_type *type,
                                                 const field_path *path) {
    field_path step = {.parent = path, .name = ANY_VALUE_KEY};
    ProtobufCMessage *content = NULL;
    json_sequence object = {0};
    bool good = true;
    bool typed = false;
    while (good && hy_scan_member(scanner, &object, path)) {
        bool is_type = !typed && hy_slice_compare(object.key, ANY_TYPE_KEY) == 0;
        typed = typed || is_type;
        if (!content && hy_slice_compare(object.key, ANY_VALUE_KEY) == 0) {
            content = hy_read_message(scanner, type, &step);
            good = content != NULL;
        } else if (is_type || scanner->conversion->options.ignore_unknown) {
            good = hy_scan_skip(scanner, path);
        } else {
            good = hy_json_fail(scanner->conversion, path,
                                "an Any that holds a %s has one \"@type\" and one \"value\"",
                                type->descriptor.name);
        }
    }
    if (object.complete && !content && is_empty_type(type)) {
        return hy_decoder_create_message(&scanner->conversion->decoder, &type->descriptor, path);
    }
    if (object.complete && !content) {
        hy_json_fail(scanner->conversion, &step, "an Any that holds a %s needs this key",
                     type->descriptor.name);
    }
    return object.complete ? content : NULL;
}

static ProtobufCMessage *read_content(scanner *scanner, const message_type *type,
                                      const field_path *path) {
    if (type->well_known != WELL_KNOWN_NONE || is_empty_type(type)) {
        return read_well_known_content(scanner, type, path);
    }
    ProtobufCMessage *content =
        hy_decoder_create_message(&scanner->conversion->decoder, &type->descriptor, path);
    return content && hy_read_object(scanner, content, true, path) ? content : NULL;
}

static bool take_empty_object(scanner *scanner) {
    struct scanner ahead = *scanner;
    json_sequence object = {0};
    if (!hy_scan_member(&ahead, &object, NULL) && object.complete) {
        *scanner = ahead;
    }
    return object.complete;
}

static bool read_any(scanner *scanner, ProtobufCMessage *any, const field_path *path) {
    conversion *conversion = scanner->conversion;
    if (hy_scan_peek(scanner) != JSON_OBJECT) {
        return hy_scan_expected(scanner, "an object", path);
    }
    if (take_empty_object(scanner)) {
        return true;
    }
    slice url = {0};
    const message_type *type =
        find_type_url(*scanner, &url, path) ? hy_json_resolve_any(conversion, url, path) : NULL;
    if (!type || !hy_json_descend(conversion, path)) {
        return false;
    }
    const ProtobufCMessage *content = read_content(scanner, type, path);
    hy_json_ascend(conversion);
    size_t size_bytes = hy_encoded_size(content);
    uint8_t *data = content ? hy_decoder_allocate(&conversion->decoder, size_bytes, path) : NULL;
    if (!data) {
        return false;
    }
    hy_encode(content, data, size_bytes);
    *(ProtobufCBinaryData *)claim_at(any, ANY_TYPE_URL) =
        (ProtobufCBinaryData){url.size, (uint8_t *)url.data};
    *(ProtobufCBinaryData *)claim_at(any, ANY_VALUE) = (ProtobufCBinaryData){size_bytes, data};
    return true;
}

static bool read_form(scanner *scanner, ProtobufCMessage *message, const field_path *path) {
    switch (hy_message_type(message->descriptor)->well_known) {
    case WELL_KNOWN_ANY:
        return read_any(scanner, message, path);
    case WELL_KNOWN_DURATION:
        return read_time(scanner, message, hy_duration_parse, DURATION_FORM, path);
    case WELL_KNOWN_TIMESTAMP:
        return read_time(scanner, message, hy_timestamp_parse, TIMESTAMP_FORM, path);
    case WELL_KNOWN_FIELD_MASK:
        return read_field_mask(scanner, message, path);
    case WELL_KNOWN_VALUE:
        return read_dynamic_value(scanner, message, path);
    case WELL_KNOWN_WRAPPER:
        return hy_read_field(scanner, message, message->descriptor->fields, path);
    default:
        return hy_read_object(scanner, message, false, path);
    }
}

ProtobufCMessage *hy_read_message(scanner *scanner, const message_type *type,
                                  const field_path *path) {
    ProtobufCMessage *message =
        hy_decoder_create_message(&scanner->conversion->decoder, &type->descriptor, path);
    return message && read_form(scanner, message, path) ? message : NULL;
}
