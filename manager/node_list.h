/* The static node list: a file of the addresses at which nodes listen, for the manager to dial. */
#ifndef HYDRA_MANAGER_NODE_LIST_H
#define HYDRA_MANAGER_NODE_LIST_H

#include "manager/manager.h"

#define NODE_LIST_FILE "nodes.list"

typedef struct node_list node_list;

/*
 * Dials the file's nodes, and follows its changes. For NULL the file is NODE_LIST_FILE in
 * $HYDRA_HOME, which need not exist.
 */
node_list *node_list_start(manager *manager, const char *file, hydra_status *status);

/* Accepts NULL. */
void node_list_destroy(node_list *list);

#endif
