/* Limiting how often each key may do something. */
#include "manager/people/throttle.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/secret.h"

#define COUNTER_COUNT 16384

struct throttle {
    int burst;
    int64_t interval_ms;
    uint8_t salt[SECRET_BYTES];
    int64_t rested_at_ms[COUNTER_COUNT]; /* when each has all its turns back */
};

throttle *throttle_create(int burst, int64_t interval_ms, hydra_status *status) {
    throttle *throttle = allocate(1, sizeof *throttle);
    throttle->burst = burst;
    throttle->interval_ms = interval_ms;
    if (!hy_random(throttle->salt, sizeof throttle->salt, status)) {
        free(throttle);
        return NULL;
    }
    return throttle;
}

static size_t counter_of(const throttle *throttle, const char *key) {
    digest hash;
    must(HMAC(EVP_sha256(), throttle->salt, sizeof throttle->salt, (const uint8_t *)key,
              strlen(key), hash.bytes, NULL));
    size_t number;
    memcpy(&number, hash.bytes, sizeof number);
    return number % COUNTER_COUNT;
}

int64_t throttle_wait_ms(const throttle *throttle, const char *key, int64_t now_ms) {
    int64_t owed_ms = throttle->rested_at_ms[counter_of(throttle, key)] - now_ms;
    int64_t wait_ms = owed_ms - (throttle->burst - 1) * throttle->interval_ms;
    return wait_ms > 0 ? wait_ms : 0;
}

void throttle_take(throttle *throttle, const char *key, int64_t now_ms) {
    int64_t *rested_at_ms = &throttle->rested_at_ms[counter_of(throttle, key)];
    *rested_at_ms = (*rested_at_ms > now_ms ? *rested_at_ms : now_ms) + throttle->interval_ms;
}

void throttle_give_back(throttle *throttle, const char *key) {
    throttle->rested_at_ms[counter_of(throttle, key)] -= throttle->interval_ms;
}
