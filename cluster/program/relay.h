/* Passing a worker's call on toward its run's client, as both the node and the manager do. */
#ifndef HYDRA_PROGRAM_RELAY_H
#define HYDRA_PROGRAM_RELAY_H

#include <hydra/stub.h>

#include "hydra/v1/skeleton.pb-c.h"

typedef struct relay relay;

/* It must finish the call, or give it to relay_start(). */
typedef void relay_handler(hydra_call *call, void *state);

/* Adds the Items service, with its messages left encoded. A failure makes the start fail. */
void relay_serve(hydra_server *server, relay_handler *handler, void *state);

typedef struct relay_route {
    hydra_channel *channel; /* on the call's own loop */
    int64_t job;
    int64_t task;
    const char *node; /* NULL on the node, whose caller is the worker itself */

    /* Runs once, with the status of the onward call. The relay may not be used any more. */
    void (*ended)(const hydra_status *status, void *context);
    void *context;
} relay_route;

/*
 * Finishes the call when the onward one ends. Beyond flow control it holds one message each way. If
 * it returns NULL it has finished the call already, and `ended` never runs.
 */
relay *relay_start(hydra_call *call, const relay_route *route);

/* Sends news to the client, in place of any that is still waiting for room. */
void relay_tell(relay *relay, const Hydra__V1__NodeNews *news);

#endif
