/* A node as the scheduler sees it: what it has free, and its grades among the others. */
#ifndef HYDRA_MANAGER_PLACING_STANDING_H
#define HYDRA_MANAGER_PLACING_STANDING_H

#include "manager/manager.h"
#include "manager/scheduler/scheduler.h"

struct node;

typedef struct standing {
    bool is_noted; /* it has changed since the scheduler was told */
    LIST_ENTRY(node) noted_link;
    size_t number; /* the scheduler's, for a member */

    capacity capacity; /* as if it were up, and its owner had taken no CPU back */
    int offered_cpus;
    bool is_graded;
    readings readings;
    grades grades;
} standing;

/* For a node that has just been added. */
void standing_start(struct node *node);

/* Call it before the node's report is replaced. */
void standing_on_report(struct node *node, const Hydra__V1__Report *report);

/* Tells the scheduler how the node stands now. */
void standing_refresh(struct node *node);

/* The CPUs that its owner has taken back. */
int standing_withdrawn_cpus(const struct node *node);

/* What tasks can have of it now. */
capacity standing_usable(const struct node *node);

/* Grades the nodes that are up, and works out their horsepower. */
void standings_regrade(manager *manager);

#endif
