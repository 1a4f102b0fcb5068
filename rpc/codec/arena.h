/* An arena: many small allocations that are freed together. */
#ifndef HYDRA_CODEC_ARENA_H
#define HYDRA_CODEC_ARENA_H

#include <stddef.h>
#include <stdint.h>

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

/* Returns uninitialised memory aligned to 8 bytes, or NULL. */
void *hy_arena_allocate(arena *arena, size_t size_bytes);

/* Frees every allocation, and leaves the arena ready for more. */
void hy_arena_reset(arena *arena);

#endif
