/* A growing run of bytes, and a borrowed one. A zeroed buffer is empty. */
#ifndef HYDRA_BASE_BUFFER_H
#define HYDRA_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PAGE_BYTES 4096

typedef struct slice {
    const uint8_t *data;
    size_t size;
} slice;

typedef struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
} buffer;

bool hy_buffer_reserve(buffer *buffer, size_t extra_bytes);

/* Adds `size_bytes` (not 0) for the caller to fill in. Returns them, or NULL when out of memory. */
static inline uint8_t *hy_buffer_extend(buffer *buffer, size_t size_bytes) {
    if (buffer->capacity - buffer->size < size_bytes && !hy_buffer_reserve(buffer, size_bytes)) {
        return NULL;
    }
    buffer->size += size_bytes;
    return buffer->data + buffer->size - size_bytes;
}

bool hy_buffer_append(buffer *buffer, const void *data, size_t size_bytes);

/* Removes bytes from the front. */
void hy_buffer_drop(buffer *buffer, size_t size_bytes);

/* Frees the memory, and leaves the buffer empty. */
void hy_buffer_free(buffer *buffer);

static inline size_t hy_min(size_t a, size_t b) {
    return a < b ? a : b;
}

#endif
