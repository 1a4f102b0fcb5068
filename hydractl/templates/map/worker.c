/* The worker: it turns each item into a result. This one counts the primes in a range. */
#include <hydra/worker.h>
#include <stdio.h>

#include "items.hydra.h"

static bool is_prime(int64_t number) {
    for (int64_t divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) {
            return false;
        }
    }
    return number >= 2;
}

static void count_primes(hydra_item *item, const void *input, void *context) {
    (void)context;
    const Map__Item *range = input;
    Map__Result result = MAP__RESULT__INIT;
    result.last = range->last;
    for (int64_t number = range->first; number <= range->last; number++) {
        result.primes += is_prime(number);
    }
    hydra_item_reply(item, &result.base);
}

int main(void) {
    /* Load here whatever all items need, and pass it as the context. */
    hydra_stage stage = {.handle = count_primes, .input_type = &map__item__descriptor};
    hydra_status status;
    if (!hydra_work(&stage, 1, NULL, &status)) {
        fprintf(stderr, "worker: %s\n", status.message);
        return 1;
    }
    return 0;
}
