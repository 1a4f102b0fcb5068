/* The codec's interface to the rest of the library: checked decoding and encoding. */
#ifndef HYDRA_CODEC_CODEC_H
#define HYDRA_CODEC_CODEC_H

#include <hydra/message.h>

#include "rpc/codec/arena.h"

#define DEFAULT_MAX_NESTING 100
#define LARGEST_MAX_NESTING 1000
#define DEFAULT_MAX_DECODED_BYTES (128 * 1024 * 1024)

typedef struct decode_limits {
    size_t max_nesting;
    size_t max_decoded_bytes;
} decode_limits;

/*
 * Decodes untrusted bytes into `arena`; the message does not point into `data`. Returns NULL with
 * HYDRA_INVALID_ARGUMENT and the field at fault, or HYDRA_RESOURCE_EXHAUSTED and the limit's name.
 */
ProtobufCMessage *hy_decode(const ProtobufCMessageDescriptor *type, const uint8_t *data,
                            size_t size_bytes, const decode_limits *limits, arena *arena,
                            hydra_status *status);

/* The same, for hydra_message_free(). */
ProtobufCMessage *hy_decode_owned(const ProtobufCMessageDescriptor *type, const uint8_t *data,
                                  size_t size_bytes, const decode_limits *limits,
                                  hydra_status *status);

size_t hy_encoded_size(const ProtobufCMessage *message);

/* Fills `out`. `size_bytes` must be hy_encoded_size(), since it writes from the end. */
void hy_encode(const ProtobufCMessage *message, uint8_t *out, size_t size_bytes);

#endif
