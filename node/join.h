/* Joining a cluster for the first time. */
#ifndef HYDRA_NODE_JOIN_H
#define HYDRA_NODE_JOIN_H

#include "node/identity.h"
#include "node/settings.h"

/*
 * Trades the token for a certificate, and saves it in the identity. It blocks, trying again for as
 * long as the manager cannot be reached, and fails if the manager refuses. `target` may be NULL.
 */
bool join_cluster(identity *identity, const node_options *options, const token *token,
                  const char *target, hydra_status *status);

#endif
