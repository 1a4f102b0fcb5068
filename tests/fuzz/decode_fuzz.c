/*
 * Checked decoding: what decodes must encode to bytes that decode and encode to themselves, and
 * tighter limits may refuse a message but never change it.
 *
 * The input is a byte each for the type, the nesting limit and the size limit, then the message.
 */
#include <stdlib.h>

#include "rpc/codec/codec.h"
#include "tests/fuzz/samples.h"

#define DECODED_BYTES_STEP 64

void fuzz_make_seeds(void) {
    for (size_t i = 0; i < sample_count; i++) {
        size_t size_bytes;
        uint8_t *data = sample_encode(&samples[i], &size_bytes);
        const uint8_t choices[] = {samples[i].type, 2, UINT8_MAX};
        fuzz_add_seed((slice){choices, sizeof choices}, (slice){data, size_bytes});
        free(data);
    }
}

/* Frees the message. */
static void require_encoding(ProtobufCMessage *message, slice expected) {
    size_t size_bytes;
    uint8_t *data = hydra_message_encode(message, &size_bytes, NULL);
    require(data);
    require_same(expected, (slice){data, size_bytes});
    free(data);
    hydra_message_free(message);
}

void fuzz_one(slice input) {
    const ProtobufCMessageDescriptor *type = sample_type(fuzz_choose(&input));
    decode_limits tight = {.max_nesting = fuzz_choose(&input) % DEFAULT_MAX_NESTING};
    tight.max_decoded_bytes = (size_t)fuzz_choose(&input) * DECODED_BYTES_STEP;

    hydra_status status;
    hydra_status tight_status;
    ProtobufCMessage *message = hydra_message_decode(type, input.data, input.size, &status);
    ProtobufCMessage *limited =
        hy_decode_owned(type, input.data, input.size, &tight, &tight_status);
    if (!message) {
        require(!limited);
        require_refusal(&status);
        require_refusal(&tight_status);
        return;
    }

    size_t size_bytes;
    uint8_t *data = hydra_message_encode(message, &size_bytes, NULL);
    require(data);
    ProtobufCMessage *again = hydra_message_decode(type, data, size_bytes, &status);
    if (!again) {
        fuzz_fail("what was encoded does not decode: %s", status.message);
    }
    require_encoding(again, (slice){data, size_bytes});
    if (limited) {
        require_encoding(limited, (slice){data, size_bytes});
    } else {
        require(tight_status.code == HYDRA_RESOURCE_EXHAUSTED);
    }
    free(data);
    hydra_message_free(message);
}
