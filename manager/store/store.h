/*
 * The manager's state on disk: an SQLite database, with large output in files beside it.
 *
 * Use it from its loop's thread only. Reads answer at once, and see what is committed. Writes copy
 * their arguments and go, in order, to a thread that commits all that are waiting together.
 */
#ifndef HYDRA_MANAGER_STORE_H
#define HYDRA_MANAGER_STORE_H

#include <hydra/loop.h>
#include <hydra/nodeset.h>

#include "cluster/secret.h"
#include "hydra/v1/computation.pb-c.h"
#include "hydra/v1/credential.pb-c.h"
#include "hydra/v1/monitoring.pb-c.h"

#define STORE_DATABASE_FILE "state.db"
#define REQUEST_ID_MAX_BYTES 128

typedef struct store store;

/* Creates or migrates the database in `directory`. It refuses one from a newer Hydra. */
store *store_open(const char *directory, hydra_loop *loop, hydra_status *status);

/* Commits what is waiting and posts its callbacks. Later writes fail at once. Accepts NULL. */
void store_stop(store *store);
void store_destroy(store *store);

/*
 * Runs on the loop once a write is on disk, or has failed and changed nothing. A name or request id
 * that is taken is HYDRA_ALREADY_EXISTS. `id` is that of the credential or job that was added.
 */
typedef void store_callback(const hydra_status *status, int64_t id, void *context);

/* Who asked for a change, and the id that they chose for it, which may be empty. */
typedef struct request_key {
    int64_t caller;
    const char *id;
} request_key;

/* Reads fail with HYDRA_NOT_FOUND when there is no such thing, and else HYDRA_UNAVAILABLE. */

/* ---- Credentials and nodes ---- */

typedef struct credential {
    int64_t id;
    Hydra__V1__Credential__Kind kind;
    Hydra__V1__Role role;
    char name[HYDRA_NODE_NAME_SIZE];
    digest proof; /* the hash of a token's secret, or of a certificate's public key */
    int64_t created_ms;
    bool revoked;
} credential;

void store_add_credential(store *store, const credential *credential, request_key request,
                          store_callback *done, void *context);
void store_revoke_credential(store *store, int64_t id, store_callback *done, void *context);
bool store_get_credential(store *store, int64_t id, credential *credential, hydra_status *status);

/* These two pass over revoked credentials. */
bool store_next_credential(store *store, int64_t after_id, credential *credential,
                           hydra_status *status);
bool store_find_node_credential(store *store, const char *name, credential *credential,
                                hydra_status *status);

/* What was last known of a node, to show while it is down. The copy is for hydra_message_free(). */
void store_save_node(store *store, const Hydra__V1__Node *node);
Hydra__V1__Node *store_get_node(store *store, int64_t id, hydra_status *status);

/* Notes that an Exec is about to run, so that it never runs again. */
void store_add_exec(store *store, request_key request, store_callback *done, void *context);

/* ---- Jobs ---- */

void store_add_job(store *store, const Hydra__V1__JobSpec *spec, request_key request,
                   store_callback *done, void *context);

/* Neither changes a job that has ended, and a sealed job takes no more tasks. */
void store_add_tasks(store *store, const Hydra__V1__AddTasksRequest *tasks, store_callback *done,
                     void *context);
void store_cancel_job(store *store, int64_t id, store_callback *done, void *context);

bool store_get_job(store *store, int64_t id, Hydra__V1__Job *job, hydra_status *status);
bool store_find_job(store *store, request_key request, Hydra__V1__Job *job, hydra_status *status);
bool store_next_unfinished_job(store *store, int64_t after_id, Hydra__V1__Job *job,
                               hydra_status *status);

typedef struct job_filter {
    int64_t before_id;
    int64_t owner; /* 0 for anyone */
    bool only_active;
} job_filter;

bool store_newest_job(store *store, job_filter filter, Hydra__V1__Job *job, hydra_status *status);
bool store_count_active_jobs(store *store, int32_t *count, hydra_status *status);

/* For hydra_message_free(). */
Hydra__V1__JobSpec *store_get_job_spec(store *store, int64_t id, hydra_status *status);

/* ---- Tasks ---- */

typedef struct attempt_id {
    int64_t job;
    int64_t task;
    int32_t number; /* from 1; 0 for a task that has never started */
} attempt_id;

/* The first task after `after_task` that has no result: its last attempt, and its entry to free. */
char *store_next_unfinished_task(store *store, int64_t job, int64_t after_task, attempt_id *last,
                                 hydra_status *status);

void store_note_attempt(store *store, attempt_id attempt);

typedef enum output_stream {
    STANDARD_OUTPUT,
    STANDARD_ERROR,
    OUTPUT_STREAM_COUNT,
} output_stream;

/* Output up to this size is kept in the task's row, which saves a file and its sync. */
#define INLINE_OUTPUT_MAX_BYTES 4096

/* What an attempt has written. Start with only `attempt` set. */
typedef struct task_output {
    attempt_id attempt;
    int64_t size_bytes[OUTPUT_STREAM_COUNT];
    uint8_t *inline_data[OUTPUT_STREAM_COUNT]; /* NULL if the stream is empty or in a file */
} task_output;

bool store_append_output(store *store, task_output *output, output_stream stream,
                         ProtobufCBinaryData data, hydra_status *status);
bool store_read_output(store *store, const task_output *output, output_stream stream,
                       int64_t offset, ProtobufCBinaryData into, hydra_status *status);

/* Frees the memory, and leaves the output empty. Discarding also removes the attempt's files. */
void task_output_free(task_output *output);
void store_discard_output(store *store, task_output *output);

/*
 * Records a task's result, unless it has one or its job is cancelled. A write that fails is tried
 * again each second, so `done` reports a failure only when the store stops.
 */
void store_add_result(store *store, const task_output *output, const Hydra__V1__Outcome *outcome,
                      const char *node, store_callback *done, void *context);

typedef struct task_result {
    task_output output;
    Hydra__V1__Outcome *outcome;
    char *entry;
    char *node;
} task_result;

/* The result of task `position`, or without `by_task` the one that was recorded in that place. */
bool store_get_result(store *store, int64_t job, int64_t position, bool by_task,
                      task_result *result, hydra_status *status);
void task_result_free(task_result *result);

#endif
