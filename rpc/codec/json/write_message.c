/* Writing a message in the form that its type has: an object, or a well-known type's own. */
#include <math.h>

#include "rpc/codec/json/formats.h"
#include "rpc/codec/json/writer.h"

static bool write_time(writer *writer, const ProtobufCMessage *message,
                       bool (*write)(text_builder *, time_value), const field_path *path) {
    time_value time = {
        .seconds = *(const int64_t *)hy_member_at(message, TIME_SECONDS),
        .nanoseconds = *(const int32_t *)hy_member_at(message, TIME_NANOSECONDS),
    };
    hy_text_add(&writer->text, "\"");
    if (!write(&writer->text, time)) {
        return hy_json_fail(writer->conversion, path,
                            "%lld seconds and %d nanos are not a valid %s", (long long)time.seconds,
                            time.nanoseconds, message->descriptor->name);
    }
    hy_text_add(&writer->text, "\"");
    return true;
}

static bool is_lower(int character) {
    return character >= 'a' && character <= 'z';
}

/* Fails for a path that would not read back the same. */
static bool put_camel_case(uint8_t **out, slice name) {
    for (size_t i = 0; i < name.size; i++) {
        uint8_t character = name.data[i];
        if (character == '_' && i + 1 < name.size && is_lower(name.data[i + 1])) {
            character = name.data[++i] - 'a' + 'A';
        } else if (character == '_' || character == ',' || (character >= 'A' && character <= 'Z')) {
            return false;
        }
        *(*out)++ = character;
    }
    return name.size > 0;
}

static bool write_field_mask(writer *writer, const ProtobufCMessage *mask, const field_path *path) {
    const ProtobufCFieldDescriptor *paths = mask->descriptor->fields;
    size_t count = *hy_field_count(mask, paths);
    size_t most_bytes = count;
    for (size_t i = 0; i < count; i++) {
        most_bytes += hy_bytes_value(hy_field_element(mask, paths, i)).size;
    }
    uint8_t *joined = hy_decoder_allocate(&writer->conversion->decoder, most_bytes, path);
    if (!joined) {
        return false;
    }
    uint8_t *out = joined;
    for (size_t i = 0; i < count; i++) {
        slice name = hy_bytes_value(hy_field_element(mask, paths, i));
        if (i > 0) {
            *out++ = ',';
        }
        if (!put_camel_case(&out, name)) {
            return hy_json_fail(writer->conversion, path,
                                "the FieldMask path \"%s\" is not in lower_snake_case",
                                hy_excerpt(name).text);
        }
    }
    hy_write_string(writer, (slice){joined, (size_t)(out - joined)});
    return true;
}

static bool write_dynamic_value(writer *writer, const ProtobufCMessage *value,
                                const field_path *path) {
    const ProtobufCFieldDescriptor *fields = value->descriptor->fields;
    if (hy_field_is_set(value, &fields[VALUE_NUMBER]) &&
        !isfinite(*(const double *)hy_member_at(value, VALUE_NUMBER))) {
        return hy_json_fail(writer->conversion, path,
                            "a google.protobuf.Value cannot hold NaN or an infinity in JSON");
    }
    for (size_t i = VALUE_NUMBER; i <= VALUE_LIST; i++) {
        if (hy_field_is_set(value, &fields[i])) {
            return hy_write_field(writer, value, &fields[i], path);
        }
    }
    hy_text_add(&writer->text, "null");
    return true;
}

static bool write_any_content(writer *writer, slice url, slice bytes, const field_path *path) {
    conversion *conversion = writer->conversion;
    const message_type *type = hy_json_resolve_any(conversion, url, path);
    if (!type || !hy_json_descend(conversion, path)) {
        return false;
    }
    const ProtobufCMessage *content =
        hy_decoder_read(&conversion->decoder, &type->descriptor, bytes, path);
    if (!content) {
        return false;
    }
    hy_write_key(writer, hy_slice_of_text(ANY_TYPE_KEY));
    hy_write_string(writer, url);
    bool written;
    if (type->well_known == WELL_KNOWN_NONE) {
        written = hy_write_members(writer, content, path);
    } else {
        hy_write_key(writer, hy_slice_of_text(ANY_VALUE_KEY));
        written =
            hy_write_message(writer, content, &(field_path){.parent = path, .name = ANY_VALUE_KEY});
    }
    hy_json_ascend(conversion);
    return written;
}

static bool write_any(writer *writer, const ProtobufCMessage *any, const field_path *path) {
    slice url = hy_bytes_value(hy_member_at(any, ANY_TYPE_URL));
    slice bytes = hy_bytes_value(hy_member_at(any, ANY_VALUE));
    hy_write_open(writer, "{");
    bool written =
        (url.size == 0 && bytes.size == 0) || write_any_content(writer, url, bytes, path);
    hy_write_close(writer, "}");
    return written;
}

static bool write_object(writer *writer, const ProtobufCMessage *message, const field_path *path) {
    hy_write_open(writer, "{");
    bool written = hy_write_members(writer, message, path);
    hy_write_close(writer, "}");
    return written;
}

bool hy_write_message(writer *writer, const ProtobufCMessage *message, const field_path *path) {
    switch (hy_message_type(message->descriptor)->well_known) {
    case WELL_KNOWN_ANY:
        return write_any(writer, message, path);
    case WELL_KNOWN_DURATION:
        return write_time(writer, message, hy_duration_write, path);
    case WELL_KNOWN_TIMESTAMP:
        return write_time(writer, message, hy_timestamp_write, path);
    case WELL_KNOWN_FIELD_MASK:
        return write_field_mask(writer, message, path);
    case WELL_KNOWN_VALUE:
        return write_dynamic_value(writer, message, path);
    case WELL_KNOWN_WRAPPER:
        return hy_write_field(writer, message, message->descriptor->fields, path);
    default:
        return write_object(writer, message, path);
    }
}
