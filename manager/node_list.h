/* The static node list: a file of the addresses at which nodes listen, for the manager to dial. */
#ifndef HYDRA_MANAGER_NODE_LIST_H
#define HYDRA_MANAGER_NODE_LIST_H

#include "manager/manager.h"

#define NODE_LIST_FILE "nodes.list"
#define DEFAULT_NODE_PORT "7402"

/* Targets for hydra_server_dial(), in strcmp() order with no repeats. */
typedef struct target_list {
    char **targets;
    size_t count;
} target_list;

/* Free the list, whatever the result. A missing file is HYDRA_NOT_FOUND. */
bool target_list_read(target_list *list, const char *file, hydra_status *status);
void target_list_free(target_list *list);

typedef struct node_list node_list;

/*
 * Dials the file's nodes, and follows its changes. For NULL the file is NODE_LIST_FILE in
 * $HYDRA_HOME, which need not exist.
 */
node_list *node_list_start(manager *manager, const char *file, hydra_status *status);

/* Accepts NULL. */
void node_list_destroy(node_list *list);

#endif
