/* What the echo programs share, so that they are loaded and timed alike. A failure exits. */
#ifndef HYDRA_BENCH_HARNESS_H
#define HYDRA_BENCH_HARNESS_H

#include "bench/arguments.h"

/* record.txtpb, encoded. */
extern const uint8_t ENCODED_RECORD[];
extern const size_t ENCODED_RECORD_BYTES;

/* As realloc(), but never NULL. */
void *reallocate(void *memory, size_t size_bytes);

/* Bytes that vary, for free(). */
uint8_t *make_payload(size_t size_bytes);

double now_seconds(void);

/* Counts replies for the given seconds, after a warm-up that begins with the first reply. */
typedef struct stopwatch {
    double seconds;
    const char *unit;
    uint64_t calls_per_look; /* the clock is read this seldom, to stay out of the measurement */
    uint64_t calls;
    double warm_at;    /* 0 until the first reply */
    double started_at; /* 0 until the warm-up is over */
    double elapsed;
} stopwatch;

void stopwatch_start(stopwatch *stopwatch, const arguments *arguments);

/* Counts one reply. Returns false once the time is up. */
bool stopwatch_count(stopwatch *stopwatch);

/* Prints calls, or a stream's messages, per second. */
void stopwatch_print(const stopwatch *stopwatch);

/* How long each call took. Start with zeroes. */
typedef struct latencies {
    double *seconds; /* for free() */
    size_t count;
    size_t capacity;
} latencies;

void latencies_add(latencies *latencies, double seconds);

/* Prints the median and the 99th percentile of at least one call. */
void latencies_print(latencies *latencies);

#endif
