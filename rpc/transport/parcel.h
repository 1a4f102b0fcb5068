/* Parcels are encoded messages that wait to be sent or read. A budget bounds their total size. */
#ifndef HYDRA_TRANSPORT_PARCEL_H
#define HYDRA_TRANSPORT_PARCEL_H

#include <hydra/status.h>
#include <stdatomic.h>

#include "rpc/base/buffer.h"

/* What a message costs in a window or a send queue beyond its bytes, so that empty ones count. */
#define MESSAGE_OVERHEAD 32

/*
 * A server's or channel's whole budget, shared by its threads; or one connection's share of a
 * server's. A share may grow only while it is smaller than what the whole has left, so a peer that
 * does not read always leaves room for the others.
 */
typedef struct budget {
    struct budget *whole; /* NULL unless it is a share */
    size_t limit_bytes;   /* of a whole */
    atomic_size_t used_bytes;
    atomic_size_t reserved_bytes; /* of half-received messages that have all the room they need */
} budget;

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

/*
 * Asks for the right to receive a large message. One is always let in when no other is, so
 * half-received messages can never all be waiting for each other.
 */
bool hy_budget_reserve(budget *budget, size_t size_bytes);
void hy_budget_unreserve(budget *budget, size_t size_bytes);

/* For memory that is not a parcel. */
bool hy_budget_charge(budget *budget, size_t size_bytes, hydra_status *status);
void hy_budget_refund(budget *budget, size_t size_bytes);

size_t hy_budget_free_bytes(budget *budget);

/* Whether so much is used that other messages may have to wait. */
bool hy_budget_is_tight(budget *budget);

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
