/* Keeping a number of identical calls in flight, and counting how they end. */
#ifndef HYDRACTL_CALLING_LOAD_H
#define HYDRACTL_CALLING_LOAD_H

#include <hydra/stub.h>

#include "hydractl/calling/latencies.h"

#define MOST_CONCURRENCY 10000
#define CODE_COUNT (HYDRA_UNAUTHENTICATED + 1)

typedef struct load_plan {
    hydra_channel *channel;
    hydra_method method;
    hydra_call_options options;
    hydra_raw_message *requests; /* each call sends them all */
    size_t request_count;
    int64_t concurrency;
    int64_t calls;
    int64_t duration_ms;
} load_plan;

typedef struct load_results {
    int64_t calls;
    double seconds;
    int64_t failures[CODE_COUNT];
    hydra_status first_failure;

    /* Of the calls that succeeded. */
    latencies latencies;
    int64_t streamed_replies;
} load_results;

/*
 * Runs once in a program, and returns when the last call has ended. Meanwhile the first SIGINT
 * only keeps new calls from starting.
 */
const load_results *load_run(const load_plan *plan);

#endif
