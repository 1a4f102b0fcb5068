/* A few spare large blocks, shared by all threads. */
#include "rpc/base/block.h"

#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "rpc/base/spares.h"

#define SPARE_COUNT 8
#define SMALLEST_SPARE_BYTES (64 * 1024)
#define LARGEST_SPARE_BYTES (4 * 1024 * 1024)

typedef struct spare {
    void *block;
    size_t size_bytes;
} spare;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static spare kept_blocks[SPARE_COUNT];
static size_t next_evicted;

static bool is_worth_keeping(size_t size_bytes) {
    return REUSES_MEMORY && size_bytes >= SMALLEST_SPARE_BYTES && size_bytes <= LARGEST_SPARE_BYTES;
}

void *hy_block_allocate(size_t size_bytes) {
    void *block = NULL;
    if (is_worth_keeping(size_bytes)) {
        pthread_mutex_lock(&lock);
        for (spare *each = kept_blocks; !block && each < kept_blocks + SPARE_COUNT; each++) {
            /* A much larger one would take memory that no limit counts. */
            if (each->size_bytes >= size_bytes && each->size_bytes <= size_bytes + size_bytes / 4) {
                block = each->block;
                *each = (spare){0};
            }
        }
        pthread_mutex_unlock(&lock);
    }
    return block ? block : hy_spare_allocate(size_bytes);
}

static spare *choose_slot(void) {
    for (spare *each = kept_blocks; each < kept_blocks + SPARE_COUNT; each++) {
        if (!each->block) {
            return each;
        }
    }
    return &kept_blocks[next_evicted++ % SPARE_COUNT];
}

void hy_block_free(void *block, size_t size_bytes) {
    if (!block || !is_worth_keeping(size_bytes)) {
        hy_spare_free(block, size_bytes);
        return;
    }
    spare kept = {block, malloc_usable_size(block)};
    pthread_mutex_lock(&lock);
    spare *slot = choose_slot();
    void *evicted = slot->block;
    *slot = kept;
    pthread_mutex_unlock(&lock);
    free(evicted);
}
