/* Reading the fields of ordinary messages from JSON. */
#include "rpc/codec/json/reader.h"

/* ---- Fields ---- */

static bool read_value(scanner *scanner, const ProtobufCFieldDescriptor *field, void *value,
                       const field_path *path) {
    if (field->type != PROTOBUF_C_TYPE_MESSAGE) {
        return hy_read_scalar(scanner, field, value, path);
    }
    if (!hy_json_descend(scanner->conversion, path)) {
        return false;
    }
    ProtobufCMessage *message = hy_read_message(scanner, hy_message_type(field->descriptor), path);
    hy_json_ascend(scanner->conversion);
    *(ProtobufCMessage **)value = message;
    return message != NULL;
}

void *hy_read_append(conversion *conversion, ProtobufCMessage *message,
                     const ProtobufCFieldDescriptor *field, const field_path *path) {
    void **items = hy_field_member(message, field);
    size_t *count = hy_field_count(message, field);
    size_t item_bytes = hy_type_size(field->type);
    if (*count == hy_array_capacity(*items)) {
        *items = hy_decoder_grow_array(&conversion->decoder, *items, *count, 1, item_bytes, path);
    }
    return *items ? memset(hy_field_element(message, field, (*count)++), 0, item_bytes) : NULL;
}

static bool read_array(scanner *scanner, ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *field, const field_path *path) {
    if (hy_scan_peek(scanner) != JSON_ARRAY) {
        return hy_scan_expected(scanner, "an array", path);
    }
    json_sequence array = {0};
    while (hy_scan_element(scanner, &array, path)) {
        if (hy_read_ignored_enum(scanner, field)) {
            continue;
        }
        field_path step = {.parent = path, .position = array.count};
        void *element = hy_read_append(scanner->conversion, message, field, &step);
        if (!element || !read_value(scanner, field, element, &step)) {
            return false;
        }
    }
    return array.complete;
}

static bool read_entry(scanner *scanner, ProtobufCMessage *message,
                       const ProtobufCFieldDescriptor *map, slice key, const field_path *path) {
    conversion *conversion = scanner->conversion;
    const ProtobufCMessageDescriptor *type = map->descriptor;
    const ProtobufCFieldDescriptor *key_field = &type->fields[ENTRY_KEY];
    if (hy_read_ignored_enum(scanner, &type->fields[ENTRY_VALUE])) {
        return true;
    }
    ProtobufCMessage **place = hy_read_append(conversion, message, map, path);
    ProtobufCMessage *entry =
        place ? hy_decoder_create_message(&conversion->decoder, type, path) : NULL;
    if (!entry || !hy_json_descend(conversion, path)) {
        return false;
    }
    *place = entry;
    bool good =
        hy_read_map_key(conversion, key_field, key, hy_field_member(entry, key_field), path) &&
        hy_read_field(scanner, entry, &type->fields[ENTRY_VALUE], path);
    hy_json_ascend(conversion);
    return good;
}

static bool read_map(scanner *scanner, ProtobufCMessage *message,
                     const ProtobufCFieldDescriptor *map, const field_path *path) {
    if (hy_scan_peek(scanner) != JSON_OBJECT) {
        return hy_scan_expected(scanner, "an object", path);
    }
    json_sequence object = {0};
    while (hy_scan_member(scanner, &object, path)) {
        field_path step = {.parent = path, .key = &object.key};
        if (!read_entry(scanner, message, map, object.key, &step)) {
            return false;
        }
    }
    ProtobufCMessage **entries = *(ProtobufCMessage ***)hy_field_member(message, map);
    size_t *count = hy_field_count(message, map);
    size_t given = *count;
    return object.complete &&
           hy_decoder_complete_map(&scanner->conversion->decoder, entries, count, path) &&
           (*count == given || hy_json_fail(scanner->conversion, path, "a key is given twice"));
}

bool hy_read_field(scanner *scanner, ProtobufCMessage *message,
                   const ProtobufCFieldDescriptor *field, const field_path *path) {
    if (field->flags & HYDRA_FIELD_FLAG_MAP) {
        return read_map(scanner, message, field, path);
    }
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        return read_array(scanner, message, field, path);
    }
    return read_value(scanner, field, hy_decoder_claim_member(message, field), path);
}

/* ---- Objects ---- */

static bool unknown_field(conversion *conversion, const message_type *type, slice key,
                          const field_path *path) {
    suggestions names = {"", 0, false};
    for (unsigned i = 0; i < type->descriptor.n_fields; i++) {
        hy_suggestions_add(&names, type->json_names[i]);
    }
    return hy_json_fail(conversion, path, "%s has no field \"%s\"; it has %s",
                        type->descriptor.name, hy_excerpt(key).text,
                        names.size ? names.text : "none");
}

static bool oneof_is_taken(conversion *conversion, const ProtobufCMessage *message, uint32_t number,
                           const field_path *path) {
    const message_type *type = hy_message_type(message->descriptor);
    size_t index = 0;
    while (type->descriptor.fields[index].id != number) {
        index++;
    }
    return hy_json_fail(conversion, path, "cannot be set beside \"%s\", which is in the same oneof",
                        hy_excerpt(hy_slice_of_text(type->json_names[index])).text);
}

/* For most fields null means "not set". For these it is a value. */
static bool holds_null(const ProtobufCFieldDescriptor *field) {
    return field->label != PROTOBUF_C_LABEL_REPEATED &&
           (hy_field_is_null_value(field) ||
            (field->type == PROTOBUF_C_TYPE_MESSAGE &&
             hy_message_type(field->descriptor)->well_known == WELL_KNOWN_VALUE));
}

static bool read_member(scanner *scanner, ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field, const field_path *path) {
    if (hy_scan_peek(scanner) == JSON_NULL && !holds_null(field)) {
        hy_scan_null(scanner);
        return true;
    }
    if (field->label != PROTOBUF_C_LABEL_REPEATED && hy_read_ignored_enum(scanner, field)) {
        return true;
    }
    if (hy_field_in_oneof(field) && *hy_field_presence(message, field) != 0) {
        return oneof_is_taken(scanner->conversion, message, *hy_field_presence(message, field),
                              path);
    }
    return hy_read_field(scanner, message, field, path);
}

static bool check_required(conversion *conversion, const ProtobufCMessage *message,
                           const field_path *path) {
    const message_type *type = hy_message_type(message->descriptor);
    for (unsigned i = 0; i < type->descriptor.n_fields; i++) {
        if (type->descriptor.fields[i].label == PROTOBUF_C_LABEL_REQUIRED &&
            !hy_arrival_flags(message)[i]) {
            field_path step = {.parent = path, .name = type->json_names[i]};
            return hy_json_fail(conversion, &step, "this required field is missing");
        }
    }
    return true;
}

/* `seen` has a flag for each of the message's fields. */
static bool read_keyed(scanner *scanner, ProtobufCMessage *message, slice key, bool *seen,
                       const field_path *path) {
    const message_type *type = hy_message_type(message->descriptor);
    const field_name *found = hy_message_type_find_field(type, key);
    if (!found) {
        return scanner->conversion->options.ignore_unknown
                   ? hy_scan_skip(scanner, path)
                   : unknown_field(scanner->conversion, type, key, path);
    }
    field_path step = {.parent = path, .name = found->name};
    size_t index = (size_t)(found->field - type->descriptor.fields);
    if (seen[index]) {
        return hy_json_fail(scanner->conversion, &step, "the field is given twice");
    }
    seen[index] = true;
    return read_member(scanner, message, found->field, &step);
}

bool hy_read_object(scanner *scanner, ProtobufCMessage *message, bool in_any,
                    const field_path *path) {
    if (hy_scan_peek(scanner) != JSON_OBJECT) {
        return hy_scan_expected(scanner, "an object", path);
    }
    size_t seen_bytes = message->descriptor->n_fields * sizeof(bool);
    bool *seen = hy_decoder_allocate(&scanner->conversion->decoder, seen_bytes, path);
    if (!seen) {
        return false;
    }
    memset(seen, 0, seen_bytes);
    json_sequence object = {0};
    while (hy_scan_member(scanner, &object, path)) {
        bool is_type = in_any && hy_slice_compare(object.key, ANY_TYPE_KEY) == 0;
        if (is_type ? !hy_scan_skip(scanner, path)
                    : !read_keyed(scanner, message, object.key, seen, path)) {
            return false;
        }
        in_any = in_any && !is_type; /* a second one is an unknown field */
    }
    return object.complete && check_required(scanner->conversion, message, path);
}

ProtobufCMessage *hy_json_read(conversion *conversion, const message_type *type, slice json) {
    if (json.size > conversion->max_json_bytes) {
        hy_decoder_fail(&conversion->decoder, NULL, HYDRA_RESOURCE_EXHAUSTED,
                        "the text is longer than %zu bytes (max_json_bytes)",
                        conversion->max_json_bytes);
        return NULL;
    }
    scanner scanner = hy_scanner_start(conversion, json);
    ProtobufCMessage *message = hy_read_message(&scanner, type, NULL);
    return message && hy_scan_end(&scanner) ? message : NULL;
}
