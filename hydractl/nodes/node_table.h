/* The table of nodes that `nodes` and `top` show. */
#ifndef HYDRACTL_NODES_NODE_TABLE_H
#define HYDRACTL_NODES_NODE_TABLE_H

#include "hydra/v1/monitoring.pb-c.h"
#include "hydractl/table.h"

typedef enum node_columns {
    ONLY_USE = 1,    /* what changes from moment to moment */
    WITH_SYSTEM = 2, /* less of that, and what the node is */
} node_columns;

/* Columns for GPUs, sensors and notes appear only if some node has any. */
table node_table(const Hydra__V1__ListNodesResponse *listing, node_columns view);

const char *node_state_name(const Hydra__V1__Node *node);

#endif
