/* Lists of spare small blocks, by size. */
#include "rpc/base/spares.h"

#include <stdlib.h>

#define MOST_SPARE_BYTES (2 * 1024 * 1024)

typedef struct spare_block {
    struct spare_block *next;
} spare_block;

_Thread_local spares *hy_current_spares;

static spare_block **list_for(size_t rounded_bytes) {
    if (!REUSES_MEMORY || !hy_current_spares || rounded_bytes > LARGEST_SMALL_BYTES) {
        return NULL;
    }
    return &hy_current_spares->by_size[rounded_bytes / SPARE_STEP_BYTES];
}

void *hy_spare_allocate(size_t size_bytes) {
    size_t rounded_bytes = hy_spare_round(size_bytes);
    spare_block **list = list_for(rounded_bytes);
    spare_block *block = list ? *list : NULL;
    if (!block) {
        return malloc(rounded_bytes);
    }
    *list = block->next;
    hy_current_spares->total_bytes -= rounded_bytes;
    return block;
}

void hy_spare_free(void *block, size_t size_bytes) {
    size_t rounded_bytes = hy_spare_round(size_bytes);
    spare_block **list = list_for(rounded_bytes);
    if (!list || !block) {
        free(block);
        return;
    }
    /* Starting again also gets rid of the sizes that are no longer asked for. */
    if (hy_current_spares->total_bytes > MOST_SPARE_BYTES) {
        hy_spares_clear(hy_current_spares);
    }
    ((spare_block *)block)->next = *list;
    *list = block;
    hy_current_spares->total_bytes += rounded_bytes;
}

void hy_spares_clear(spares *spares) {
    for (spare_block **list = spares->by_size; list < spares->by_size + SPARE_SIZE_COUNT; list++) {
        for (spare_block *block; (block = *list);) {
            *list = block->next;
            free(block);
        }
    }
    spares->total_bytes = 0;
}
