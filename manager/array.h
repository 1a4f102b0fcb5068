/* Array jobs, whose tasks are worked out from ranges instead of being stored. */
#ifndef HYDRA_MANAGER_ARRAY_H
#define HYDRA_MANAGER_ARRAY_H

#include "manager/store/jobs.h"

/* Checks the spec's ranges, and counts their tasks. */
bool array_count_tasks(const Hydra__V1__JobSpec *spec, int64_t *count, hydra_status *status);

/* The task's index in an array, and otherwise its number. */
int64_t array_task_id(const Hydra__V1__JobSpec *spec, int64_t task);

/* A task's entry, whichever the kind of job. */
bool find_entry(store *store, int64_t job, const Hydra__V1__JobSpec *spec, int64_t task,
                task_entry *entry, hydra_status *status);

#endif
