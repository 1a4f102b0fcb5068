/* The table of nodes that `nodes` and `top` show. */
#ifndef HYDRACTL_NODE_TABLE_H
#define HYDRACTL_NODE_TABLE_H

#include "hydra/v1/monitoring.pb-c.h"
#include "hydractl/table.h"

typedef enum node_columns {
    ONLY_USE,
    WITH_SYSTEM, /* also the id, architecture and operating system */
} node_columns;

/* It has a column for notes if any node has a problem or a reason for being drained. */
table node_table(const Hydra__V1__ListNodesResponse *listing, node_columns columns);

#endif
