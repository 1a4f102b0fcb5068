/* Queues of bytes, and the frames in them. */
#include "node/guest/wire/wire.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

uint8_t *queue_front(const byte_queue *queue) {
    return queue->data ? queue->data + queue->start : NULL;
}

/* Returns where the next bytes go. */
static uint8_t *make_room(byte_queue *queue, size_t size_bytes) {
    size_t needed_bytes = queue->size_bytes + size_bytes;
    if (!queue->data || 2 * needed_bytes > queue->capacity_bytes) {
        queue->capacity_bytes = 2 * needed_bytes + FRAME_MAX_BYTES + queue->start;
        queue->data = realloc(queue->data, queue->capacity_bytes);
        if (!queue->data) {
            abort();
        }
    }
    if (queue->start + needed_bytes > queue->capacity_bytes) {
        memmove(queue->data, queue->data + queue->start, queue->size_bytes);
        queue->start = 0;
    }
    return queue->data + queue->start + queue->size_bytes;
}

void queue_add(byte_queue *queue, const void *data, size_t size_bytes) {
    if (size_bytes > 0) {
        memcpy(make_room(queue, size_bytes), data, size_bytes);
        queue->size_bytes += size_bytes;
    }
}

void queue_add_frame(byte_queue *queue, frame frame) {
    frame_header header = {frame.kind, frame.number, (uint32_t)frame.size_bytes};
    queue_add(queue, &header, sizeof header);
    queue_add(queue, frame.data, frame.size_bytes);
}

void queue_drop(byte_queue *queue, size_t size_bytes) {
    queue->size_bytes -= size_bytes;
    queue->start = queue->size_bytes > 0 ? queue->start + size_bytes : 0;
}

void queue_free(byte_queue *queue) {
    free(queue->data);
    *queue = (byte_queue){0};
}

frame_presence queue_peek_frame(const byte_queue *queue, frame *first) {
    frame_header header;
    if (queue->size_bytes < sizeof header) {
        return FRAME_IS_PARTIAL;
    }
    const uint8_t *front = queue->data + queue->start;
    memcpy(&header, front, sizeof header);
    if (header.size_bytes > FRAME_MAX_BYTES) {
        return FRAME_IS_TOO_LARGE;
    }
    *first = (frame){header.kind, header.number, front + sizeof header, header.size_bytes};
    return queue->size_bytes - sizeof header >= header.size_bytes ? FRAME_IS_WHOLE
                                                                  : FRAME_IS_PARTIAL;
}

void queue_drop_frame(byte_queue *queue, const frame *first) {
    queue_drop(queue, sizeof(frame_header) + first->size_bytes);
}

ssize_t queue_read(byte_queue *queue, int fd) {
    ssize_t size = read(fd, make_room(queue, FRAME_MAX_BYTES), FRAME_MAX_BYTES);
    queue->size_bytes += size > 0 ? (size_t)size : 0;
    return size;
}

ssize_t queue_write(byte_queue *queue, int fd) {
    ssize_t size = queue->size_bytes ? write(fd, queue_front(queue), queue->size_bytes) : 0;
    queue_drop(queue, size > 0 ? (size_t)size : 0);
    return size;
}

bool queue_has_room(const byte_queue *queue) {
    return queue->size_bytes < sizeof(frame_header) + FRAME_MAX_BYTES;
}
