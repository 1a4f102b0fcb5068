/* The store's results, and the output of attempts. store.h has the rules. */
#ifndef HYDRA_MANAGER_STORE_RESULTS_H
#define HYDRA_MANAGER_STORE_RESULTS_H

#include "hydra/v1/traffic.pb-c.h"
#include "manager/store/jobs.h"

typedef enum output_stream {
    STANDARD_OUTPUT,
    STANDARD_ERROR,
    OUTPUT_FILES,
    OUTPUT_STREAM_COUNT,
} output_stream;

/* Output up to this size is kept in the result's row, which saves a file and its sync. */
#define INLINE_OUTPUT_MAX_BYTES 4096

/* What an attempt has written. Start with only the first three members set. */
typedef struct task_output {
    int64_t job;
    int64_t task;
    uint64_t attempt_id;
    uint64_t extended_id; /* the attempt with all of whose output this one's begins, or 0 */
    bool is_recorded;
    int64_t size_bytes[OUTPUT_STREAM_COUNT];
    uint8_t *inline_data[OUTPUT_STREAM_COUNT]; /* NULL if the stream is empty or in a file */
} task_output;

/* Takes up what an earlier run of the manager received, as far as that can be trusted. */
void store_resume_output(store *store, task_output *output);

/*
 * Makes an attempt's two printed streams begin with a saved guest's, unless they already do. It is
 * HYDRA_DATA_LOSS if that guest's files are gone.
 */
bool store_extend_output(store *store, task_output *output, const task_output *saved,
                         hydra_status *status);

/* A descriptor for a recorded OUTPUT_FILES that is not inline, or -1. */
int store_open_files(store *store, const task_output *output, hydra_status *status);

/* It shares the files, and has its own memory. */
task_output task_output_copy(const task_output *output);

/* A failure leaves the output as it was. */
bool store_append_output(store *store, task_output *output, output_stream stream,
                         ProtobufCBinaryData data, hydra_status *status);
bool store_read_output(store *store, const task_output *output, output_stream stream,
                       int64_t offset, ProtobufCBinaryData into, hydra_status *status);

/* Up to the last `most_bytes` of a stream, for free(). It is empty if they cannot be read. */
ProtobufCBinaryData store_read_last_output(store *store, const task_output *output,
                                           output_stream stream, size_t most_bytes);

/* Frees an attempt's memory and files. A result that was recorded from it keeps its own. */
void store_discard_output(store *store, task_output *output);

/* Frees only the memory, so that the next run of the manager can take the files up. */
void task_output_free(task_output *output);

/* Removes the files of the attempts for which `is_wanted` is false. */
void store_sweep_attempts(store *store, bool (*is_wanted)(uint64_t attempt_id, void *context),
                          void *context);

/* What an attempt counts for in its job's usage and charge. */
typedef struct spending {
    int64_t wall_ms;
    int64_t cpu_ms;
    const char *pool; /* NULL unless its node was borrowed */
} spending;

/* For an attempt that will not be its task's result. However often it is noted, it counts once. */
void store_note_spending(store *store, int64_t job, uint64_t attempt_id, spending spent);

/* Nothing that is noted for the attempt after this counts. */
void store_excuse_attempt(store *store, int64_t job, uint64_t attempt_id);

typedef struct task_result {
    task_output output;
    int64_t sequence;
    int32_t attempt;
    Hydra__V1__Outcome *outcome;
    char *node;

    /* Only for adding one. `running` is as in jobs.h, for a failure that may stop its job. */
    spending spent;
    const char *running;                   /* or NULL */
    const Hydra__V1__RankTraffic *traffic; /* likewise */
} task_result;

/*
 * Records a task's result, unless it has one or its job has ended. A write that fails is tried
 * again each second, so `done` reports a failure only when the store stops.
 */
void store_add_result(store *store, const task_result *result, store_callback *done, void *context);

/* The same for all a gang's ranks, as one change. `notice` says which failed first, or is empty. */
void store_add_gang_results(store *store, const task_result *results, size_t count,
                            const char *notice, store_callback *done, void *context);

typedef enum result_order {
    BY_SEQUENCE,
    BY_TASK,
    FAILURES_BY_TASK,
} result_order;

/* The first result whose sequence, or task, is larger than `after`. */
bool store_next_result(store *store, int64_t job, result_order order, int64_t after,
                       task_result *result, hydra_status *status);
void task_result_free(task_result *result);

/* A rank's MPI calls, for hydra_message_free(). NULL if it has no result, or that has none. */
Hydra__V1__RankTraffic *store_get_traffic(store *store, int64_t job, int64_t task);

/*
 * How far the tasks from `first` on all have results: `*last` is `first - 1` if that one has none.
 * So that it is quick, it may stop short of the next task that has none.
 */
bool store_find_finished_run(store *store, int64_t job, int64_t first, int64_t *last,
                             hydra_status *status);

#endif
