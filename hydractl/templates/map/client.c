/* The client: it sends this directory to the cluster, puts the items, and prints the results. */
#include <hydra/run.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>

#include "items.hydra.h"

#define ITEM_COUNT 10
#define NUMBERS_PER_ITEM 100000

static void print_result(const void *message, int64_t index, void *context) {
    (void)index;
    const Map__Result *result = message;
    int64_t *total = context;
    *total += result->primes;
    printf("%" PRId64 " primes up to %" PRId64 "\n", *total, result->last);
}

static void print_news(hydra_log_level level, const char *message, void *context) {
    (void)level;
    (void)context;
    fprintf(stderr, "client: %s\n", message);
}

int main(int argc, char **argv) {
    (void)argc;
    int64_t total = 0;
    hydra_run_options options = {
        .unit = dirname(argv[0]),
        .command = (const char *[]){"./worker", NULL},
        .result = print_result,
        .result_type = &map__result__descriptor,
        .keep_order = true,
        .log = print_news,
        .context = &total,
    };
    hydra_status status;
    hydra_run *run = hydra_run_start(&options, &status);
    for (int64_t i = 0; i < ITEM_COUNT; i++) {
        Map__Item item = MAP__ITEM__INIT;
        item.first = i * NUMBERS_PER_ITEM + 1;
        item.last = (i + 1) * NUMBERS_PER_ITEM;
        if (!hydra_run_put(run, &item.base)) {
            break;
        }
    }
    if (!hydra_run_finish(run, &status)) {
        fprintf(stderr, "client: %s\n", status.message);
        return 1;
    }
    return 0;
}
