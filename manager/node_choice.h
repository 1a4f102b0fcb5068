/* Turning a request's choice of nodes into the nodes. */
#ifndef HYDRA_MANAGER_NODE_CHOICE_H
#define HYDRA_MANAGER_NODE_CHOICE_H

#include "manager/nodes.h"

/* The chosen names, at least one, for hydra_nodeset_destroy(). `choice` may be NULL. */
hydra_nodeset *choose_names(const manager *manager, const Hydra__V1__NodeChoice *choice,
                            hydra_status *status);

/* For each of the names in order, its node or NULL. Free the array. */
node **nodes_named(const manager *manager, const hydra_nodeset *names);

/* The chosen nodes, in an array to free. It fails if a name is no node's. */
node **choose_nodes(const manager *manager, const Hydra__V1__NodeChoice *choice, size_t *count,
                    hydra_status *status);

#endif
