/* Charging a budget, and sharing it between connections. */
#include "rpc/transport/budget.h"

#include "rpc/base/buffer.h"

static budget *whole_of(budget *budget) {
    return budget->whole ? budget->whole : budget;
}

void hy_budget_refund(budget *budget, size_t size_bytes) {
    for (; budget; budget = budget->whole) {
        atomic_fetch_sub_explicit(&budget->used_bytes, size_bytes, memory_order_relaxed);
    }
}

static size_t add_used(budget *budget, size_t size_bytes) {
    return atomic_fetch_add_explicit(&budget->used_bytes, size_bytes, memory_order_relaxed);
}

/* Reservations are paced by waiting, so they must not also make the share's other messages fail. */
static size_t unreserved_bytes(const budget *share, size_t used_bytes) {
    return used_bytes - hy_min(used_bytes, share->reserved_bytes);
}

bool hy_budget_charge(budget *budget, size_t size_bytes, hydra_status *status) {
    struct budget *whole = whole_of(budget);
    size_t share_bytes = budget->whole ? unreserved_bytes(budget, add_used(budget, size_bytes)) : 0;
    size_t used_bytes = add_used(whole, size_bytes);
    if (used_bytes + size_bytes + share_bytes <= whole->limit_bytes) {
        return true;
    }
    hy_budget_refund(budget, size_bytes);
    return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                            "cannot buffer %zu more bytes: %zu are waiting to be sent or read%s, "
                            "and max_buffered_bytes is %zu",
                            size_bytes, used_bytes,
                            share_bytes > used_bytes / 2 ? ", most of them for this connection"
                                                         : "",
                            whole->limit_bytes);
}

/* A connection's first large message comes before any connection's second. */
static bool has_room_for(budget *budget, size_t size_bytes, bool is_first) {
    struct budget *whole = whole_of(budget);
    size_t share_bytes = budget->whole ? budget->used_bytes : 0;
    size_t wanted_bytes = whole->used_bytes + share_bytes + size_bytes;
    return wanted_bytes <= (is_first ? whole->limit_bytes / 4 * 3 : whole->limit_bytes / 2);
}

bool hy_budget_reserve(budget *budget, size_t size_bytes) {
    bool is_first = atomic_fetch_add(&budget->reserved_bytes, size_bytes) == 0;
    bool is_alone = budget->whole
                        ? atomic_fetch_add(&budget->whole->reserved_bytes, size_bytes) == 0
                        : is_first;
    if (is_alone || has_room_for(budget, size_bytes, is_first)) {
        return true;
    }
    hy_budget_unreserve(budget, size_bytes);
    return false;
}

void hy_budget_unreserve(budget *budget, size_t size_bytes) {
    for (; budget; budget = budget->whole) {
        budget->reserved_bytes -= size_bytes;
    }
}

size_t hy_budget_free_bytes(budget *budget) {
    const struct budget *whole = whole_of(budget);
    return whole->limit_bytes - hy_min(whole->used_bytes, whole->limit_bytes);
}

bool hy_budget_is_tight(budget *budget) {
    return whole_of(budget)->used_bytes > whole_of(budget)->limit_bytes / 4;
}
