/* What the files about pools share. Times that end in "_at_ms" are by the monotonic clock. */
#ifndef HYDRA_MANAGER_BATCH_PRIVATE_H
#define HYDRA_MANAGER_BATCH_PRIVATE_H

#include <stdio.h>

#include "manager/batch/demand.h"
#include "manager/batch/drivers/driver.h"
#include "manager/batch/pools.h"
#include "manager/site_program.h"
#include "manager/store/pools.h"

#define ALLOCATION_STATE(name) HYDRA__V1__ALLOCATION__STATE__##name
#define POOL_MESSAGE_SIZE 1024

typedef struct allocation {
    TAILQ_ENTRY(allocation) link;
    struct pool *pool;
    Hydra__V1__Allocation record; /* its texts are the arrays below */
    char batch_job[BATCH_ID_SIZE];
    char node_name[HYDRA_NODE_NAME_SIZE];
    char host[NODE_TEXT_SIZE];
    char reason[POOL_MESSAGE_SIZE];
    node *node; /* from its joining to the allocation's end */

    int64_t counted_at_ms; /* its used time is counted up to here */
    int64_t seen_at_ms;    /* when it reached its state, or its node was last up */
    int64_t saved_at_ms;
    bool has_had_task;
    bool has_had_outcome;
    bool was_running_when_asked; /* as of the start of the list that is under way */
    bool was_listed;
    bool is_gone; /* from the batch system */
    bool has_failed;
    bool has_tried_cancel;   /* since the last list */
    int64_t cancelled_at_ms; /* first, if it has a log to read */
    bool has_log_to_read;    /* and to remove, once it is gone */
} allocation;

typedef struct pool {
    manager *manager;
    Hydra__V1__PoolSettings *settings;
    const batch_driver *driver;
    bool is_paused;
    bool is_removing;
    TAILQ_HEAD(allocation_list, allocation) allocations; /* those not over, oldest first */

    /* The times are of the allocations that have ended. */
    int64_t borrowed_cpu_ms;
    int64_t used_cpu_ms;
    int64_t total_allocations;

    int32_t failures;
    int64_t retry_ms;
    int64_t last_before_failure; /* the newest allocation as of its last failure */
    char message[POOL_MESSAGE_SIZE];
    int64_t message_ms;

    /* What its last node was like. `report` is NULL until there has been one. */
    struct {
        Hydra__V1__Report *report;
        int cpus;
        int64_t length_ms;
        int64_t learned_ms;
    } sample;

    /* As of the last review. */
    int wanted_count; /* allocations that should be on their way */
    int shortfall;    /* those of them that are yet to be submitted */
    bool has_demand;
    bool is_short;         /* tasks that it could run found no place in the plan */
    int64_t surplus_at_ms; /* since when it has had more queued than it needs, or 0 */

    /* It runs one command at a time, so no list can miss a job that is being submitted. */
    bool is_busy;
    site_program *program;
    int64_t errand_allocation; /* the id of the one that the command is about */
    int64_t listed_at_ms;
    bool has_failed_to_list;
    bool owes_list;                /* a job may be there that no allocation stands for */
    char stray_job[BATCH_ID_SIZE]; /* one such, to cancel */
    int64_t idle_cpus;             /* or -1 */
    int64_t idle_known_at_ms;
} pool;

typedef struct pools {
    pool *items[MOST_POOLS];
    size_t count;
    size_t adding_count; /* on their way to the disk */
    int64_t last_allocation;
    struct event *timer;
    int64_t reviewed_at_ms;
    uint64_t review_count;
    int64_t rivalry_at_ms; /* since when several could have taken the same tasks, or 0 */
    LIST_HEAD(, trial) trials;
} pools;

/* ---- pools.c ---- */

/* It copies the record, whose settings are complete. */
pool *pool_create(manager *manager, const Hydra__V1__Pool *record);

/* Once it is being removed and has nothing left to do. */
void pool_forget(pool *pool);
pool *pools_find(const manager *manager, const char *name);

/* Each borrows from the pool. The record leaves out the allocations that have not ended. */
Hydra__V1__Pool pool_record(pool *pool);
Hydra__V1__Pool pool_describe(pool *pool);

bool pool_may_request(const pool *pool);
void pool_note_message(pool *pool, const char *message);
void pool_note_failure(pool *pool, const char *message);
void pool_forget_failures(pool *pool);
void pool_forget_sample(pool *pool);

/* ---- review.c ---- */

/* Brings the next review forward, to as soon as is fair to other work. */
void pools_review_soon(manager *manager);

/* ---- settings.c ---- */

/* A copy with its defaults filled in, for hydra_message_free(), or NULL if it is not valid. */
Hydra__V1__PoolSettings *pool_settings_complete(const manager *manager,
                                                const Hydra__V1__PoolSettings *given,
                                                hydra_status *status);
bool pool_settings_check_numbers(const Hydra__V1__PoolSettings *settings, hydra_status *status);

/* How long a node waits for a manager that it cannot reach. */
int64_t pool_patience_ms(const Hydra__V1__PoolSettings *settings);

/* ---- script.c ---- */

/* 0 unless it is the name of one of this cluster's jobs. */
int64_t batch_name_parse(const manager *manager, const char *name);
void node_name_of(const Hydra__V1__PoolSettings *settings, int64_t allocation,
                  char name[HYDRA_NODE_NAME_SIZE]);

/* It borrows from the settings, and has no name or script. */
batch_request request_of(const Hydra__V1__PoolSettings *settings);

typedef batch_command submission_maker(const batch_driver *driver, const batch_request *request);
batch_command make_submission(const manager *manager, const Hydra__V1__PoolSettings *settings,
                              int64_t allocation, const char *token, submission_maker *make);

/* Prints the end of the log of a node that never joined, and removes it. */
batch_command make_log_command(const manager *manager, int64_t allocation);

/* ---- shell.c ---- */

/* As a shell reads them. The second is for free(). */
void write_quoted(FILE *stream, const char *word);
char *quote_words(char *const *words, size_t count);

/* Runs the command behind the pool's prefix, and frees it. As site_program_start() otherwise. */
site_program *start_command(manager *manager, const Hydra__V1__PoolSettings *settings,
                            batch_command command, site_answer_callback *answered, void *context,
                            hydra_status *status);
batch_reply reply_of(const site_answer *answer);

/* ---- allocation.c ---- */

allocation *allocation_create(pool *pool, const Hydra__V1__Allocation *record);
allocation *allocations_find(const manager *manager, int64_t id);
void allocation_set_state(allocation *allocation, Hydra__V1__Allocation__State state);
void allocation_save(allocation *allocation);

/* Brings the times in its record up to now. */
void allocation_count_time(allocation *allocation);

/* Whether it is on its way to taking tasks. */
bool allocation_is_pending(const allocation *allocation);

/* Revokes its credentials and removes its node. It then waits to be cancelled. */
void allocation_end(allocation *allocation, const char *reason);

/* The same, and its pool backs off. */
void allocation_fail(allocation *allocation, const char *reason);

/* The same for one that the batch system has taken away. */
void allocation_lose(allocation *allocation, const char *reason);

/* For one that has ended, and of which the batch system need be told nothing. Frees it. */
void allocation_close(allocation *allocation);

/* Ends it if its time is up, or its node has been missing for too long. */
void allocation_watch(allocation *allocation);

/* How long a node may count on, if the batch system gives it `granted_ms`. */
int64_t usable_length_ms(int64_t granted_ms);

/* ---- errands.c and queue.c ---- */

/* Starts the pool's next command, if one is due. */
void pool_step(pool *pool);
void pool_abandon_errand(pool *pool);
bool pool_idle_is_stale(const pool *pool);

/* Holds the pool's allocations against what the batch system lists. */
void pool_match_queue(pool *pool, const batch_jobs *jobs);

/* ---- prospects.c ---- */

/* What a new node of the pool would have, as far as that is known. */
capacity pool_shape(const pool *pool);

/* `why`, which may be NULL, gets words that follow "its node". */
bool pool_could_run(const pool *pool, job *job, hydra_status *why);

#endif
