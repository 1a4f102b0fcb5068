/* Making, growing and freeing parcels. */
#include "rpc/transport/parcel.h"

#include "rpc/base/block.h"
#include "rpc/base/bytes.h"
#include "rpc/base/status.h"

static size_t footprint(const parcel *parcel) {
    return parcel ? sizeof *parcel + parcel->capacity : 0;
}

bool hy_parcel_grow(budget *budget, parcel **resized, size_t capacity, hydra_status *status) {
    parcel *old = *resized;
    if (old && old->capacity == capacity) {
        return true;
    }
    size_t growth = sizeof(parcel) + capacity - footprint(old);
    if (!hy_budget_charge(budget, growth, status)) {
        return false;
    }
    parcel *grown = hy_block_allocate(sizeof(parcel) + capacity);
    if (!grown) {
        hy_budget_refund(budget, growth);
        hy_status_out_of_memory(status);
        return false;
    }
    *grown = (parcel){.size = old ? old->size : 0, .capacity = capacity};
    if (old) {
        hy_put_bytes(grown->data, old->data, old->size);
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
        hy_budget_refund(budget, footprint(parcel));
        hy_block_free(parcel, footprint(parcel));
    }
}
