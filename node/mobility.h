/* Noticing that the machine has slept or moved, so that the node is back without a long wait. */
#ifndef HYDRA_NODE_MOBILITY_H
#define HYDRA_NODE_MOBILITY_H

#include "node/node.h"

typedef struct mobility mobility;

/* Needs the node's channel and session. What the system will not tell, keepalive finds later. */
mobility *mobility_start(node *node);

/* Accepts NULL. */
void mobility_stop(mobility *mobility);

#endif
