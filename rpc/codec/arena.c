/* An arena: the owner's storage first, then heap blocks of growing size. */
#include "rpc/codec/arena.h"

#include <stdalign.h>
#include <string.h>

#include "rpc/base/block.h"
#include "rpc/base/buffer.h"

#define FIRST_BLOCK_BYTES 4096
#define LARGEST_BLOCK_BYTES (1024 * 1024)
/* An allocation above this share of a block gets its own, which bounds what a block can waste. */
#define OWN_BLOCK_DIVISOR 4

struct arena_block {
    arena_block *older;
    size_t size_bytes;
    size_t next_block_bytes;
    alignas(ARENA_ALIGNMENT) uint8_t data[];
};

void hy_arena_init(arena *arena, void *storage, size_t size_bytes) {
    arena->first = storage;
    arena->first_size = size_bytes - size_bytes % ARENA_ALIGNMENT;
    arena->blocks = NULL;
    hy_arena_reset(arena);
}

void *hy_arena_allocate_from_heap(arena *arena, size_t size_bytes) {
    if (size_bytes > SIZE_MAX / 2) {
        return NULL;
    }
    size_t block_bytes = arena->blocks ? arena->blocks->next_block_bytes : FIRST_BLOCK_BYTES;
    bool shared = size_bytes <= block_bytes / OWN_BLOCK_DIVISOR;
    size_t total_bytes = sizeof(arena_block) + (shared ? block_bytes : size_bytes);
    arena_block *block = hy_block_allocate(total_bytes);
    if (!block) {
        return NULL;
    }
    block->size_bytes = total_bytes;
    block->older = arena->blocks;
    block->next_block_bytes = hy_min(2 * block_bytes, LARGEST_BLOCK_BYTES);
    arena->blocks = block;
    if (shared) {
        arena->next = block->data + hy_arena_round(size_bytes);
        arena->end = block->data + block_bytes;
    }
    return block->data;
}

void *hy_arena_allocate_zeroed(arena *arena, size_t count, size_t item_bytes) {
    size_t size_bytes;
    if (__builtin_mul_overflow(count, item_bytes, &size_bytes)) {
        return NULL;
    }
    void *memory = hy_arena_allocate(arena, size_bytes);
    return memory ? memset(memory, 0, size_bytes) : NULL;
}

size_t hy_arena_heap_bytes(const arena *arena) {
    size_t size_bytes = 0;
    for (const arena_block *block = arena->blocks; block; block = block->older) {
        size_bytes += block->size_bytes;
    }
    return size_bytes;
}

void hy_arena_reset(arena *arena) {
    while (arena->blocks) {
        arena_block *block = arena->blocks;
        arena->blocks = block->older;
        hy_block_free(block, block->size_bytes);
    }
    arena->next = arena->first;
    arena->end = arena->first ? arena->first + arena->first_size : NULL;
}
