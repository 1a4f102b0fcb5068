/* Timers in order of expiry: an intrusive pairing heap, so that starting one cannot fail. */
#ifndef HYDRA_BASE_TIMER_HEAP_H
#define HYDRA_BASE_TIMER_HEAP_H

#include <stdbool.h>
#include <stdint.h>

/* A zeroed timer is stopped. */
typedef struct timer {
    void (*expired)(struct timer *timer);
    int64_t at_us; /* 0 while stopped */
    struct timer *child;
    struct timer *sibling;
    struct timer *previous; /* the sibling before it, or the parent of a first child */
} timer;

typedef struct timer_heap {
    timer *earliest;
} timer_heap;

void hy_timer_heap_insert(timer_heap *heap, timer *added, int64_t at_us);
void hy_timer_heap_remove(timer_heap *heap, timer *removed);

static inline bool hy_timer_is_running(const timer *timer) {
    return timer->at_us != 0;
}

#endif
