/* Buckets like floating-point numbers: an exponent, and a duration's leading bits. */
#include "hydractl/calling/latencies.h"

#define BUCKETS_PER_DOUBLING (1 << LATENCY_PRECISION_BITS)

static int bucket_of(int64_t duration_ns) {
    int shift = 0;
    while (duration_ns >> (shift + 1) >= BUCKETS_PER_DOUBLING) {
        shift++;
    }
    return shift * BUCKETS_PER_DOUBLING + (int)(duration_ns >> shift);
}

static int64_t shortest_in(int bucket) {
    int shift = bucket < BUCKETS_PER_DOUBLING ? 0 : bucket / BUCKETS_PER_DOUBLING - 1;
    return (int64_t)(bucket - shift * BUCKETS_PER_DOUBLING) << shift;
}

void latencies_add(latencies *latencies, int64_t duration_ns) {
    if (latencies->count++ == 0 || duration_ns < latencies->least_ns) {
        latencies->least_ns = duration_ns;
    }
    if (duration_ns > latencies->most_ns) {
        latencies->most_ns = duration_ns;
    }
    latencies->total_ns += (double)duration_ns;
    latencies->buckets[bucket_of(duration_ns)]++;
}

int64_t latencies_percentile_ns(const latencies *latencies, double percent) {
    int64_t seen = 0;
    for (int bucket = 0; seen < latencies->count; bucket++) {
        seen += latencies->buckets[bucket];
        if ((double)seen * 100 >= percent * (double)latencies->count) {
            int64_t duration_ns = shortest_in(bucket);
            return duration_ns > latencies->least_ns ? duration_ns : latencies->least_ns;
        }
    }
    return 0;
}
