/*
 * Usage: replica_server NUMBER LISTEN [ADVERTISE]. Prints its address. When its input ends it shuts
 * down gracefully, and prints how many writes it has run.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/system/programs/replica.hydra.h"

/* Long enough that a server under load always has calls open. */
#define WORK_NS 2000000

static Replica__Number number = REPLICA__NUMBER__INIT;
static atomic_ulong write_count;

static void work(void) {
    nanosleep(&(struct timespec){.tv_nsec = WORK_NS}, NULL);
}

static void on_write(replica_replica_write_call *call, const Replica__Number *request,
                     void *state) {
    (void)request;
    (void)state;
    write_count++;
    work();
    replica_replica_write_reply(call, &number);
}

static void on_read(replica_replica_read_call *call, const Replica__Number *request, void *state) {
    (void)request;
    (void)state;
    work();
    replica_replica_read_reply(call, &number);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        return EXIT_FAILURE;
    }
    number.value = (uint32_t)strtoul(argv[1], NULL, 10);
    hydra_status status;
    hydra_server *server = hydra_server_create(
        &(hydra_server_options){.listen = argv[2], .advertise = argv[3], .workers = 1}, &status);
    replica_replica_handlers handlers = {
        .write = on_write, .read = on_read, .blocking = {.write = true, .read = true}};
    if (!server || replica_replica_serve(server, &handlers, NULL) != HYDRA_OK ||
        !hydra_server_start(server, &status)) {
        fprintf(stderr, "cannot serve: %s\n", status.message);
        return EXIT_FAILURE;
    }
    puts(hydra_server_address(server));
    fflush(stdout);
    while (getchar() != EOF) {
    }
    hydra_server_shutdown(server, HYDRA_UNLIMITED);
    hydra_server_run(server);
    hydra_server_destroy(server);
    printf("%lu\n", (unsigned long)write_count);
    return EXIT_SUCCESS;
}
