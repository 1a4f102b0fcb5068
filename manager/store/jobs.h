/* The store's jobs, and their tasks until those have results. store.h has the rules. */
#ifndef HYDRA_MANAGER_STORE_JOBS_H
#define HYDRA_MANAGER_STORE_JOBS_H

#include "manager/store/store.h"

#define JOB_SUMMARY_SIZE 256
#define JOB_UNIT_SIZE 65

/* The numbers are on disk. */
typedef enum job_stop {
    NOT_STOPPED = 0,
    STOPPED_BY_CANCEL = 1,
    STOPPED_BY_FAILURE = 2,
} job_stop;

typedef struct job_record {
    int64_t id;
    int64_t owner;            /* a user */
    int64_t project;          /* or 0 */
    bool is_by_administrator; /* as its owner was when it was submitted */
    int64_t created_ms;
    int64_t ended_ms; /* 0 while it is active */
    bool sealed;
    bool is_cut_short;      /* it was stopped while its tasks were still being added */
    bool forgives_failures; /* a skeleton run replaces the workers that die */
    job_stop stop;
    int32_t generation;
    int64_t task_count;
    int64_t released_through; /* no later task has ever started */
    int64_t finished_count;
    int64_t failed_count;
    int64_t blameless_count; /* of those: ranks that were only ended for another's failure */
    int64_t total_wall_ms;
    int64_t total_cpu_ms;
    int64_t peak_memory_bytes;
    int32_t cpus; /* of each task */
    int64_t time_limit_ms;
    bool is_charged; /* its project had an account when it was submitted, or last retried */
    int64_t charged_microunits;
    int64_t open_wall_ms; /* of the attempts that are over, and have not been settled */
    int64_t kvm_count;    /* of its results */
    int64_t emulated_count;
    int64_t move_count;
    Hydra__V1__GangSpec gang; /* with 0 ranks unless it is an MPI program */
    char image[HYDRA_NODE_NAME_SIZE];
    char user_name[HYDRA_NODE_NAME_SIZE];
    char project_name[HYDRA_NODE_NAME_SIZE];
    char unit[JOB_UNIT_SIZE];
    char summary[JOB_SUMMARY_SIZE];
    char stop_reason[JOB_SUMMARY_SIZE];
} job_record;

Hydra__V1__Job__State job_record_state(const job_record *job);

/* It borrows from the record. */
Hydra__V1__Job job_record_describe(job_record *record);

/* ---- Changes ---- */

/*
 * A change that gives a job more to do also holds units for that, and is HYDRA_FAILED_PRECONDITION
 * if it lacks them. One that ends a job also settles it. Its `running` lists the attempts that it
 * cuts short, as JSON: [[ID, WALL_MS, POOL], ...]. That may be empty, and POOL may be missing.
 */

/* The caller is its owner. `job` gives the rest, except for its id and what it has been through. */
void store_add_job(store *store, const job_record *job, const Hydra__V1__JobSpec *spec,
                   request_key request, store_callback *done, void *context);

/* Neither changes a job that has ended, and a sealed job takes no more tasks. */
void store_add_tasks(store *store, const Hydra__V1__AddTasksRequest *tasks, store_callback *done,
                     void *context);
void store_cancel_job(store *store, int64_t id, const char *running, store_callback *done,
                      void *context);

/* For a job that has no use for the tasks that have not run. Its results decide its state. */
void store_end_job(store *store, int64_t id, store_callback *done, void *context);

/* These two are tried until they are done. A stop is for that generation of the job alone. */
void store_stop_job(store *store, const job_record *job, const char *reason, const char *running,
                    store_callback *done, void *context);
void store_release_tasks(store *store, int64_t id, int64_t through, store_callback *done,
                         void *context);

/* As Computation.RetryJob. `unit` may be empty. */
void store_retry_job(store *store, int64_t id, const char *unit, const char *request_id,
                     store_callback *done, void *context);

/* It hides only a job that has ended. store_sweep() then deletes it. */
void store_forget_job(store *store, int64_t id, store_callback *done, void *context);

/*
 * The same for all that had ended by then, but for those in the JSON array `spared_ids`. If there
 * is none it returns false, and `done` never runs.
 */
bool store_forget_expired_jobs(store *store, int64_t ended_by_ms, const char *spared_ids,
                               store_callback *done, void *context);

/* Deletes a part of one forgotten job. If there is none it returns false, and `done` never runs. */
bool store_sweep(store *store, store_callback *done, void *context);

/* ---- Reads ---- */

bool store_get_job(store *store, int64_t id, job_record *job, hydra_status *status);
bool store_find_job(store *store, request_key request, job_record *job, hydra_status *status);
bool store_next_active_job(store *store, int64_t after_id, job_record *job, hydra_status *status);

/* What is 0 leaves nothing out. */
typedef struct record_filter {
    int64_t viewer; /* a user who is no administrator: only what they may see */
    int64_t user;
    int64_t project;
    int64_t from_ms;
    int64_t until_ms;
    int64_t before_id;
} record_filter;

#define JOB_PAGE_SIZE 100

typedef struct job_page {
    job_record jobs[JOB_PAGE_SIZE];
    size_t count;
    bool has_older;
} job_page;

/* Newest first. */
bool store_list_jobs(store *store, const record_filter *filter, Hydra__V1__Job__State state,
                     job_page *page, hydra_status *status);
bool store_newest_job(store *store, int64_t owner, job_record *job, hydra_status *status);

/* The node set of the job's recorded results, for free(). */
char *store_get_job_nodes(store *store, int64_t id, hydra_status *status);

/* For hydra_message_free(). Its unit is the first that the job had. */
Hydra__V1__JobSpec *store_get_job_spec(store *store, int64_t id, hydra_status *status);

/* ---- Tasks ---- */

typedef struct task_entry {
    char *text;
    Hydra__V1__EntryDetails *details; /* NULL if there are none */
} task_entry;

/* For a job that is not an array. */
bool store_get_entry(store *store, int64_t job, int64_t task, task_entry *entry,
                     hydra_status *status);
void task_entry_free(task_entry *entry);

/* A gang has its setbacks together, as if they were this task's. */
#define WHOLE_GANG 0

/* What a task has been through. Zeroed, it has never had to start again. */
typedef struct setbacks {
    int32_t attempts;     /* the number of the last one that ran and is over */
    int32_t last_failure; /* the number of the last one that is counted in `failures` */
    int32_t failures;
    int32_t losses;
} setbacks;

bool store_get_setbacks(store *store, int64_t job, int64_t task, setbacks *found,
                        hydra_status *status);
void store_save_setbacks(store *store, int64_t job, int64_t task, const setbacks *setbacks);

void store_add_build_failure(store *store, int64_t job, const Hydra__V1__BuildFailure *failure);

/* In the order of the nodes' names. For hydra_message_free(). */
Hydra__V1__BuildFailure *store_next_build_failure(store *store, int64_t job, const char *after_node,
                                                  hydra_status *status);

#endif
