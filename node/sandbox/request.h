/* Writing what a sandbox's first process is to run. */
#ifndef HYDRA_NODE_SANDBOX_REQUEST_H
#define HYDRA_NODE_SANDBOX_REQUEST_H

#include "node/sandbox/sandbox.h"

/* A file for INIT_REQUEST, or -1 with `errno`. */
int request_write(const sandbox_plan *plan, const account *account);

#endif
