/*
 * Usage: replica_load TARGET first|round-robin|least-loaded read|write. Calls without pause until
 * its input ends. For each line of input, and at the end, it prints how many calls each server has
 * answered. Failed calls go to standard error.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/system/programs/replica.hydra.h"

#define CALLER_COUNT 24
#define MOST_SERVERS 16

static hydra_channel *channel;
static bool writes;
static atomic_bool is_stopping;
static atomic_ulong answer_counts[MOST_SERVERS];

static void *keep_calling(void *unused) {
    Replica__Number request = REPLICA__NUMBER__INIT;
    while (!is_stopping) {
        hydra_status status;
        Replica__Number *reply = writes ? replica_replica_write(channel, &request, NULL, &status)
                                        : replica_replica_read(channel, &request, NULL, &status);
        if (reply) {
            answer_counts[reply->value % MOST_SERVERS]++;
        } else {
            fprintf(stderr, "%s: %s\n", hydra_code_name(status.code), status.message);
        }
        hydra_message_free(reply);
    }
    return unused;
}

static void report(void) {
    for (int i = 0; i < MOST_SERVERS; i++) {
        printf("%lu ", (unsigned long)answer_counts[i]);
    }
    puts("");
    fflush(stdout);
}

static hydra_balancing balancing_named(const char *name) {
    if (!strcmp(name, "first")) {
        return HYDRA_FIRST_TO_ANSWER;
    }
    return strcmp(name, "round-robin") ? HYDRA_LEAST_LOADED : HYDRA_ROUND_ROBIN;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        return EXIT_FAILURE;
    }
    writes = !strcmp(argv[3], "write");
    channel = hydra_channel_open(
        argv[1], &(hydra_channel_options){.balancing = balancing_named(argv[2])}, NULL);
    pthread_t callers[CALLER_COUNT];
    for (int i = 0; i < CALLER_COUNT; i++) {
        if (!channel || pthread_create(&callers[i], NULL, keep_calling, NULL) != 0) {
            return EXIT_FAILURE;
        }
    }
    while (getchar() != EOF) {
        report();
    }
    is_stopping = true;
    for (int i = 0; i < CALLER_COUNT; i++) {
        pthread_join(callers[i], NULL);
    }
    report();
    hydra_channel_destroy(channel);
    return EXIT_SUCCESS;
}
