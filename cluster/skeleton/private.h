/*
 * The inside of a run. Three threads share it, under its lock: the caller's puts items and takes
 * results (run.c), the channel's talks to the workers (exchange.c), and the keeper's looks after
 * the job (keeper.c and crew.c). No callback of the user's runs under the lock.
 */
#ifndef HYDRA_CLUSTER_SKELETON_PRIVATE_H
#define HYDRA_CLUSTER_SKELETON_PRIVATE_H

#include <hydra/run.h>
#include <pthread.h>
#include <sys/queue.h>

#include "cluster/fallback.h"
#include "cluster/skeleton/flow.h"
#include "hydra/v1/computation.hydra.h"
#include "hydra/v1/skeleton.hydra.h"

#define RUN_MAX_WORKERS 8000
#define MANAGER_CALL_TIMEOUT_MS 30000

/* One of the job's tasks. */
typedef struct crew_member {
    bool has_called;
    bool has_ended;
    /* How it ended, with its last error output, if it failed after it had called. */
    char *last_words;
} crew_member;

typedef struct crew {
    crew_member *members; /* by task number, from 1 */
    int64_t count;
    int64_t ended_count;
    int64_t all_ended_until; /* a task number */

    /* Since a worker last called. */
    int failed_rounds;
    hydra_status start_failure;
    bool round_has_failed;
    int64_t next_round_us;
} crew;

/* An item that has used up its chances, and waits for the last words of the worker that had it. */
typedef struct culprit {
    SLIST_ENTRY(culprit) link;
    item *item;
    int64_t task;
    int64_t deadline_us;
} culprit;

/* The client's own machine. It is the keeper's, for as long as that runs. */
typedef struct last_resort {
    hydra_cluster_options cluster; /* it owns its strings */
    fallback_node node;
    int64_t needed_since_us; /* or 0 */
    bool was_tried;
} last_resort;

typedef TAILQ_HEAD(exchange_list, exchange) exchange_list;

struct hydra_run {
    hydra_run_options options; /* its strings, lists and messages are gone once it has started */
    int64_t job;
    hydra_server *server;
    hydra_channel *channel;
    hydra_canceller *canceller; /* for the keeper's calls */
    pthread_t keeper;
    bool has_keeper;
    last_resort last_resort;

    /* The caller's alone. */
    bool is_in_callback;

    pthread_mutex_t lock;
    pthread_cond_t caller_wakeup;
    pthread_cond_t keeper_wakeup;
    hydra_status failure;
    bool is_ending;
    bool keeper_has_news;
    bool is_leading; /* a LeadRun call is open */

    flow flow;
    const ProtobufCMessageDescriptor *item_type;     /* NULL before the first item */
    exchange_list exchanges[BATCHES_PER_WORKER + 1]; /* by the batches that each holds */
    size_t overdue_count;                            /* batches that want an idle worker */
    bool is_stranded; /* no worker on the cluster's nodes is idle or on time */
    crew crew;
    SLIST_HEAD(, culprit) culprits;

    /* Where a batch is laid out for sending. */
    ProtobufCBinaryData batch_items[BATCH_MAX_ITEMS];
    int64_t batch_indexes[BATCH_MAX_ITEMS];
};

/* ---- state.c ---- */

/* All but the last need the lock. A run keeps its first failure. */
void hy_run_fail(hydra_run *run, hydra_code code, const char *format, ...) HYDRA_PRINTF(3, 4);
void hy_run_fail_item(hydra_run *run, item *item, const hydra_status *failure);
void hy_run_wake_keeper(hydra_run *run);

/* Returns false once the monotonic time has passed. INT64_MAX is never. */
bool hy_run_sleep(hydra_run *run, pthread_cond_t *wakeup, int64_t until_us);
void hy_run_log(const hydra_run *run, hydra_log_level level, const char *format, ...)
    HYDRA_PRINTF(3, 4);

static inline bool hy_run_has_failed(const hydra_run *run) {
    return run->failure.code != HYDRA_OK;
}

/* ---- exchange.c ---- */

void hy_exchanges_serve(hydra_run *run);

/* Sends waiting items to the workers that have room. It needs the lock. */
void hy_exchanges_feed(hydra_run *run);

/* Does what the passing of time calls for. Returns whether more workers are wanted. With the lock.
 */
bool hy_exchanges_check_time(hydra_run *run);

/* Dismisses the workers, and has those killed whose batches others have done. Without the lock. */
void hy_exchanges_end(hydra_run *run);

/* ---- submit.c ---- */

/* Sets the run's `job`. */
bool hy_run_submit(hydra_run *run, hydra_status *status);

/* Seals the job, or if the run has failed cancels it. Only once the keeper has stopped. */
void hy_run_end_job(hydra_run *run, bool has_failed);

/* ---- keeper.c ---- */

bool hy_keeper_start(hydra_run *run, hydra_status *status);
void hy_keeper_stop(hydra_run *run);

/* ---- last_resort.c. None may have the lock. ---- */

bool hy_last_resort_prepare(hydra_run *run, const hydra_cluster_options *cluster,
                            hydra_status *status);

/* Starts a node on this machine, if the run has opted in and has needed one for long enough. */
void hy_last_resort_consider(hydra_run *run, const Hydra__V1__Job *job);

/* Once the job is sealed or cancelled, or if there is none. */
void hy_last_resort_end(hydra_run *run);

/* ---- crew.c. Each needs the lock. ---- */

void hy_crew_free(hydra_run *run);
void hy_crew_note_call(hydra_run *run, int64_t task);

/* Returns whether it is news of a failure, which `description` then tells. */
bool hy_crew_note_result(hydra_run *run, const Hydra__V1__Result *result,
                         hydra_status *description);

/* Fails the item with the last words of that task, once they are known. */
void hy_crew_accuse(hydra_run *run, item *item, int64_t task);
void hy_crew_settle_culprits(hydra_run *run);

/* Decides how many tasks the job should have by now, or fails the run if its workers never start.
 */
int64_t hy_crew_plan(hydra_run *run, const Hydra__V1__Job *job, int64_t free_cpus);

/* "LEAD: TEXT", with as much of the end of the text as fits. It needs no lock. */
void hy_status_with_output(hydra_status *status, hydra_code code, const char *lead,
                           ProtobufCBinaryData output);

#endif
