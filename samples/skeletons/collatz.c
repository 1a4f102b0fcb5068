/* Map: how many Collatz steps lead from each of the numbers 1 to LAST down to 1. collatz [LAST] */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "samples/skeletons/items.hydra.h"
#include "samples/skeletons/roles.h"

static void travel(hydra_item *item, const void *input, void *context) {
    (void)context;
    const Skeletons__Number *number = input;
    Skeletons__Journey journey = SKELETONS__JOURNEY__INIT;
    journey.start = number->value;
    for (uint64_t at = number->value; at > 1; at = at % 2 ? 3 * at + 1 : at / 2) {
        journey.steps++;
    }
    hydra_item_reply(item, &journey.base);
}

static void print_journey(const void *result, int64_t index, void *context) {
    (void)index;
    (void)context;
    const Skeletons__Journey *journey = result;
    printf("%" PRIu64 " %" PRIu32 "\n", journey->start, journey->steps);
}

int main(int argc, char **argv) {
    hydra_status status;
    if (is_worker(argc, argv)) {
        hydra_stage stage = {.handle = travel, .input_type = &skeletons__number__descriptor};
        return conclude(hydra_work(&stage, 1, NULL, &status), &status);
    }

    hydra_run_options options = {
        .command = worker_command(),
        .result = print_journey,
        .result_type = &skeletons__journey__descriptor,
        .keep_order = true,
    };
    hydra_run *run = hydra_run_start(&options, &status);
    uint64_t last = argc > 1 ? strtoull(argv[1], NULL, 10) : 10;
    Skeletons__Number number = SKELETONS__NUMBER__INIT;
    for (number.value = 1; number.value <= last && hydra_run_put(run, &number.base);) {
        number.value++;
    }
    return conclude(hydra_run_finish(run, &status), &status);
}
