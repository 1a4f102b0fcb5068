/* Pauses that grow with each failure, and vary so that many clients do not act in step. */
#ifndef HYDRA_CORE_BACKOFF_H
#define HYDRA_CORE_BACKOFF_H

#include <stdint.h>

/* `first_us`, doubled `doublings` times but at most `longest_us`, less up to a third at random. */
int64_t hy_backoff_us(int64_t first_us, int64_t longest_us, unsigned doublings);

#endif
