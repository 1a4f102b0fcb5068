/* Parcels, their queues and their budget. */
#include "rpc/transport/parcel.h"

#include <string.h>

#include "rpc/base/block.h"
#include "rpc/base/status.h"

static size_t footprint(const parcel *parcel) {
    return parcel ? sizeof *parcel + parcel->capacity : 0;
}

static void refund(budget *budget, size_t size_bytes) {
    atomic_fetch_sub_explicit(&budget->used_bytes, size_bytes, memory_order_relaxed);
}

static bool charge(budget *budget, size_t size_bytes, hydra_status *status) {
    size_t used = atomic_fetch_add_explicit(&budget->used_bytes, size_bytes, memory_order_relaxed);
    if (used + size_bytes <= budget->limit_bytes) {
        return true;
    }
    refund(budget, size_bytes);
    return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                            "cannot buffer %zu more bytes: %zu are waiting to be sent or read, "
                            "and max_buffered_bytes is %zu",
                            size_bytes, used, budget->limit_bytes);
}

bool hy_parcel_grow(budget *budget, parcel **resized, size_t capacity, hydra_status *status) {
    parcel *old = *resized;
    if (old && old->capacity == capacity) {
        return true;
    }
    size_t growth = sizeof(parcel) + capacity - footprint(old);
    if (!charge(budget, growth, status)) {
        return false;
    }
    parcel *grown = hy_block_allocate(sizeof(parcel) + capacity);
    if (!grown) {
        refund(budget, growth);
        hy_status_out_of_memory(status);
        return false;
    }
    *grown = (parcel){.size = old ? old->size : 0, .capacity = capacity};
    if (old) {
        memcpy(grown->data, old->data, old->size);
        hy_block_free(old, footprint(old));
    }
    *resized = grown;
    return true;
}

parcel *hy_parcel_create(budget *budget, size_t size_bytes, hydra_status *status) {
    parcel *created = NULL;
    if (hy_parcel_grow(budget, &created, size_bytes, status) && created) {
        created->size = size_bytes;
    }
    return created;
}

void hy_parcel_destroy(budget *budget, parcel *parcel) {
    if (parcel) {
        refund(budget, footprint(parcel));
        hy_block_free(parcel, footprint(parcel));
    }
}

bool hy_budget_reserve(budget *budget, size_t size_bytes) {
    bool is_alone = atomic_fetch_add(&budget->reservations, 1) == 0;
    if (is_alone || atomic_load(&budget->used_bytes) + size_bytes <= budget->limit_bytes / 2) {
        return true;
    }
    hy_budget_unreserve(budget);
    return false;
}

void hy_budget_unreserve(budget *budget) {
    atomic_fetch_sub(&budget->reservations, 1);
}

void hy_parcel_queue_push(parcel_queue *queue, parcel *parcel) {
    parcel->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = parcel;
    queue->last = parcel;
}

parcel *hy_parcel_queue_pop(parcel_queue *queue) {
    parcel *first = queue->first;
    if (first) {
        queue->first = first->next;
    }
    return first;
}

void hy_parcel_queue_clear(parcel_queue *queue, budget *budget) {
    while (queue->first) {
        hy_parcel_destroy(budget, hy_parcel_queue_pop(queue));
    }
}
