/* Big-endian integers and runs of bytes. Each writer returns the position after what it wrote. */
#ifndef HYDRA_BASE_BYTES_H
#define HYDRA_BASE_BYTES_H

#include <endian.h>
#include <string.h>

#include "rpc/base/buffer.h"

static inline uint16_t hy_get_u16(const uint8_t *in) {
    return (uint16_t)(in[0] << 8 | in[1]);
}

static inline uint32_t hy_get_u32(const uint8_t *in) {
    uint32_t value;
    memcpy(&value, in, sizeof value);
    return be32toh(value);
}

static inline uint64_t hy_get_u64(const uint8_t *in) {
    uint64_t value;
    memcpy(&value, in, sizeof value);
    return be64toh(value);
}

/* memcpy() copies up to this much with vector instructions, and more with the processor's own. */
#define PLAIN_COPY_BYTES 2048

void hy_copy_large(uint8_t *out, const uint8_t *data, size_t size_bytes);

static inline uint8_t *hy_put_bytes(uint8_t *out, const void *data, size_t size_bytes) {
    if (size_bytes > PLAIN_COPY_BYTES) {
        hy_copy_large(out, data, size_bytes);
    } else if (size_bytes > 0) {
        memcpy(out, data, size_bytes);
    }
    return out + size_bytes;
}

static inline uint8_t *hy_put_u16(uint8_t *out, uint16_t value) {
    value = htobe16(value);
    return hy_put_bytes(out, &value, sizeof value);
}

static inline uint8_t *hy_put_u32(uint8_t *out, uint32_t value) {
    value = htobe32(value);
    return hy_put_bytes(out, &value, sizeof value);
}

static inline uint8_t *hy_put_u64(uint8_t *out, uint64_t value) {
    value = htobe64(value);
    return hy_put_bytes(out, &value, sizeof value);
}

static inline slice hy_slice_of_text(const char *text) {
    return (slice){(const uint8_t *)text, strlen(text)};
}

/* Splits `size_bytes` off the front of `from`. Returns them, or NULL if it has fewer. */
static inline const uint8_t *hy_slice_take(slice *from, size_t size_bytes) {
    if (from->size < size_bytes) {
        return NULL;
    }
    const uint8_t *taken = from->data;
    from->data += size_bytes;
    from->size -= size_bytes;
    return taken;
}

#endif
