/* Sorting jobs into classes, and jobs and nodes into memory subgroups. */
#ifndef HYDRA_MANAGER_SCHEDULER_CLASSES_H
#define HYDRA_MANAGER_SCHEDULER_CLASSES_H

#include <hydra/status.h>

#include "hydra/v1/computation.pb-c.h"
#include "hydra/v1/placement.pb-c.h"

#define NO_CLASS (-1)

bool rules_check(const Hydra__V1__Rules *rules, hydra_status *status);

/* The index of the job's class, or NO_CLASS. */
int classify(const Hydra__V1__Rules *rules, const Hydra__V1__JobSpec *spec);
int find_class(const Hydra__V1__Rules *rules, const char *name);

/* NULL if there is none of that name. */
const Hydra__V1__Subgroup *find_subgroup(const Hydra__V1__Rules *rules, const char *name);

/* A node with so much memory is in this many, from the first. A job that asks for it, in the last.
 */
size_t count_subgroups_reached(const Hydra__V1__Rules *rules, int64_t memory_bytes);

#endif
