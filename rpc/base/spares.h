/*
 * Small blocks that a loop keeps for its next calls, so that a warm call takes nothing from the
 * heap. They are malloc()'s, so one may be made on one thread and freed on another, or by free().
 */
#ifndef HYDRA_BASE_SPARES_H
#define HYDRA_BASE_SPARES_H

#include <stddef.h>

#include "rpc/base/reuse.h"

#define SPARE_STEP_BYTES 64
#define SPARE_SIZE_COUNT 132 /* enough for an arena's first two blocks */
#define LARGEST_SMALL_BYTES ((size_t)SPARE_STEP_BYTES * (SPARE_SIZE_COUNT - 1))

/* Zeroed, it is empty. */
typedef struct spares {
    struct spare_block *by_size[SPARE_SIZE_COUNT];
    size_t total_bytes;
} spares;

/* Those of the loop that this thread is inside, or NULL. */
extern _Thread_local spares *hy_current_spares __attribute__((tls_model("initial-exec")));

/* What a block of this size really holds. */
static inline size_t hy_spare_round(size_t size_bytes) {
    if (!REUSES_MEMORY || size_bytes > LARGEST_SMALL_BYTES) {
        return size_bytes;
    }
    return (size_bytes + SPARE_STEP_BYTES - 1) / SPARE_STEP_BYTES * SPARE_STEP_BYTES;
}

/* As malloc() and free(), for any size but 0. The block must hold hy_spare_round(size_bytes). */
void *hy_spare_allocate(size_t size_bytes);
void hy_spare_free(void *block, size_t size_bytes);

void hy_spares_clear(spares *spares);

#endif
