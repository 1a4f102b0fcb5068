/* Telling the time, and waiting. */
#ifndef HYDRA_PROGRAM_CLOCK_H
#define HYDRA_PROGRAM_CLOCK_H

#include <stdint.h>
#include <sys/time.h>

#define MS_PER_SECOND 1000
#define MS_PER_DAY (24LL * 60 * 60 * MS_PER_SECOND)

int64_t monotonic_ms(void);

/* Since 1970. */
int64_t wall_clock_ms(void);

struct timeval ms_as_timeval(int64_t ms);
int64_t timeval_as_ms(struct timeval time);
void sleep_ms(int64_t ms);

/*
 * How long to wait after one more failure in a row: from 0.1 s, doubling up to 5 s, less a random
 * part so that a cluster's nodes do not all return at once. Set `*failures` to 0 after a success.
 */
int64_t backoff_ms(int *failures);

#endif
