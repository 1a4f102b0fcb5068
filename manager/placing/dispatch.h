/* Keeping the scheduler told of the nodes and jobs, and starting the tasks that it places. */
#ifndef HYDRA_MANAGER_PLACING_DISPATCH_H
#define HYDRA_MANAGER_PLACING_DISPATCH_H

#include "manager/job.h"

typedef struct dispatch {
    scheduler *scheduler;
    struct node **nodes; /* by the scheduler's numbers */
    void *needs;         /* a tree, for tsearch() */
    struct event *timer;
    LIST_HEAD(, node) noted_nodes;
    LIST_HEAD(, job) noted_jobs;

    LIST_HEAD(, share) shares;
    int64_t shares_updated_ms;

    bool has_stale_grades;
    int64_t graded_ms;

    LIST_HEAD(, job) timely_jobs; /* those whose tasks can be overdue */
    struct event *timeliness_timer;
    bool is_timeliness_due;
} dispatch;

void dispatch_start(manager *manager);

/* The jobs must be gone. Accepts NULL. */
void dispatch_destroy(dispatch *dispatch);

/* Runs the scheduler once this turn of the loop is over. The others below do too. */
void dispatch_soon(manager *manager);

/* Whatever changes what a node has free, or what a job can start, must say so. */
void dispatch_note_node(struct node *node);
void dispatch_note_job(job *job);
void dispatch_note_all_jobs(manager *manager);

/* Has every job's need worked out again, as when the rules change. */
void dispatch_start_afresh(manager *manager);

/* For a job that has ended. */
void dispatch_forget_job(job *job);

/* Brings every node's standing and every job's need up to date now. */
void dispatch_catch_up(manager *manager);

/* Starts the job's next task, if it has one. Returns false after logging that it could not. */
bool dispatch_task(job *job, struct node *node, device_set devices);

#endif
