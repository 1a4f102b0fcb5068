/* One task, from its first start until its result is on disk. */
#ifndef HYDRA_MANAGER_TASK_H
#define HYDRA_MANAGER_TASK_H

#include "manager/job.h"
#include "manager/nodes.h"
#include "manager/store/results.h"

#define DEFAULT_MAX_NODE_LOSSES 3

typedef struct task {
    TAILQ_ENTRY(task) link;
    job *job;
    int64_t number;
    setbacks setbacks;
    bool is_queued;
    bool is_recording; /* its only attempt is being written down, as its result or its save */
    struct saved_guest *save; /* NULL unless its guest has moved */

    int copy_count; /* attempts that were started because it was overdue */

    /* Two or more only then, or if a node came back after its task was given to another. */
    LIST_HEAD(, attempt) attempts;
} task;

/* Starts its next attempt. It fails only if the store cannot be used. */
bool task_start(task *task, node *node, device_set devices, hydra_status *status);

/* For its next attempt: its job's, less what its guest has had on other nodes. 0 means none. */
int64_t task_time_limit_ms(const task *task);

/* Decides what an attempt's outcome means: a result, or another attempt. */
void task_on_outcome(struct attempt *attempt);

/* For an attempt that has its outcome. It borrows from the attempt. */
task_result task_result_of(const struct attempt *attempt);

/* For one whose unit did not build: keeps the log, and keeps the job off the node. */
void task_save_build_failure(const struct attempt *attempt);

typedef enum attempt_loss {
    NEVER_RAN,
    INTERRUPTED, /* by something that cannot be the task's doing */
    LOST_WITH_NODE,
} attempt_loss;

/* For an attempt that will have no outcome. */
void task_on_loss(struct attempt *attempt, attempt_loss loss);

/* Ends an attempt that is in a user's way, and queues its task again. Only their own is charged. */
void task_displace(struct attempt *attempt, int64_t user);

/* For a manager or job that is stopping, so that no attempt's number is used again. */
void task_save_attempts(const task *task);

/* For a task whose job is over. */
void task_abandon(task *task);

/*
 * Whether one more lost node would fail it. Two such tasks never share a node, so one that kills
 * its nodes cannot take a bystander with it.
 */
bool task_is_suspect(const task *task);

#endif
