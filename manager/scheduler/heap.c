/* A binary heap whose items know their places. */
#include "manager/scheduler/heap.h"

#include "cluster/program/memory.h"

void *heap_first(const heap *heap) {
    return heap->count > 0 ? heap->items[1] : NULL;
}

static void set(heap *heap, size_t place, heap_item *item) {
    heap->items[place] = item;
    item->place = place;
}

static void settle(heap *heap, size_t place, heap_item *item) {
    heap_item **items = heap->items;
    for (; place > 1 && heap->goes_before(item, items[place / 2]); place /= 2) {
        set(heap, place, items[place / 2]);
    }
    for (size_t child; (child = 2 * place) <= heap->count; place = child) {
        child += child < heap->count && heap->goes_before(items[child + 1], items[child]);
        if (!heap->goes_before(items[child], item)) {
            break;
        }
        set(heap, place, items[child]);
    }
    set(heap, place, item);
}

void heap_put(heap *heap, heap_item *item) {
    if (item->place == 0 && ++heap->count >= heap->capacity) {
        heap->capacity = 2 * heap->count;
        heap->items = must(reallocarray(heap->items, heap->capacity, sizeof(heap_item *)));
    }
    settle(heap, item->place ? item->place : heap->count, item);
}

void heap_remove(heap *heap, heap_item *item) {
    if (item->place == 0) {
        return;
    }
    heap_item *last = heap->items[heap->count--];
    if (last != item) {
        settle(heap, item->place, last);
    }
    item->place = 0;
}

void heap_free(heap *heap) {
    free(heap->items);
}
