/*
 * One active job. The store is the truth, and holds the queue: a job here is two places in that
 * queue, and the tasks taken from it whose results are not yet on disk.
 *
 * A start is not written down. Instead the store says how far tasks are released, a little ahead of
 * those that start. After a restart the released tasks are "old": a node may be running any of
 * them, so they wait until every node has said what it holds, or has lost its lease.
 */
#ifndef HYDRA_MANAGER_JOB_H
#define HYDRA_MANAGER_JOB_H

#include "manager/manager.h"
#include "manager/scheduler/scheduler.h"
#include "manager/store/jobs.h"

struct node;
typedef TAILQ_HEAD(task_list, task) task_list;

typedef struct job {
    manager *manager;
    job_record record; /* as last read */
    Hydra__V1__JobSpec *spec;
    int references; /* the manager's list's, and one for each write under way */
    bool is_over;   /* it has left that list */
    bool is_stale;  /* the store has news of it */
    LIST_ENTRY(job) stale_link;
    bool is_stopping;
    bool is_releasing;
    bool is_metered; /* it is charged, and has run since the meter last looked */
    bool is_extending_hold;
    int64_t awaited_job; /* the first of `after` that is still active, or 0 */

    int64_t next_new; /* no task from here on has started */
    int64_t next_old; /* the tasks from here to `last_old` may have no result */
    int64_t last_old;

    void *tasks_by_number; /* a tree, for tsearch() */
    task_list queued;      /* to run again */
    task_list started;
    int64_t queued_count;
    int64_t started_count;
    int64_t running_count; /* attempts that hold CPUs */
    int64_t unrecorded_failure_count;

    struct run *run;                         /* NULL unless its tasks are a skeleton's workers */
    struct virtual_cluster *virtual_cluster; /* NULL unless they are the nodes of one */
    struct gang *gang;                       /* NULL unless they are the ranks of a program */
    struct event *attention_timer;           /* NULL unless it is debugged */

    int64_t *broken_nodes; /* the ids of those on which its unit did not build */
    size_t broken_node_count;
    bool has_failed_to_build_on_pool;

    /* These are for placing/. */
    demand demand;
    struct need *need;
    struct share *share;
    struct reservation *reservation; /* NULL once that has ended */
    LIST_ENTRY(job) reservation_link;
    scheduler_job queue_place;
    bool is_noted;
    LIST_ENTRY(job) noted_link;
    bool is_timely;
    LIST_ENTRY(job) timely_link;
    struct node *fallback;     /* its client's machine, or NULL */
    int64_t stranded_since_ms; /* when no other node could run it any more, or 0 */
} job;

/* Takes `spec`. With `is_new`, none of its tasks has ever started. */
job *job_create(manager *manager, const job_record *record, Hydra__V1__JobSpec *spec, bool is_new);
job *job_retain(job *job);
void job_release(job *job);

/* Catches up with a record of a job that is still active. */
void job_update(job *job, const job_record *record);

/* Ends its attempts, but for those whose results are being written, and releases it. */
void job_end(job *job);

/* Has the store end it as failed. No task starts meanwhile. */
void job_stop_for(job *job, const char *reason);

int32_t job_max_node_losses(const job *job);

/* Whether some tasks wait to hear from nodes that may be running them. */
bool job_is_in_doubt(const job *job);

/* How many more attempts may run at once, and at most how many tasks can start now. */
int64_t job_count_room(const job *job);
int64_t job_count_startable(const job *job);

/* Whether job_suits() can be false, and whether its next task may run on the node. */
bool job_is_choosy(const job *job);
bool job_suits(const job *job, const struct node *node);

/* The next task to start. With none it returns NULL, and a status that is OK unless reading failed.
 */
struct task *job_take_task(job *job, hydra_status *status);

/* The task, if it is in memory. */
struct task *job_find_task(const job *job, int64_t number);

/* The task, brought into memory if need be; or NULL if it has a result or cannot be read. */
struct task *job_recall_task(job *job, int64_t number);

/* How a task moves between the lists, and leaves them. */
void job_note_started(job *job, struct task *task);
void job_requeue(job *job, struct task *task);
void job_remove_task(job *job, struct task *task);

bool job_failed_to_build_on(const job *job, const struct node *node);
void job_note_build_failure(job *job, const struct node *node);

/* How far ahead of their start tasks are released. */
int64_t job_release_distance(const manager *manager);
void job_release_more_if_due(job *job);

#endif
