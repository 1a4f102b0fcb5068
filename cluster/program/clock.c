/* Telling the time, and waiting. */
#include "cluster/program/clock.h"

#include <poll.h>
#include <time.h>

#include "cluster/secret.h"

#define US_PER_MS 1000
#define NS_PER_MS 1000000
#define FIRST_BACKOFF_MS 100
#define MAX_BACKOFF_MS 5000

static int64_t read_clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * MS_PER_SECOND + now.tv_nsec / NS_PER_MS;
}

int64_t monotonic_ms(void) {
    return read_clock_ms(CLOCK_MONOTONIC);
}

int64_t wall_clock_ms(void) {
    return read_clock_ms(CLOCK_REALTIME);
}

struct timeval ms_as_timeval(int64_t ms) {
    return (struct timeval){ms / MS_PER_SECOND, ms % MS_PER_SECOND * US_PER_MS};
}

int64_t timeval_as_ms(struct timeval time) {
    return (int64_t)time.tv_sec * MS_PER_SECOND + time.tv_usec / US_PER_MS;
}

void sleep_ms(int64_t ms) {
    poll(NULL, 0, (int)ms);
}

int64_t backoff_ms(int *failures) {
    int64_t limit_ms = (int64_t)FIRST_BACKOFF_MS << *failures;
    if (limit_ms < MAX_BACKOFF_MS) {
        ++*failures;
    } else {
        limit_ms = MAX_BACKOFF_MS;
    }
    uint16_t random = 0;
    hy_random(&random, sizeof random, NULL);
    return limit_ms - random % (limit_ms / 2);
}
