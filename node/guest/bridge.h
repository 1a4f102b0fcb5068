/*
 * A connection to the manager on a runner's behalf. The runner gets only a Unix socket: one of the
 * host's network could be pointed elsewhere from inside a sandbox.
 */
#ifndef HYDRA_NODE_GUEST_BRIDGE_H
#define HYDRA_NODE_GUEST_BRIDGE_H

#include <event2/event.h>

typedef struct bridge bridge;

/*
 * `address` is numeric, with a port. Returns a socket that does not block, for the caller to close,
 * or -1. `*holder` has the bridge until either side ends, and is then set to NULL.
 */
int bridge_open(struct event_base *base, const char *address, bridge **holder);

/* Accepts NULL. */
void bridge_close(bridge *bridge);

#endif
