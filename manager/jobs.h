/*
 * The jobs that have tasks to run. The store is the truth, and holds the queue: a job here is a
 * place in that queue, and the tasks taken from it whose results are not yet on disk.
 */
#ifndef HYDRA_MANAGER_JOBS_H
#define HYDRA_MANAGER_JOBS_H

#include "manager/manager.h"

typedef TAILQ_HEAD(task_list, task) task_list;

typedef struct job {
    manager *manager;
    int64_t id;
    Hydra__V1__JobSpec *spec;
    bool cancelled;

    int64_t task_count;
    int64_t last_taken;    /* the number of the last task taken from the store */
    int64_t waiting_count; /* tasks not yet taken, and lost ones */
    int64_t started_count;
    task_list lost; /* to run again */
    task_list started;
} job;

/* Picks up the jobs that were unfinished when the manager last stopped. */
bool jobs_load(manager *manager, hydra_status *status);
void jobs_free(manager *manager);

/* Catches up with a job whose tasks were added or that was cancelled. */
void jobs_update(manager *manager, const Hydra__V1__Job *record);

/* Runs the scheduler once this turn of the loop is over. */
void jobs_dispatch_soon(manager *manager);

/* How a started task comes back: to run again, or for good. */
void job_requeue(job *job, struct task *task);
void job_retire(job *job, struct task *task);

#endif
