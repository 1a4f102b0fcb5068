/* Arguments and timing for the echo benchmarks. */
#include "bench/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MOST_BYTES (15 * 1024 * 1024)
#define MOST_DEPTH 100000
#define MOST_SECONDS 3600

static double read_number(const char *name, const char *text, double least, double most) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end != '\0' || !(value >= least && value <= most)) {
        fprintf(stderr, "%s must be a number from %.10g to %.10g, not \"%s\"\n", name, least, most,
                text);
        exit(2);
    }
    return value;
}

arguments read_arguments(int argc, char **argv) {
    arguments read = {.is_server = argc == 3 && !strcmp(argv[1], "server")};
    if (!read.is_server && !(argc == 6 && !strcmp(argv[1], "client"))) {
        fprintf(stderr, "usage: %s server PORT\n       %s client PORT BYTES DEPTH SECONDS\n",
                argv[0], argv[0]);
        exit(2);
    }
    read.port = (uint16_t)read_number("PORT", argv[2], 0, UINT16_MAX);
    if (!read.is_server) {
        read.bytes = (size_t)read_number("BYTES", argv[3], 0, MOST_BYTES);
        read.depth = (long)read_number("DEPTH", argv[4], 1, MOST_DEPTH);
        read.seconds = read_number("SECONDS", argv[5], 0.001, MOST_SECONDS);
    }
    return read;
}

uint8_t *make_payload(size_t size_bytes) {
    uint8_t *payload = malloc(size_bytes + 1);
    if (!payload) {
        perror("malloc");
        exit(1);
    }
    for (size_t i = 0; i < size_bytes; i++) {
        payload[i] = (uint8_t)(i * 31 + i / 251);
    }
    return payload;
}

static double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void stopwatch_start(stopwatch *stopwatch, const arguments *arguments) {
    *stopwatch = (struct stopwatch){.seconds = arguments->seconds,
                                    .calls_per_look = (uint64_t)arguments->depth};
}

bool stopwatch_count(stopwatch *stopwatch) {
    if (stopwatch->started_at == 0) {
        stopwatch->started_at = now_seconds();
    } else if (stopwatch->elapsed < stopwatch->seconds &&
               ++stopwatch->calls % stopwatch->calls_per_look == 0) {
        stopwatch->elapsed = now_seconds() - stopwatch->started_at;
    }
    return stopwatch->elapsed < stopwatch->seconds;
}

void stopwatch_print(const stopwatch *stopwatch) {
    printf("%.0f calls/s\n", (double)stopwatch->calls / stopwatch->elapsed);
}
