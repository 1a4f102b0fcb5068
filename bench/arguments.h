/* The command line that the echo programs share. */
#ifndef HYDRA_BENCH_ARGUMENTS_H
#define HYDRA_BENCH_ARGUMENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum flag {
    FLAG_TLS = 1 << 0,
    FLAG_NESTED = 1 << 1,
    FLAG_STREAM = 1 << 2,
    FLAG_BULK = 1 << 3,
    FLAG_CONNECTIONS = 1 << 4,
    FLAG_WORKERS = 1 << 5,
    FLAG_HOST = 1 << 6,
    EVERY_FLAG = (1 << 7) - 1,
};

typedef struct arguments {
    bool is_server;
    uint16_t port;
    size_t bytes;
    long depth;
    double seconds;

    unsigned flags; /* those that were given */
    const char *tls_file;
    long connections;
    int workers;
    char address[sizeof "255.255.255.255:65535"];
} arguments;

/*
 * Reads `server PORT` or `client PORT BYTES DEPTH SECONDS`, followed by any of the `known` flags.
 * Wrong usage exits with status 2.
 */
arguments read_arguments(int argc, char **argv, unsigned known);

#endif
