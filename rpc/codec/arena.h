/* An arena: many small allocations that are freed together. */
#ifndef HYDRA_CODEC_ARENA_H
#define HYDRA_CODEC_ARENA_H

#include <stddef.h>
#include <stdint.h>

#define ARENA_ALIGNMENT 8

typedef struct arena_block arena_block;

typedef struct arena {
    uint8_t *next;
    uint8_t *end;
    uint8_t *first; /* the owner's storage, used before any block */
    size_t first_size;
    arena_block *blocks;
} arena;

/* `storage` may be NULL. It must be aligned for any message, and outlive the arena. */
void hy_arena_init(arena *arena, void *storage, size_t size_bytes);

static inline size_t hy_arena_round(size_t size_bytes) {
    return (size_bytes + ARENA_ALIGNMENT - 1) & ~(size_t)(ARENA_ALIGNMENT - 1);
}

void *hy_arena_allocate_from_heap(arena *arena, size_t size_bytes);

/* Returns uninitialised memory aligned to 8 bytes, or NULL. */
static inline void *hy_arena_allocate(arena *arena, size_t size_bytes) {
    /* The room is a multiple of the alignment, so what fits also fits when rounded. */
    if (!arena->next || size_bytes > (size_t)(arena->end - arena->next)) {
        return hy_arena_allocate_from_heap(arena, size_bytes);
    }
    void *memory = arena->next;
    arena->next += hy_arena_round(size_bytes);
    return memory;
}

/* Zeroed memory for `count` items, or NULL. */
void *hy_arena_allocate_zeroed(arena *arena, size_t count, size_t item_bytes);

/* What its blocks take from the heap. */
size_t hy_arena_heap_bytes(const arena *arena);

/* Frees every allocation, and leaves the arena ready for more. */
void hy_arena_reset(arena *arena);

#endif
