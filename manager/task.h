/* One task, from its first start until its result is on disk. */
#ifndef HYDRA_MANAGER_TASK_H
#define HYDRA_MANAGER_TASK_H

#include "hydra/v1/node.hydra.h"
#include "manager/jobs.h"
#include "manager/nodes.h"

typedef struct task {
    TAILQ_ENTRY(task) link;
    job *job;
    char *entry;

    /* The latest attempt. */
    task_output output;
    node *node;
    uint64_t session; /* the node's, when it started */
    hydra_v1_node_execution_run_stream *stream;
    Hydra__V1__Outcome *outcome;
} task;

/* Takes `entry`. `last` is the attempt that the store last saw start. */
task *task_create(job *job, attempt_id last, char *entry);
void task_destroy(task *task);

/* Starts the next attempt. The task comes back through job_requeue() or job_retire(). */
void task_start(task *task, node *node);
void task_cancel(task *task);

#endif
