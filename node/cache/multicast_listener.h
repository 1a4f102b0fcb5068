/* A node's part in one multicast: hearing blocks, and reporting how far it has got. */
#ifndef HYDRA_NODE_CACHE_MULTICAST_LISTENER_H
#define HYDRA_NODE_CACHE_MULTICAST_LISTENER_H

#include "node/cache/draft.h"
#include "node/node.h"

typedef struct listener listener;

/* None runs inside a function of the listener's. */
typedef struct listener_events {
    /* Gives the draft to fill, which must outlive the listener; or NULL after abandoning it. */
    draft *(*invited)(int64_t size_bytes, void *context);
    /*
     * Runs last, after which the listener is no longer the caller's. The draft may have gaps
     * whatever the status. HYDRA_FAILED_PRECONDITION means that multicast does not reach this node.
     */
    void (*done)(const hydra_status *status, void *context);
} listener_events;

/* If it returns NULL, no event ever runs. */
listener *listener_start(node *node, const Hydra__V1__ArchiveName *archive,
                         const listener_events *events, void *context);

/* Ends it, with no further event. Accepts NULL. */
void listener_abandon(listener *listener);

#endif
