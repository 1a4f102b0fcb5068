/* What `top` shows: the cluster at one moment, as plain text or fitted to a screen. */
#ifndef HYDRACTL_NODES_TOP_VIEW_H
#define HYDRACTL_NODES_TOP_VIEW_H

#include "hydra/v1/computation.pb-c.h"
#include "hydra/v1/monitoring.pb-c.h"
#include "hydractl/terminal.h"

typedef struct snapshot {
    Hydra__V1__ClusterStatus *cluster;
    Hydra__V1__ListNodesResponse *nodes;
    Hydra__V1__ListJobsResponse *jobs;
} snapshot;

void top_print(const snapshot *snapshot);

/*
 * Redraws the screen, with `footer` on its last line. `*first_node` is how far the nodes are
 * scrolled, and is brought into range.
 */
void top_draw(const snapshot *snapshot, terminal_size size, int *first_node, const char *footer);

#endif
