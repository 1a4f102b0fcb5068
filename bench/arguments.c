/* Reads and checks the echo programs' command line. */
#include "bench/arguments.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_BYTES (15 * 1024 * 1024)
#define MOST_DEPTH 100000
#define MOST_SECONDS 3600
#define MOST_CONNECTIONS 16000
#define MOST_WORKERS 256
#define SERVER_WORDS 3
#define CLIENT_WORDS 6
#define SERVER_ONLY FLAG_WORKERS
#define CLIENT_ONLY (FLAG_NESTED | FLAG_STREAM | FLAG_BULK | FLAG_CONNECTIONS)

static const struct flag_name {
    enum flag flag;
    const char *name;
    const char *value;
    const char *help;
} FLAGS[] = {
    {FLAG_TLS, "--tls", "PEM", "a file with a key and its self-signed certificate for the host"},
    {FLAG_HOST, "--host", "IPV4", "the server's address, instead of 127.0.0.1"},
    {FLAG_WORKERS, "--workers", "N", "server: use N worker threads instead of the main thread"},
    {FLAG_NESTED, "--nested", "", "client: echo a message of 50 fields instead of BYTES"},
    {FLAG_STREAM, "--stream", "", "client: count one stream's messages of BYTES; DEPTH is unused"},
    {FLAG_BULK, "--bulk", "", "client: time each call, beside a stream of 1 MiB messages"},
    {FLAG_CONNECTIONS, "--connections", "N", "client: keep DEPTH calls in flight on each of N"},
};
#define FLAG_COUNT (sizeof FLAGS / sizeof *FLAGS)

static _Noreturn void exit_with_usage(const char *program, unsigned known) {
    const char *flags = known ? " [FLAG]..." : "";
    fprintf(stderr, "usage: %s server PORT%s\n       %s client PORT BYTES DEPTH SECONDS%s\n",
            program, flags, program, flags);
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        if (known & FLAGS[i].flag) {
            fprintf(stderr, "  %-13s %-4s  %s\n", FLAGS[i].name, FLAGS[i].value, FLAGS[i].help);
        }
    }
    exit(2);
}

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

static void set_host(arguments *read, const char *host) {
    if (inet_pton(AF_INET, host, &(struct in_addr){0}) != 1) {
        fprintf(stderr, "--host must be an IPv4 address, not \"%s\"\n", host);
        exit(2);
    }
    snprintf(read->address, sizeof read->address, "%s:%u", host, read->port);
}

static void set_value(arguments *read, const struct flag_name *flag, const char *value) {
    if (!value) {
        fprintf(stderr, "%s needs a value: %s %s\n", flag->name, flag->name, flag->value);
        exit(2);
    }
    if (flag->flag == FLAG_TLS) {
        read->tls_file = value;
    } else if (flag->flag == FLAG_HOST) {
        set_host(read, value);
    } else if (flag->flag == FLAG_WORKERS) {
        read->workers = (int)read_number(flag->name, value, 1, MOST_WORKERS);
    } else {
        read->connections = (long)read_number(flag->name, value, 1, MOST_CONNECTIONS);
    }
}

static const struct flag_name *find_flag(const char *name, unsigned allowed) {
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        if ((allowed & FLAGS[i].flag) && !strcmp(name, FLAGS[i].name)) {
            return &FLAGS[i];
        }
    }
    return NULL;
}

static void check_combination(const arguments *read) {
    if ((read->flags & FLAG_STREAM) && (read->flags & CLIENT_ONLY) != FLAG_STREAM) {
        fprintf(stderr, "--stream makes no unary calls, so leave out the flags for them\n");
        exit(2);
    }
    if (read->depth * read->connections > MOST_DEPTH) {
        fprintf(stderr, "DEPTH times --connections must be at most %d\n", MOST_DEPTH);
        exit(2);
    }
}

arguments read_arguments(int argc, char **argv, unsigned known) {
    arguments read = {.is_server = argc >= SERVER_WORDS && !strcmp(argv[1], "server"),
                      .connections = 1};
    if (!read.is_server && !(argc >= CLIENT_WORDS && !strcmp(argv[1], "client"))) {
        exit_with_usage(argv[0], known);
    }
    read.port = (uint16_t)read_number("PORT", argv[2], 0, UINT16_MAX);
    set_host(&read, "127.0.0.1");
    if (!read.is_server) {
        read.bytes = (size_t)read_number("BYTES", argv[3], 0, MOST_BYTES);
        read.depth = (long)read_number("DEPTH", argv[4], 1, MOST_DEPTH);
        read.seconds = read_number("SECONDS", argv[5], 0.001, MOST_SECONDS);
    }
    unsigned allowed = known & ~(read.is_server ? CLIENT_ONLY : SERVER_ONLY);
    for (int i = read.is_server ? SERVER_WORDS : CLIENT_WORDS; i < argc; i++) {
        const struct flag_name *flag = find_flag(argv[i], allowed);
        if (!flag) {
            fprintf(stderr, "the %s does not take \"%s\"\n", argv[1], argv[i]);
            exit_with_usage(argv[0], known);
        }
        read.flags |= flag->flag;
        if (flag->value[0] != '\0') {
            set_value(&read, flag, argv[++i]);
        }
    }
    check_combination(&read);
    return read;
}
