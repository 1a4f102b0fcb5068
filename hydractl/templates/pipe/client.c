/* The client: it sends this directory to the cluster, puts the items, and prints the results. */
#include <hydra/run.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>

#include "items.hydra.h"

#define MOST_CYCLES 16

static void print_result(const void *message, int64_t index, void *context) {
    (void)context;
    const Pipeline__Loudness *loudness = message;
    printf("%" PRId64 " cycles: peak %.3f\n", index, loudness->peak);
}

static void print_news(hydra_log_level level, const char *message, void *context) {
    (void)level;
    (void)context;
    fprintf(stderr, "client: %s\n", message);
}

int main(int argc, char **argv) {
    (void)argc;
    hydra_run_options options = {
        .unit = dirname(argv[0]),
        .command = (const char *[]){"./worker", NULL},
        .result = print_result,
        .result_type = &pipeline__loudness__descriptor,
        .keep_order = true,
        .log = print_news,
    };
    hydra_status status;
    hydra_run *run = hydra_run_start(&options, &status);
    Pipeline__Tone tone = PIPELINE__TONE__INIT;
    while (tone.cycles <= MOST_CYCLES && hydra_run_put(run, &tone.base)) {
        tone.cycles++;
    }
    if (!hydra_run_finish(run, &status)) {
        fprintf(stderr, "client: %s\n", status.message);
        return 1;
    }
    return 0;
}
