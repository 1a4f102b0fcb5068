/* The end of decoding: required fields, and maps with one whole entry for each key. */
#include <stdlib.h>

#include "rpc/codec/decoder.h"

/* Up to here, comparing every pair of keys is quicker than sorting. */
#define SMALL_MAP_ENTRIES 12

static int compare_keys(const ProtobufCMessage *left_entry, const ProtobufCMessage *right_entry) {
    const ProtobufCFieldDescriptor *key = &left_entry->descriptor->fields[0];
    const void *left = hy_field_member(left_entry, key);
    const void *right = hy_field_member(right_entry, key);
    if (key->type == PROTOBUF_C_TYPE_STRING) {
        return strcmp(*(char *const *)left, *(char *const *)right);
    }
    if (key->type != PROTOBUF_C_TYPE_BYTES) {
        uint64_t left_number = hy_load_number(key->type, left);
        uint64_t right_number = hy_load_number(key->type, right);
        return (left_number > right_number) - (left_number < right_number);
    }
    const ProtobufCBinaryData *left_text = left;
    const ProtobufCBinaryData *right_text = right;
    if (left_text->len != right_text->len) {
        return left_text->len < right_text->len ? -1 : 1;
    }
    return left_text->len ? memcmp(left_text->data, right_text->data, left_text->len) : 0;
}

/* Orders places in a map's array by their entries' keys, and then by arrival. */
static int compare_places(const void *left_pointer, const void *right_pointer) {
    ProtobufCMessage **left = *(ProtobufCMessage * *const *)left_pointer;
    ProtobufCMessage **right = *(ProtobufCMessage * *const *)right_pointer;
    int order = compare_keys(*left, *right);
    return order ? order : (left > right) - (left < right);
}

static void erase_replaced_by_pairs(ProtobufCMessage **entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        for (size_t later = i + 1; later < count && entries[i]; later++) {
            if (compare_keys(entries[i], entries[later]) == 0) {
                entries[i] = NULL;
            }
        }
    }
}

/* Sorting, unlike hashing, cannot be made slow by a choice of keys. */
static bool erase_replaced_by_sorting(decoder *decoder, ProtobufCMessage **entries, size_t count,
                                      const field_path *path) {
    ProtobufCMessage ***places = hy_decoder_allocate(decoder, count * sizeof *places, path);
    if (!places) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        places[i] = &entries[i];
    }
    qsort(places, count, sizeof *places, compare_places);
    for (size_t i = 0; i + 1 < count; i++) {
        if (compare_keys(*places[i], *places[i + 1]) == 0) {
            *places[i] = NULL;
        }
    }
    return true;
}

static bool fill_entry(decoder *decoder, ProtobufCMessage *entry, const field_path *path) {
    for (unsigned i = 0; i < entry->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &entry->descriptor->fields[i];
        void *member = hy_field_member(entry, field);
        if (field->quantifier_offset) {
            *hy_field_presence(entry, field) = true;
        } else if (field->type == PROTOBUF_C_TYPE_STRING && !*(char **)member) {
            *(const char **)member = protobuf_c_empty_string;
        } else if (field->type == PROTOBUF_C_TYPE_MESSAGE && !*(ProtobufCMessage **)member) {
            ProtobufCMessage *value = hy_decoder_create_message(decoder, field->descriptor, path);
            if (!value) {
                return false;
            }
            *(ProtobufCMessage **)member = value;
        }
    }
    return true;
}

bool hy_decoder_complete_map(decoder *decoder, ProtobufCMessage **entries, size_t *count,
                             const field_path *path) {
    for (size_t i = 0; i < *count; i++) {
        if (!fill_entry(decoder, entries[i], path)) {
            return false;
        }
    }
    if (*count <= SMALL_MAP_ENTRIES) {
        erase_replaced_by_pairs(entries, *count);
    } else if (!erase_replaced_by_sorting(decoder, entries, *count, path)) {
        return false;
    }
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (entries[i]) {
            entries[kept++] = entries[i];
        }
    }
    *count = kept;
    return true;
}

static bool complete_submessages(decoder *decoder, ProtobufCMessage *message,
                                 const ProtobufCFieldDescriptor *field, const field_path *path) {
    field_path step = {.parent = path, .name = field->name};
    void *member = hy_field_member(message, field);
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        return hy_decoder_complete(decoder, *(ProtobufCMessage **)member, &step);
    }
    ProtobufCMessage **elements = *(ProtobufCMessage ***)member;
    size_t *count = hy_field_count(message, field);
    if ((field->flags & HYDRA_FIELD_FLAG_MAP) &&
        !hy_decoder_complete_map(decoder, elements, count, &step)) {
        return false;
    }
    for (size_t i = 0; i < *count; i++) {
        step.position = i + 1;
        if (!hy_decoder_complete(decoder, elements[i], &step)) {
            return false;
        }
    }
    return true;
}

bool hy_decoder_complete(decoder *decoder, ProtobufCMessage *message, const field_path *path) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        if (field->label == PROTOBUF_C_LABEL_REQUIRED && !hy_arrival_flags(message)[i]) {
            return hy_decoder_fail(decoder, &(field_path){.parent = path, .name = field->name},
                                   HYDRA_INVALID_ARGUMENT, "this required field is missing");
        }
        if (field->type == PROTOBUF_C_TYPE_MESSAGE && hy_field_is_set(message, field) &&
            !complete_submessages(decoder, message, field, path)) {
            return false;
        }
    }
    return true;
}
