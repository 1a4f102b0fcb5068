/* A few spare large blocks, shared by all threads. */
#include "rpc/base/block.h"

#include <pthread.h>
#include <stdlib.h>

#include "rpc/base/buffer.h"
#include "rpc/base/spares.h"

#define KEPT_COUNT 8
#define SMALLEST_LARGE_BYTES (64 * 1024)
#define LARGEST_KEPT_BYTES (4 * 1024 * 1024)

/* The kernel copies to and from the starts of pages, so data lies well away: see bytes.c. */
#define DATA_OFFSET_BYTES (PAGE_BYTES / 4)

typedef struct large_block {
    void *allocation;
    size_t size_bytes;
    uint8_t padding[DATA_OFFSET_BYTES - sizeof(void *) - sizeof(size_t)];
    uint8_t data[];
} large_block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static large_block *kept[KEPT_COUNT];
static size_t next_evicted;
static bool was_wanted;

static bool is_large(size_t size_bytes) {
    return REUSES_MEMORY && size_bytes >= SMALLEST_LARGE_BYTES;
}

/* A much larger one would take memory that no limit counts. */
static bool suits(const large_block *block, size_t size_bytes) {
    return block && block->size_bytes >= size_bytes &&
           block->size_bytes <= size_bytes + size_bytes / 4;
}

static large_block *take_kept(size_t size_bytes) {
    large_block *taken = NULL;
    pthread_mutex_lock(&lock);
    was_wanted = true;
    for (size_t i = 0; !taken && i < KEPT_COUNT; i++) {
        if (suits(kept[i], size_bytes)) {
            taken = kept[i];
            kept[i] = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return taken;
}

/*
 * glibc's aligned_alloc() cannot reuse the place of a block that it gave for the same request, so
 * with it the heap would keep growing.
 */
static large_block *create_large(size_t size_bytes) {
    if (size_bytes > SIZE_MAX - 3 * PAGE_BYTES) {
        return NULL;
    }
    size_t page_count = (sizeof(large_block) + size_bytes + PAGE_BYTES - 1) / PAGE_BYTES;
    uint8_t *allocation = malloc((page_count + 1) * PAGE_BYTES);
    if (!allocation) {
        return NULL;
    }
    large_block *block = (large_block *)(allocation + -(uintptr_t)allocation % PAGE_BYTES);
    block->allocation = allocation;
    block->size_bytes = page_count * PAGE_BYTES - sizeof *block;
    return block;
}

static void destroy_large(large_block *block) {
    free(block ? block->allocation : NULL);
}

void *hy_block_allocate(size_t size_bytes) {
    if (!is_large(size_bytes)) {
        return hy_spare_allocate(size_bytes);
    }
    large_block *block = take_kept(size_bytes);
    block = block ? block : create_large(size_bytes);
    return block ? block->data : NULL;
}

/* Returns the block that had to make way, if any. */
static large_block *keep(large_block *block) {
    pthread_mutex_lock(&lock);
    size_t slot = 0;
    while (slot < KEPT_COUNT && kept[slot]) {
        slot++;
    }
    slot = slot < KEPT_COUNT ? slot : next_evicted++ % KEPT_COUNT;
    large_block *evicted = kept[slot];
    kept[slot] = block;
    pthread_mutex_unlock(&lock);
    return evicted;
}

void hy_block_free(void *data, size_t size_bytes) {
    if (!data || !is_large(size_bytes)) {
        hy_spare_free(data, size_bytes);
        return;
    }
    large_block *block = (large_block *)((uint8_t *)data - offsetof(large_block, data));
    destroy_large(size_bytes <= LARGEST_KEPT_BYTES ? keep(block) : block);
}

void hy_blocks_trim(void) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; !was_wanted && i < KEPT_COUNT; i++) {
        destroy_large(kept[i]);
        kept[i] = NULL;
    }
    was_wanted = false;
    pthread_mutex_unlock(&lock);
}
