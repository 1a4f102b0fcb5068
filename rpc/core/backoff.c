/* Jittered exponential backoff. */
#include "rpc/core/backoff.h"

#include <stdbool.h>
#include <sys/random.h>

#include "rpc/base/clock.h"

#define JITTER_DIVISOR 3

static uint32_t random_number(void) {
    uint32_t number;
    bool is_random = getrandom(&number, sizeof number, GRND_NONBLOCK) == sizeof number;
    return is_random ? number : (uint32_t)hy_now_us();
}

int64_t hy_backoff_us(int64_t first_us, int64_t longest_us, unsigned doublings) {
    int64_t pause_us = first_us;
    for (; doublings > 0 && pause_us < longest_us; doublings--) {
        pause_us *= 2;
    }
    pause_us = pause_us < longest_us ? pause_us : longest_us;
    return pause_us - random_number() % (pause_us / JITTER_DIVISOR + 1);
}
