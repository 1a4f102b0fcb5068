/* The node's end of `hydractl cp`. */
#ifndef HYDRA_NODE_EXEC_COPYING_H
#define HYDRA_NODE_EXEC_COPYING_H

#include "node/helper.h"

void copying_serve(node *node);

/* Ends the copies that are left once the server has been destroyed. */
void copying_stop(node *node);

/* Each takes a CopyOrder's path and name. The archive is its standard input or output. */
helper_task receive_copy;
helper_task send_copy;
helper_task test_directory;

#endif
