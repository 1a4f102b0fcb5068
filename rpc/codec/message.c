/* Messages that own their memory, and the public functions on messages. */
#include <stdalign.h>
#include <stdlib.h>

#include "rpc/base/status.h"
#include "rpc/codec/decoder.h"

/* Most decoded messages fit in one allocation of their encoded size and this much more. */
#define SPARE_BYTES_PER_BYTE 4
#define MOST_SPARE_BYTES 2048

/* The outermost struct is the arena's first allocation, so it lies at the start of `storage`. */
typedef struct owned_message {
    arena arena;
    alignas(ARENA_ALIGNMENT) uint8_t storage[];
} owned_message;

static void init_raw_message(ProtobufCMessage *message) {
    *(hydra_raw_message *)message = (hydra_raw_message)HYDRA_RAW_MESSAGE_INIT;
}

const ProtobufCMessageDescriptor hydra_raw_message_descriptor = {
    .magic = PROTOBUF_C__MESSAGE_DESCRIPTOR_MAGIC,
    .name = "hydra.RawMessage",
    .short_name = "RawMessage",
    .c_name = "hydra_raw_message",
    .package_name = "hydra",
    .sizeof_message = sizeof(hydra_raw_message),
    .message_init = init_raw_message,
};

ProtobufCMessage *hy_decode_owned(const ProtobufCMessageDescriptor *type, const uint8_t *data,
                                  size_t size_bytes, const decode_limits *limits,
                                  hydra_status *status) {
    size_t storage_bytes = hy_largest_struct_size(type) +
                           hy_arena_round(hy_min(size_bytes, limits->max_decoded_bytes)) +
                           hy_min(SPARE_BYTES_PER_BYTE * size_bytes, MOST_SPARE_BYTES);
    owned_message *owned = malloc(sizeof *owned + storage_bytes);
    if (!owned) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    hy_arena_init(&owned->arena, owned->storage, storage_bytes);
    if (!hy_decode(type, data, size_bytes, limits, &owned->arena, status)) {
        hydra_message_free(owned->storage);
        return NULL;
    }
    return (ProtobufCMessage *)owned->storage;
}

void hydra_message_free(void *message) {
    if (message) {
        owned_message *owned =
            (owned_message *)((uint8_t *)message - offsetof(owned_message, storage));
        hy_arena_reset(&owned->arena);
        free(owned);
    }
}

uint8_t *hydra_message_encode(const ProtobufCMessage *message, size_t *size_bytes,
                              hydra_status *status) {
    size_t size = hy_encoded_size(message);
    uint8_t *data = malloc(size ? size : 1);
    if (!data) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    hy_encode(message, data, size);
    *size_bytes = size;
    return data;
}

void *hydra_message_decode(const ProtobufCMessageDescriptor *type, const void *data,
                           size_t size_bytes, hydra_status *status) {
    static const decode_limits limits = {DEFAULT_MAX_NESTING, DEFAULT_MAX_DECODED_BYTES};
    return hy_decode_owned(type, data, size_bytes, &limits, status);
}

void *hydra_message_copy(const ProtobufCMessage *message, hydra_status *status) {
    /* The widest limits, so that whatever was received can be copied. */
    static const decode_limits limits = {LARGEST_MAX_NESTING, SIZE_MAX};
    if (!message) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the message to copy is NULL");
        return NULL;
    }
    size_t size_bytes;
    uint8_t *data = hydra_message_encode(message, &size_bytes, status);
    if (!data) {
        return NULL;
    }
    void *copy = hy_decode_owned(message->descriptor, data, size_bytes, &limits, status);
    free(data);
    return copy;
}
