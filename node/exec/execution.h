/* The NodeExecution service. */
#ifndef HYDRA_NODE_EXEC_EXECUTION_H
#define HYDRA_NODE_EXEC_EXECUTION_H

#include "node/node.h"

/* A failure makes the server's start fail. */
void execution_serve(node *node);

#endif
