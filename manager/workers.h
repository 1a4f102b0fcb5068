/* The skeleton workers on a node, whose clients are told how fast it is and when it wants them
 * gone. */
#ifndef HYDRA_MANAGER_WORKERS_H
#define HYDRA_MANAGER_WORKERS_H

#include "manager/nodes.h"

/* Passes the call of one of the node's workers on to its run's client, and in time finishes it. */
void workers_relay(node *node, hydra_call *call, hydra_channel *client);

/* For a node whose report, horsepower or drain has changed. */
void workers_review(node *node);

#endif
