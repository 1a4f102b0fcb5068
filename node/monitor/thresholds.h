/* Withdrawing CPUs from the cluster while the machine's owner needs them. */
#ifndef HYDRA_NODE_MONITOR_THRESHOLDS_H
#define HYDRA_NODE_MONITOR_THRESHOLDS_H

#include "node/node.h"

/* The thresholds are the first CPU's. Each further CPU's are higher by 1. */
typedef struct thresholds {
    double upper;
    double lower;
    int cpus;
    int withdrawn_cpus;
    double load; /* the owner's at the last check, or NAN */
} thresholds;

/* Withdraws or returns at most one CPU, if this load and the last both call for it. */
void thresholds_check(thresholds *thresholds, double load);

/* Checks the owner's load from time to time. */
typedef struct owner_watch owner_watch;

/* Returns NULL if the node's settings have no threshold. A change sends a report. */
owner_watch *owner_watch_start(node *node, const char *root);

/* Both accept NULL. */
void owner_watch_destroy(owner_watch *watch);
void owner_watch_describe(const owner_watch *watch, Hydra__V1__Report *report);

#endif
