/* Messages and timing for the echo programs. */
#include "bench/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MESSAGES_PER_LOOK 64
#define WARM_UP_SHARE 0.25 /* of the seconds that are measured */

const uint8_t ENCODED_RECORD[] = {
#include "bench/record.inc"
};
const size_t ENCODED_RECORD_BYTES = sizeof ENCODED_RECORD;

void *reallocate(void *memory, size_t size_bytes) {
    void *resized = realloc(memory, size_bytes ? size_bytes : 1);
    if (!resized) {
        perror("realloc");
        exit(1);
    }
    return resized;
}

uint8_t *make_payload(size_t size_bytes) {
    uint8_t *payload = reallocate(NULL, size_bytes);
    for (size_t i = 0; i < size_bytes; i++) {
        payload[i] = (uint8_t)(i * 31 + i / 251);
    }
    return payload;
}

double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void stopwatch_start(stopwatch *stopwatch, const arguments *arguments) {
    bool is_stream = arguments->flags & FLAG_STREAM;
    *stopwatch = (struct stopwatch){
        .seconds = arguments->seconds,
        .unit = is_stream ? "messages" : "calls",
        .calls_per_look = is_stream ? MESSAGES_PER_LOOK : (uint64_t)arguments->depth,
    };
}

/* Replies come in bursts of the depth, so the count starts and stops at the same place in one. */
static void look(stopwatch *stopwatch) {
    double now = now_seconds();
    if (stopwatch->started_at > 0) {
        stopwatch->elapsed = now - stopwatch->started_at;
    } else if (now >= stopwatch->warm_at) {
        stopwatch->started_at = now;
        stopwatch->calls = 0;
    }
}

bool stopwatch_count(stopwatch *stopwatch) {
    if (stopwatch->warm_at == 0) {
        stopwatch->warm_at = now_seconds() + WARM_UP_SHARE * stopwatch->seconds;
    } else if (stopwatch->elapsed < stopwatch->seconds &&
               ++stopwatch->calls % stopwatch->calls_per_look == 0) {
        look(stopwatch);
    }
    return stopwatch->elapsed < stopwatch->seconds;
}

void stopwatch_print(const stopwatch *stopwatch) {
    printf("%.0f %s/s\n", (double)stopwatch->calls / stopwatch->elapsed, stopwatch->unit);
}

void latencies_add(latencies *latencies, double seconds) {
    if (latencies->count == latencies->capacity) {
        latencies->capacity = 2 * latencies->capacity + 1;
        latencies->seconds = reallocate(latencies->seconds, latencies->capacity * sizeof seconds);
    }
    latencies->seconds[latencies->count++] = seconds;
}

static int compare_seconds(const void *left, const void *right) {
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

void latencies_print(latencies *latencies) {
    qsort(latencies->seconds, latencies->count, sizeof *latencies->seconds, compare_seconds);
    printf("%.3f ms p50\n", 1e3 * latencies->seconds[latencies->count / 2]);
    printf("%.3f ms p99\n", 1e3 * latencies->seconds[latencies->count * 99 / 100]);
}
