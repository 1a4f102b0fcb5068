/* Lending the client's own machine to one job, as a node that lasts only as long as the client. */
#ifndef HYDRA_CLUSTER_FALLBACK_H
#define HYDRA_CLUSTER_FALLBACK_H

#include <hydra/cluster.h>
#include <sys/types.h>

/* Zeroed, there is none. */
typedef struct fallback_node {
    pid_t process;
    int lifeline; /* the node ends and cleans up when this is closed, as by a crash */
} fallback_node;

/*
 * The job must have `local_fallback`. `channel` leads to the manager, and `options`, which may be
 * NULL, are those that it was opened with. It blocks on one call.
 */
bool hy_fallback_start(fallback_node *node, hydra_channel *channel,
                       const hydra_cluster_options *options, int64_t job, hydra_status *status);

/* Returns when the node and its tasks are gone. Harmless if there is none. */
void hy_fallback_stop(fallback_node *node);

#endif
