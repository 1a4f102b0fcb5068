/*
 * Copying large runs. On AMD's Zen 3 and 4 the processor's own copy is over ten times slower when
 * the destination lies just past the source within a page, as it often does for two large blocks
 * from malloc().
 */
#include "rpc/base/bytes.h"

#define SLOW_DISTANCE_BYTES 32

void hy_copy_large(uint8_t *out, const uint8_t *data, size_t size_bytes) {
    bool is_slow = ((uintptr_t)out - (uintptr_t)data) % PAGE_BYTES < SLOW_DISTANCE_BYTES;
    size_t piece_bytes = is_slow ? PLAIN_COPY_BYTES : size_bytes;
    for (size_t offset = 0; offset < size_bytes; offset += piece_bytes) {
        memcpy(out + offset, data + offset, hy_min(piece_bytes, size_bytes - offset));
    }
}
