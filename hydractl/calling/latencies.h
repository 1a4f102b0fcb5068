/* A histogram of durations, in fixed memory, whose percentiles are within 1% at any scale. */
#ifndef HYDRACTL_CALLING_LATENCIES_H
#define HYDRACTL_CALLING_LATENCIES_H

#include <stdint.h>

/* Each doubling of the duration has 2 to this power of buckets. */
#define LATENCY_PRECISION_BITS 7
#define LATENCY_BUCKET_COUNT (64 << LATENCY_PRECISION_BITS)

/* Start with zeros. */
typedef struct latencies {
    int64_t count;
    int64_t least_ns;
    int64_t most_ns;
    double total_ns;
    int64_t buckets[LATENCY_BUCKET_COUNT];
} latencies;

void latencies_add(latencies *latencies, int64_t duration_ns);

/* The duration that `percent` of them did not exceed, or 0 if there are none. */
int64_t latencies_percentile_ns(const latencies *latencies, double percent);

#endif
