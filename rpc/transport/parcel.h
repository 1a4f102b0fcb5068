/* Parcels are encoded messages that wait to be sent or read. A budget bounds their total size. */
#ifndef HYDRA_TRANSPORT_PARCEL_H
#define HYDRA_TRANSPORT_PARCEL_H

#include "rpc/base/buffer.h"
#include "rpc/transport/budget.h"

/* What a message costs in a window or a send queue beyond its bytes, so that empty ones count. */
#define MESSAGE_OVERHEAD 32

typedef struct parcel {
    struct parcel *next;
    size_t size;
    size_t capacity;
    bool is_compressed;
    uint8_t data[];
} parcel;

/* Zeroed, it is empty. */
typedef struct parcel_queue {
    parcel *first;
    parcel *last;
} parcel_queue;

/*
 * Gives `*resized`, which may be NULL, room for `capacity` bytes, no fewer than it had. A failure
 * changes nothing.
 */
bool hy_parcel_grow(budget *budget, parcel **resized, size_t capacity, hydra_status *status);

/* A parcel of `size_bytes` for the caller to fill in, or NULL. */
parcel *hy_parcel_create(budget *budget, size_t size_bytes, hydra_status *status);
void hy_parcel_destroy(budget *budget, parcel *parcel);

static inline slice hy_parcel_bytes(const parcel *parcel) {
    return (slice){parcel->data, parcel->size};
}

static inline void hy_parcel_queue_push(parcel_queue *queue, parcel *parcel) {
    parcel->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = parcel;
    queue->last = parcel;
}

static inline parcel *hy_parcel_queue_pop(parcel_queue *queue) {
    parcel *first = queue->first;
    if (first) {
        queue->first = first->next;
    }
    return first;
}

static inline void hy_parcel_queue_clear(parcel_queue *queue, budget *budget) {
    while (queue->first) {
        hy_parcel_destroy(budget, hy_parcel_queue_pop(queue));
    }
}

#endif
