/* What nodes have left in a $HYDRA_HOME on this machine. */
#ifndef HYDRACTL_LOCAL_LOCAL_NODES_H
#define HYDRACTL_LOCAL_LOCAL_NODES_H

#include "cluster/token.h"
#include "hydractl/flag_words.h"

/* The directories of those that have joined a cluster, in order, for words_free(). */
words local_nodes_list(const char *home);

/* `name` is one such as NODE_CERTIFICATE_FILE. Its text is for free(), or NULL. */
bool local_node_has(const char *directory, const char *name);
char *local_node_read(const char *directory, const char *name, hydra_status *status);

/* The token that it joined with, less the secret. */
bool local_node_read_cluster(const char *directory, token *cluster, hydra_status *status);

#endif
