/* The node's side of skeleton runs: the Unix socket at which its tasks ask for items. */
#ifndef HYDRA_NODE_ATTEMPTS_WORKERS_H
#define HYDRA_NODE_ATTEMPTS_WORKERS_H

#include "node/node.h"

typedef struct worker_socket worker_socket;

/*
 * Call it before any slot starts, since tasks learn of the socket, and of where Hydra is installed,
 * from the node's environment. If there can be no socket it logs why and returns NULL.
 */
worker_socket *workers_listen(node *node);

/*
 * A socket for one sandboxed attempt alone, whose every call is that attempt's. A user could pass a
 * connection on and wait for its process id to become another task's, so those are not trusted.
 */
worker_socket *workers_listen_to_one(node *node, uint64_t attempt_id, hydra_status *status);

const char *workers_file(const worker_socket *socket);

/* Before the node's channel is destroyed. Accepts NULL. */
void workers_close(worker_socket *socket);

#endif
