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
    /* Only a holder can add a reference, so the last one needs no locked instruction. */
    return atomic_load_explicit(references, memory_order_acquire) == 1 ||
           atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

#endif
