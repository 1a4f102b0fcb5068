/* What the node knows of its machine, and the reports that it makes of that. */
#ifndef HYDRA_NODE_MONITOR_MONITOR_H
#define HYDRA_NODE_MONITOR_MONITOR_H

#include "node/node.h"

typedef struct monitor monitor;

/* Runs the benchmark. Call it before the loop runs and before any thread starts. */
monitor *monitor_create(node *node);

/* Runs the callbacks that are waiting. Accepts NULL. */
void monitor_destroy(monitor *monitor);

/* Reads the sensors again. `done` runs once, within about a second, and not before this returns. */
void monitor_refresh(monitor *monitor, void (*done)(void *context), void *context);

/* With the sensors' latest readings and the node's settings, for hydra_message_free(). */
Hydra__V1__Report *monitor_report(monitor *monitor);

#endif
