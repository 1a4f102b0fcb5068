/* Telling the time, in microseconds. */
#ifndef HYDRA_BASE_CLOCK_H
#define HYDRA_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NANOSECONDS_PER_US 1000
#define MICROSECONDS_PER_MS 1000
#define MICROSECONDS_PER_SECOND 1000000

/* Monotonic. */
static inline int64_t hy_now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * MICROSECONDS_PER_SECOND + now.tv_nsec / NANOSECONDS_PER_US;
}

static inline struct timespec hy_timespec_of(int64_t at_us) {
    return (struct timespec){.tv_sec = at_us / MICROSECONDS_PER_SECOND,
                             .tv_nsec = at_us % MICROSECONDS_PER_SECOND * NANOSECONDS_PER_US};
}

#endif
