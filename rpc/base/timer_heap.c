/* A pairing heap of timers. */
#include "rpc/base/timer_heap.h"

#include <stddef.h>

/* Joins two roots, and returns the new root. */
static timer *meld(timer *a, timer *b) {
    if (!a || !b) {
        return a ? a : b;
    }
    timer *parent = b->at_us < a->at_us ? b : a;
    timer *child = parent == a ? b : a;
    child->sibling = parent->child;
    child->previous = parent;
    if (parent->child) {
        parent->child->previous = child;
    }
    parent->child = child;
    return parent;
}

/* Takes the first timer off a chain of siblings, as a root. */
static timer *take_first(timer **chain) {
    timer *first = *chain;
    if (first) {
        *chain = first->sibling;
        first->sibling = NULL;
        first->previous = NULL;
    }
    return first;
}

/* Melding neighbours in pairs first is what keeps removal logarithmic. */
static timer *meld_siblings(timer *chain) {
    timer *pairs = NULL;
    while (chain) {
        timer *first = take_first(&chain);
        timer *pair = meld(first, take_first(&chain));
        pair->sibling = pairs;
        pairs = pair;
    }
    timer *root = NULL;
    while (pairs) {
        root = meld(root, take_first(&pairs));
    }
    return root;
}

void hy_timer_heap_insert(timer_heap *heap, timer *added, int64_t at_us) {
    *added = (timer){.expired = added->expired, .at_us = at_us};
    heap->earliest = meld(heap->earliest, added);
}

void hy_timer_heap_remove(timer_heap *heap, timer *removed) {
    if (removed == heap->earliest) {
        heap->earliest = NULL;
    } else if (removed->previous->child == removed) {
        removed->previous->child = removed->sibling;
    } else {
        removed->previous->sibling = removed->sibling;
    }
    if (removed->sibling) {
        removed->sibling->previous = removed->previous;
    }
    heap->earliest = meld(heap->earliest, meld_siblings(removed->child));
    removed->at_us = 0;
}
