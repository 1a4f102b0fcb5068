/* Reference counts for objects that several threads keep alive. */
#ifndef HYDRA_BASE_REFERENCES_H
#define HYDRA_BASE_REFERENCES_H

#include <stdatomic.h>
#include <stdbool.h>

static inline void hy_reference_add(atomic_int *references) {
    atomic_fetch_add_explicit(references, 1, memory_order_relaxed);
}

/* Returns true if that was the last one. */
static inline bool hy_reference_drop(atomic_int *references) {
    return atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

#endif
