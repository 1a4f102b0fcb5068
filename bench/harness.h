/* What the echo benchmarks share, so that they are run and timed alike. A failure exits. */
#ifndef HYDRA_BENCH_HARNESS_H
#define HYDRA_BENCH_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct arguments {
    bool is_server;
    uint16_t port;
    size_t bytes;
    long depth;
    double seconds;
} arguments;

/* Reads `server PORT` or `client PORT BYTES DEPTH SECONDS`. */
arguments read_arguments(int argc, char **argv);

/* Bytes that vary, for free(). */
uint8_t *make_payload(size_t size_bytes);

/* Counts calls for the given seconds, from the first reply, so that connecting is left out. */
typedef struct stopwatch {
    double seconds;
    uint64_t calls_per_look; /* the clock is read this seldom, to stay out of the measurement */
    uint64_t calls;
    double started_at;
    double elapsed;
} stopwatch;

void stopwatch_start(stopwatch *stopwatch, const arguments *arguments);

/* Counts one reply. Returns false once the time is up. */
bool stopwatch_count(stopwatch *stopwatch);

/* Prints calls per second. */
void stopwatch_print(const stopwatch *stopwatch);

#endif
