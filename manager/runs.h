/* Skeleton runs: joining a job's workers to its client, and cancelling it once that has gone. */
#ifndef HYDRA_MANAGER_RUNS_H
#define HYDRA_MANAGER_RUNS_H

#include "cluster/program/clock.h"
#include "manager/job.h"

#define MAX_CLIENT_TIMEOUT_MS (365 * MS_PER_DAY)

typedef struct run run;

/* NULL for a job that is no run. */
run *run_create(job *job, bool is_new);

/* Accepts NULL. */
void run_destroy(run *run);

/* Adds the Skeletons and Items services. */
void runs_serve(manager *manager);

/* For a manager that is stopping: ends the clients' calls, and keeps their workers. */
void runs_suspend_all(manager *manager);

#endif
