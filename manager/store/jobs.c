/* Jobs. */
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/store/private.h"

#define SELECT_JOB                                                                                 \
    "SELECT id, owner, created_ms, sealed, cancelled, task_count, finished_count, failed_count "   \
    "FROM jobs "
#define IS_ACTIVE "(NOT cancelled AND (NOT sealed OR finished_count < task_count))"

enum job_column {
    ID,
    OWNER,
    CREATED_MS,
    SEALED,
    CANCELLED,
    TASK_COUNT,
    FINISHED_COUNT,
    FAILED_COUNT
};

void store_add_job(store *store, const Hydra__V1__JobSpec *spec, request_key request,
                   store_callback *done, void *context) {
    size_t size;
    uint8_t *encoded = must(hydra_message_encode(&spec->base, &size, NULL));
    change *change = change_create(done, context);
    change_add(change, "INSERT INTO jobs (owner, request_id, created_ms) VALUES (?, ?, ?)",
               SQL_VALUES(sql_integer(request.caller), sql_text(request.id),
                          sql_integer(wall_clock_ms())));
    change_add(change, "INSERT INTO job_specs (job, spec) VALUES (last_insert_rowid(), ?)",
               SQL_VALUES(sql_blob(encoded, size)));
    free(encoded);
    writer_submit(store->writer, change);
}

void store_add_tasks(store *store, const Hydra__V1__AddTasksRequest *tasks, store_callback *done,
                     void *context) {
    change *change = change_create(done, context);
    sql_value job = sql_integer(tasks->job_id);
    int64_t task = tasks->first_task;
    for (size_t i = 0; i < tasks->n_entries; i++) {
        ProtobufCBinaryData entry = tasks->entries[i];
        change_add(change,
                   "INSERT OR IGNORE INTO tasks (job, task, entry) "
                   "SELECT id, ?, ? FROM jobs WHERE id = ? AND NOT sealed AND NOT cancelled",
                   SQL_VALUES(sql_integer(task++),
                              sql_blob(entry.len ? (void *)entry.data : "", entry.len), job));
    }
    change_add(change,
               "UPDATE jobs SET task_count = max(task_count, ?), sealed = ? "
               "WHERE id = ? AND NOT sealed AND NOT cancelled",
               SQL_VALUES(sql_integer(task - 1), sql_integer(tasks->seal), job));
    writer_submit(store->writer, change);
}

void store_cancel_job(store *store, int64_t id, store_callback *done, void *context) {
    store_write(store,
                "UPDATE jobs SET cancelled = 1 "
                "WHERE id = ? AND NOT (sealed AND finished_count = task_count)",
                SQL_VALUES(sql_integer(id)), done, context);
}

static Hydra__V1__Job__State derive_state(const Hydra__V1__Job *job, bool cancelled) {
    if (cancelled) {
        return HYDRA__V1__JOB__STATE__CANCELLED;
    }
    if (!job->sealed || job->finished_count < job->task_count) {
        return HYDRA__V1__JOB__STATE__ACTIVE;
    }
    return job->failed_count > 0 ? HYDRA__V1__JOB__STATE__FAILED : HYDRA__V1__JOB__STATE__SUCCEEDED;
}

static bool query_job(store *store, const char *sql, const sql_value *values, Hydra__V1__Job *job,
                      hydra_status *status) {
    sqlite3_stmt *row = connection_query(store->reader, sql, values, status);
    if (!row) {
        return false;
    }
    hydra__v1__job__init(job);
    job->id = sqlite3_column_int64(row, ID);
    job->owner = sqlite3_column_int64(row, OWNER);
    job->created_ms = sqlite3_column_int64(row, CREATED_MS);
    job->sealed = sqlite3_column_int(row, SEALED);
    job->task_count = sqlite3_column_int64(row, TASK_COUNT);
    job->finished_count = sqlite3_column_int64(row, FINISHED_COUNT);
    job->failed_count = sqlite3_column_int64(row, FAILED_COUNT);
    job->state = derive_state(job, sqlite3_column_int(row, CANCELLED));
    sqlite3_reset(row);
    return true;
}

bool store_get_job(store *store, int64_t id, Hydra__V1__Job *job, hydra_status *status) {
    return query_job(store, SELECT_JOB "WHERE id = ?", SQL_VALUES(sql_integer(id)), job, status);
}

bool store_find_job(store *store, request_key request, Hydra__V1__Job *job, hydra_status *status) {
    return query_job(store, SELECT_JOB "WHERE owner = ? AND request_id = ?",
                     SQL_VALUES(sql_integer(request.caller), sql_text(request.id)), job, status);
}

bool store_next_unfinished_job(store *store, int64_t after_id, Hydra__V1__Job *job,
                               hydra_status *status) {
    return query_job(store,
                     SELECT_JOB "WHERE id > ? AND NOT cancelled AND finished_count < task_count "
                                "ORDER BY id LIMIT 1",
                     SQL_VALUES(sql_integer(after_id)), job, status);
}

bool store_newest_job(store *store, job_filter filter, Hydra__V1__Job *job, hydra_status *status) {
    return query_job(store,
                     SELECT_JOB "WHERE id < ? AND ? IN (0, owner) AND (NOT ? OR " IS_ACTIVE ") "
                                "ORDER BY id DESC LIMIT 1",
                     SQL_VALUES(sql_integer(filter.before_id), sql_integer(filter.owner),
                                sql_integer(filter.only_active)),
                     job, status);
}

bool store_count_active_jobs(store *store, int32_t *count, hydra_status *status) {
    sqlite3_stmt *row =
        connection_query(store->reader, "SELECT count(*) FROM jobs WHERE " IS_ACTIVE, NULL, status);
    if (row) {
        *count = sqlite3_column_int(row, 0);
        sqlite3_reset(row);
    }
    return row != NULL;
}

Hydra__V1__JobSpec *store_get_job_spec(store *store, int64_t id, hydra_status *status) {
    sqlite3_stmt *row = connection_query(store->reader, "SELECT spec FROM job_specs WHERE job = ?",
                                         SQL_VALUES(sql_integer(id)), status);
    Hydra__V1__JobSpec *spec =
        row ? column_message(row, 0, &hydra__v1__job_spec__descriptor, status) : NULL;
    sqlite3_reset(row);
    return spec;
}
