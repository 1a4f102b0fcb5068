/* A call of ExecWithInput, which sends standard input while its owner reads the events. */
#ifndef HYDRACTL_NODES_EXEC_CALL_H
#define HYDRACTL_NODES_EXEC_CALL_H

#include "hydra/v1/management.hydra.h"

/* To stop the call, fill in `status` and return false. */
typedef bool event_handler(const Hydra__V1__ExecEvent *event, void *context, hydra_status *status);

/*
 * Makes the call, with a new request id, and returns when it has ended. Standard input is read only
 * if the request takes input. With a `terminal`, the real one's size is sent, now and as it
 * changes.
 */
bool exec_call(hydra_channel *channel, Hydra__V1__ExecRequest request, event_handler *handle,
               void *context, hydra_status *status);

#endif
