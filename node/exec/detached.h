/* The NodeDetached service. */
#ifndef HYDRA_NODE_EXEC_DETACHED_H
#define HYDRA_NODE_EXEC_DETACHED_H

#include "node/node.h"

void detached_serve(node *node);

#endif
