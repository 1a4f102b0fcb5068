/* The cluster's rules for placement: its policy, classes and subgroups. */
#ifndef HYDRA_MANAGER_PLACING_RULES_H
#define HYDRA_MANAGER_PLACING_RULES_H

#include "manager/manager.h"
#include "manager/scheduler/classes.h"

struct node;

typedef struct rules {
    Hydra__V1__Rules *message;
    hydra_nodeset **class_nodes; /* one for each class */
    bool is_changing;            /* a change is on its way to the disk */
} rules;

/* Takes them up as the store has them. If it fails, they stay as they were. */
bool rules_load(manager *manager, hydra_status *status);
void rules_destroy(rules *rules);

/* Whether a job of the class, which may be NO_CLASS, may use the node. `why` may be NULL. */
bool rules_admit(const rules *rules, int job_class, const struct node *node, hydra_status *why);

/* Adds a job that has ended to its class's history. */
void rules_remember(manager *manager, int job_class, bool has_succeeded);

#endif
