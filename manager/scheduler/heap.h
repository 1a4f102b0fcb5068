/* A binary heap whose items know their places, so that any of them can move or leave. */
#ifndef HYDRA_MANAGER_SCHEDULER_HEAP_H
#define HYDRA_MANAGER_SCHEDULER_HEAP_H

#include <stdbool.h>
#include <stddef.h>

/* An item's first member. Zeroed, it is in no heap. */
typedef struct heap_item {
    size_t place; /* from 1 */
} heap_item;

/* Start with only `goes_before` set. */
typedef struct heap {
    bool (*goes_before)(const void *item, const void *other);
    heap_item **items;
    size_t count;
    size_t capacity;
} heap;

/* NULL if it is empty. */
void *heap_first(const heap *heap);

/* Adds the item, or moves it to where it now belongs. */
void heap_put(heap *heap, heap_item *item);

/* Harmless for an item that is in no heap. */
void heap_remove(heap *heap, heap_item *item);

void heap_free(heap *heap);

#endif
