/* Passing a worker's call on toward its run's client, as both the node and the manager do. */
#ifndef HYDRA_PROGRAM_RELAY_H
#define HYDRA_PROGRAM_RELAY_H

#include <hydra/stub.h>

/* It must finish the call, or give it to relay_start(). */
typedef void relay_handler(hydra_call *call, void *state);

/* Adds the Items service, with its messages left encoded. A failure makes the start fail. */
void relay_serve(hydra_server *server, relay_handler *handler, void *state);

typedef struct relay_route {
    hydra_channel *channel; /* on the call's own loop */
    int64_t job;
    int64_t task;
    const char *node; /* NULL on the node, whose caller is the worker itself */
} relay_route;

/* Finishes the call when the onward one ends. Beyond flow control it holds one message each way. */
void relay_start(hydra_call *call, const relay_route *route);

#endif
