/* Getting the node's identity: from its state directory, or by joining a cluster. */
#ifndef HYDRA_NODE_JOIN_H
#define HYDRA_NODE_JOIN_H

#include "node/node.h"

/*
 * Claims the directory and loads the identity. The first time, it trades the token for a
 * certificate: that blocks for as long as the manager cannot be reached, and fails if it refuses.
 */
bool join_or_resume(node *node, hydra_status *status);

/* Whether it has an identity, or a token to get one with. It changes nothing, and reads no pipe. */
bool join_check(const node_options *options, hydra_status *status);

#endif
