/*
 * Prints how many small items a second go through a map run on the current cluster, whose nodes
 * must see this program at the same path. The time includes starting the job and its workers.
 */
#include <hydra/run.h>
#include <hydra/worker.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench/echo.hydra.h"

#define WORKER_FLAG "--worker"
#define DEFAULT_ITEMS 2000000
#define ITEM_BYTES 16
#define EXIT_WRONG_USAGE 2

typedef struct tally {
    int64_t results;
    int64_t wrong_results;
} tally;

static double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void echo(hydra_item *item, const void *input, void *context) {
    (void)context;
    hydra_item_reply(item, input);
}

static void check(const void *result, int64_t index, void *context) {
    const ProtobufCBinaryData *payload = &((const Bench__Payload *)result)->data;
    tally *tally = context;
    tally->wrong_results += index != tally->results || payload->len != ITEM_BYTES ||
                            memcmp(payload->data, &index, sizeof index) != 0;
    tally->results++;
}

static bool measure(int64_t count, hydra_status *status) {
    tally tally = {0};
    char *program = realpath("/proc/self/exe", NULL);
    hydra_run_options options = {
        .command = (const char *[]){program, WORKER_FLAG, NULL},
        .result = check,
        .result_type = &bench__payload__descriptor,
        .keep_order = true,
        .context = &tally,
    };
    double started = now_seconds();
    hydra_run *run = hydra_run_start(&options, status);
    free(program);
    int64_t words[ITEM_BYTES / sizeof(int64_t)] = {0};
    Bench__Payload item = BENCH__PAYLOAD__INIT;
    item.data = (ProtobufCBinaryData){.data = (uint8_t *)words, .len = sizeof words};
    while (words[0] < count && hydra_run_put(run, &item.base)) {
        words[0]++;
    }
    if (!hydra_run_finish(run, status)) {
        return false;
    }
    if (tally.results != count || tally.wrong_results > 0) {
        return hydra_status_set(status, HYDRA_DATA_LOSS, "results were wrong or missing");
    }
    printf("%.0f\n", (double)count / (now_seconds() - started));
    return true;
}

int main(int argc, char **argv) {
    bool is_worker = argc == 2 && !strcmp(argv[1], WORKER_FLAG);
    char *end = "";
    int64_t count = argc == 2 && !is_worker ? strtoll(argv[1], &end, 10) : DEFAULT_ITEMS;
    if (argc > 2 || count < 1 || *end) {
        fputs("Usage: skeleton_items [ITEMS]\n", stderr);
        return EXIT_WRONG_USAGE;
    }
    hydra_status status;
    hydra_stage stage = {.handle = echo, .input_type = &bench__payload__descriptor};
    if (is_worker ? hydra_work(&stage, 1, NULL, &status) : measure(count, &status)) {
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "skeleton_items: %s\n", status.message);
    return EXIT_FAILURE;
}
