/*
 * Limits how often each key may do something, in a fixed amount of memory. Keys share a few
 * thousand counters by a secret hash, so no number of other keys can make one be forgotten.
 */
#ifndef HYDRA_MANAGER_PEOPLE_THROTTLE_H
#define HYDRA_MANAGER_PEOPLE_THROTTLE_H

#include <hydra/status.h>

typedef struct throttle throttle;

/* A key has `burst` turns, and gets one back each `interval_ms`. For free(). */
throttle *throttle_create(int burst, int64_t interval_ms, hydra_status *status);

/* How long it is until the key has a turn, or 0. The clock must not be negative or go back. */
int64_t throttle_wait_ms(const throttle *throttle, const char *key, int64_t now_ms);

void throttle_take(throttle *throttle, const char *key, int64_t now_ms);
void throttle_give_back(throttle *throttle, const char *key);

#endif
