/* Bringing one archive from the manager's Storage into a file. */
#ifndef HYDRA_NODE_CACHE_FETCH_H
#define HYDRA_NODE_CACHE_FETCH_H

#include "node/node.h"

typedef struct fetch fetch;

/*
 * Runs once, and never inside fetch_start(); the fetch is then no longer the caller's. The fault is
 * the node's if it is HYDRA_RESOURCE_EXHAUSTED, for a full disk, or HYDRA_UNAVAILABLE.
 */
typedef void fetch_callback(const hydra_status *status, void *context);

/*
 * The file appears whole, and only if it matches its digest. While the manager is away the fetch
 * waits, and then carries on from where it was.
 */
fetch *fetch_start(node *node, int64_t owner, const char *digest, const char *file,
                   fetch_callback *done, void *context);

/* Its callback will not run. Accepts NULL. */
void fetch_abandon(fetch *fetch);

/* Adds the NodeStorage service, by which the manager calls fetches to a multicast. */
void fetches_serve(node *node);

/* Cuts short every wait, and lets multicast be tried again, since the network may be another. */
void fetches_on_attach(node *node);

#endif
