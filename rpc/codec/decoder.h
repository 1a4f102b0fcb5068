/* What the parts of the decoder share: its state, its memory budget and its failures. */
#ifndef HYDRA_CODEC_DECODER_H
#define HYDRA_CODEC_DECODER_H

#include "rpc/codec/codec.h"
#include "rpc/codec/field.h"
#include "rpc/codec/path.h"

typedef struct decoder {
    arena *arena;
    const decode_limits *limits;
    size_t bytes_left;
    size_t depth_left;
    bool needs_completion; /* it has met a map, or a type with required fields */
    hydra_status *status;
} decoder;

static inline decoder hy_decoder_start(const decode_limits *limits, arena *arena,
                                       hydra_status *status) {
    return (decoder){
        .arena = arena,
        .limits = limits,
        .bytes_left = limits->max_decoded_bytes,
        .depth_left = limits->max_nesting,
        .status = status,
    };
}

/* Decodes a whole message within what is left of the limits. Returns NULL with the status set. */
ProtobufCMessage *hy_decoder_read(decoder *decoder, const ProtobufCMessageDescriptor *type,
                                  slice bytes, const field_path *path);

/* These four set the status and return false. */
bool hy_decoder_fail(decoder *decoder, const field_path *path, hydra_code code, const char *format,
                     ...) HYDRA_PRINTF(4, 5) __attribute__((cold));
bool hy_decoder_too_large(decoder *decoder, const field_path *path) __attribute__((cold));
bool hy_decoder_too_deep(decoder *decoder, const field_path *path) __attribute__((cold));
bool hy_decoder_out_of_memory(decoder *decoder) __attribute__((cold));

/* Memory within the budget, or NULL with the status set. */
static inline void *hy_decoder_allocate(decoder *decoder, size_t size_bytes,
                                        const field_path *path) {
    if (hy_arena_round(size_bytes) > decoder->bytes_left) {
        hy_decoder_too_large(decoder, path);
        return NULL;
    }
    decoder->bytes_left -= hy_arena_round(size_bytes);
    void *memory = hy_arena_allocate(decoder->arena, size_bytes);
    if (!memory) {
        hy_decoder_out_of_memory(decoder);
    }
    return memory;
}

/*
 * A struct has no place to say that a required field has arrived, so a decoded message of a type
 * that has any is followed by one such flag for each field.
 */
static inline bool *hy_arrival_flags(const ProtobufCMessage *message) {
    return (bool *)message + message->descriptor->sizeof_message;
}

/* The most that a message's own struct and flags can take. */
static inline size_t hy_largest_struct_size(const ProtobufCMessageDescriptor *type) {
    return hy_arena_round(type->sizeof_message + type->n_fields * sizeof(bool));
}

/* A message with every field at its default, or NULL with the status set. */
ProtobufCMessage *hy_decoder_create_message(decoder *decoder,
                                            const ProtobufCMessageDescriptor *type,
                                            const field_path *path);

/* Notes that a singular field has arrived, and returns where its value goes. */
static inline void *hy_decoder_claim_member(ProtobufCMessage *message,
                                            const ProtobufCFieldDescriptor *field) {
    void *member = hy_field_member(message, field);
    if (hy_field_in_oneof(field)) {
        uint32_t *chosen = hy_field_presence(message, field);
        if (*chosen != field->id && field->type == PROTOBUF_C_TYPE_MESSAGE) {
            *(ProtobufCMessage **)member = NULL;
        }
        *chosen = field->id;
    } else if (field->quantifier_offset) {
        *hy_field_presence(message, field) = true;
    } else if (field->label == PROTOBUF_C_LABEL_REQUIRED) {
        hy_arrival_flags(message)[field - message->descriptor->fields] = true;
    }
    return member;
}

/*
 * Makes room for `extra` more items after the `count` in `items`, which is NULL or an earlier
 * result. Returns the array, which may have moved, or NULL with the status set.
 */
void *hy_decoder_grow_array(decoder *decoder, void *items, size_t count, size_t extra,
                            size_t item_bytes, const field_path *path);

/* An array's capacity is kept just before it. */
static inline size_t hy_array_capacity(const void *items) {
    return items ? ((const uint64_t *)items)[-1] : 0;
}

/* Gives a map's entries their missing keys and values, and keeps the last entry for each key. */
bool hy_decoder_complete_map(decoder *decoder, ProtobufCMessage **entries, size_t *count,
                             const field_path *path);

/*
 * What must wait until every part of a message has been merged: checks required fields, and leaves
 * each map with one whole entry for each key.
 */
bool hy_decoder_complete(decoder *decoder, ProtobufCMessage *message, const field_path *path);

#endif
