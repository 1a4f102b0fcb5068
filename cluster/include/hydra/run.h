/*
 * The client's side of the map, map-reduce and pipe skeletons. A run starts workers on a cluster,
 * hands them items and brings back the results. <hydra/worker.h> is the workers' side, and decides
 * which skeleton it is.
 *
 * Each item yields exactly one result. It may be worked on more than once, since the items of a
 * worker that is lost go to another.
 *
 * One thread at a time may use a run. Only hydra_run_cancel() is safe from any.
 */
#ifndef HYDRA_RUN_H
#define HYDRA_RUN_H

#include <hydra/cluster.h>
#include <hydra/message.h>
#include <hydra/v1/requirements.pb-c.h>

HYDRA_BEGIN_DECLARATIONS

typedef struct hydra_run hydra_run;

/* For `overdue_ms`: twice what such a batch usually takes in this run, and 100 ms more. */
#define HYDRA_OVERDUE_AUTOMATIC (-2)

/* Only `command` is needed. Nothing is kept but `result_type`, the callbacks and `context`. */
typedef struct hydra_run_options {
    /* The worker's program and arguments, such as "./worker". NULL ends each of the three lists. */
    const char *const *command;
    const char *const *environment; /* NAME=VALUE */
    const char *const *inputs;      /* files and directories that every worker finds in its own */
    const char *unit;               /* a directory or archive, sent to each node and built there */
    const char *name;               /* for "hydractl job list" */

    /*
     * These two run on the caller's thread, inside the functions that put, wait and finish. They
     * may put items and cancel the run. `index` is the item's: the first that is put has 0.
     *
     * `result` borrows a message of `result_type`, or if that is NULL a hydra_raw_message. In
     * map-reduce it gets subtotals instead, each with the first index that it covers.
     *
     * `failure` takes its place for an item that its handler failed, or that has killed three
     * workers. If it is NULL, such an item ends the run.
     */
    void (*result)(const void *result, int64_t index, void *context);
    void (*failure)(const hydra_status *status, int64_t index, void *context);
    const ProtobufCMessageDescriptor *result_type;
    bool keep_order; /* by index, instead of as they come */

    /* Hears what the run survives or waits for, such as a worker's death. On another thread. */
    hydra_log_callback *log;
    void *context; /* for those three */

    /* What each worker needs, and holds until it ends. [one CPU, on any node] */
    const Hydra__V1__Requirements *requirements;
    /* How to choose among the nodes that have it. [the cluster's policy] */
    const Hydra__V1__Policy *policy;

    /* [as many as the cluster has room for; at most 8,000] */
    int64_t max_workers;
    /* The items that may wait before each stage, and the results after the last. [32 MiB] */
    int64_t max_queued_bytes;
    /* The manager cancels the job when it has not heard from this program for so long. [60 s] */
    int64_t client_timeout_ms;

    /*
     * A batch that has been out for this long is given to an idle worker as well, and the first
     * answer counts. A worker that is left with a batch which another has answered is killed after
     * 10 s, or when the run ends. [never]
     */
    int64_t overdue_ms;

    /*
     * As a last resort, starts workers on this machine: for an overdue batch that no node has room
     * for, and for items that have had no worker for `overdue_ms` (10 s if that is automatic, as it
     * then is by default). It runs hydra-node, from beside this program or on PATH, as a child.
     */
    bool local_fallback;

    const hydra_cluster_options *cluster; /* with no `loop` */

    /* The project that the job is for. [the user's only one] */
    const char *project;
} hydra_run_options;

HYDRA_API hydra_run *hydra_run_start_sized(const hydra_run_options *options, size_t options_size,
                                           size_t cluster_options_size,
                                           hydra_status *status) HYDRA_MUST_USE;

/*
 * Sends the files and submits the job, whose workers start as items come. End the run with
 * hydra_run_finish(). Returns NULL if an option is wrong or the manager cannot be reached; later on
 * a run waits for the manager.
 *
 * The functions below take that NULL as a run that has failed, so one check at the end is enough.
 */
static inline HYDRA_MUST_USE hydra_run *hydra_run_start(const hydra_run_options *options,
                                                        hydra_status *status) {
    return hydra_run_start_sized(options, sizeof *options, sizeof(hydra_cluster_options), status);
}

/*
 * Adds a copy of an item, of up to 15 MiB. A run's items all have one type. Except inside a
 * callback, these hand over the results that have come, and wait while the queue is full. They
 * return false once the run has failed, and hydra_run_finish() says why.
 */
HYDRA_API bool hydra_run_put(hydra_run *run, const ProtobufCMessage *item);
HYDRA_API bool hydra_run_put_bytes(hydra_run *run, const void *data, size_t size_bytes);

/*
 * Hands over results until every item so far has had its own, and keeps the workers for more.
 * Returns how many items are left after `timeout_ms`, which may be 0 or HYDRA_UNLIMITED; or -1 if
 * the run has failed.
 */
HYDRA_API int64_t hydra_run_wait(hydra_run *run, int64_t timeout_ms);

/* Makes the run fail with HYDRA_CANCELLED. Any thread, until hydra_run_finish() returns. */
HYDRA_API void hydra_run_cancel(hydra_run *run);

/* The id of the run's job, or 0 for NULL. */
HYDRA_API int64_t hydra_run_job(const hydra_run *run);

/*
 * Hands over the remaining results, ends the job and frees the run. Returns false if the run has
 * failed. For NULL it leaves `status` as hydra_run_start() set it. Never call it from a callback.
 */
HYDRA_API bool hydra_run_finish(hydra_run *run, hydra_status *status) HYDRA_MUST_USE;

HYDRA_END_DECLARATIONS

#endif
