/* A growing run of bytes. */
#include "rpc/base/buffer.h"

#include <stdlib.h>
#include <string.h>

#include "rpc/base/bytes.h"
#include "rpc/base/spares.h"

#define SMALLEST_CAPACITY 64

bool hy_buffer_reserve(buffer *buffer, size_t extra_bytes) {
    if (buffer->capacity - buffer->size >= extra_bytes) {
        return true;
    }
    if (extra_bytes > SIZE_MAX / 2 - buffer->size) {
        return false;
    }
    size_t capacity = buffer->capacity ? 2 * buffer->capacity : SMALLEST_CAPACITY;
    if (capacity < buffer->size + extra_bytes) {
        capacity = buffer->size + extra_bytes;
    }
    capacity = hy_spare_round(capacity);
    uint8_t *data = buffer->data ? realloc(buffer->data, capacity) : hy_spare_allocate(capacity);
    if (!data) {
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool hy_buffer_append(buffer *buffer, const void *data, size_t size_bytes) {
    if (size_bytes == 0) {
        return true;
    }
    uint8_t *end = hy_buffer_extend(buffer, size_bytes);
    if (end) {
        hy_put_bytes(end, data, size_bytes);
    }
    return end != NULL;
}

void hy_buffer_drop(buffer *buffer, size_t size_bytes) {
    buffer->size -= size_bytes;
    if (buffer->size > 0 && size_bytes > 0) {
        memmove(buffer->data, buffer->data + size_bytes, buffer->size);
    }
}

void hy_buffer_free(buffer *buffer) {
    hy_spare_free(buffer->data, buffer->capacity);
    *buffer = (struct buffer){0};
}
