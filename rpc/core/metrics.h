/* Counting a server's calls, and writing the counts in Prometheus's text format. */
#ifndef HYDRA_CORE_METRICS_H
#define HYDRA_CORE_METRICS_H

#include <hydra/status.h>
#include <stdalign.h>
#include <stdatomic.h>

#define CODE_COUNT (HYDRA_UNAUTHENTICATED + 1)
#define LATENCY_BUCKET_COUNT 20
#define CACHE_LINE_BYTES 64

/* One method's ended calls on one worker. Channels that serve share a method's first. */
typedef struct tally {
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t total_us;
    _Atomic uint64_t by_code[CODE_COUNT];
    _Atomic uint64_t by_latency[LATENCY_BUCKET_COUNT];
} tally;

/* Zeroed, for free(), or NULL. */
tally *hy_tallies_create(size_t count);

void hy_tally_add(tally *tallies, size_t worker_number, hydra_code code, int64_t elapsed_us);

struct registry;

/* As hydra_server_metrics(). */
char *hy_metrics_write(const struct registry *registry, hydra_status *status);

#endif
