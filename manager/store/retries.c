/* Giving a job another go at the tasks that failed or never ran. */
#include "cluster/program/memory.h"
#include "manager/store/ledger.h"

/* A gang that has failed runs whole again, so all its results count as failures. */
static void spoil_gang(change *change, sql_value job) {
    change_add(change,
               "UPDATE results SET failed = 1 WHERE job = "
               "(SELECT id FROM jobs WHERE id = ? AND gang IS NOT NULL AND failed_count > 0)",
               SQL_VALUES(job));
    change_add(change,
               "UPDATE jobs SET failed_count = finished_count "
               "WHERE id = ? AND gang IS NOT NULL AND failed_count > 0",
               SQL_VALUES(job));
    change_add(change,
               "UPDATE setbacks SET last_failure = attempts WHERE task = ? "
               "AND job = (SELECT id FROM jobs WHERE id = ? AND ended_ms IS NOT NULL)",
               SQL_VALUES(sql_integer(WHOLE_GANG), job));
}

/* The tasks go on counting their attempts, but get all their retries again. */
static void drop_failures(change *change, sql_value job) {
    change_add(
        change,
        "INSERT OR REPLACE INTO setbacks (job, task, attempts, last_failure, failures, losses) "
        "SELECT job, task, attempt, attempt, 0, 0 FROM results WHERE job = ? AND failed",
        SQL_VALUES(job));
    change_add(change,
               "UPDATE setbacks SET failures = 0, losses = 0 "
               "WHERE job = (SELECT id FROM jobs WHERE id = ? AND ended_ms IS NOT NULL)",
               SQL_VALUES(job));
    change_add(change,
               "INSERT INTO spent_attempts (job, id, is_final) SELECT job, attempt_id, 1 "
               "FROM results WHERE job = ? AND failed ON CONFLICT DO UPDATE SET is_final = 1",
               SQL_VALUES(job));
    change_add(change, "DELETE FROM results WHERE job = ? AND failed", SQL_VALUES(job));
    change_add(change, "DELETE FROM build_failures WHERE job = ?", SQL_VALUES(job));
}

typedef struct pending_retry {
    store *store;
    store_callback *done;
    void *context;
} pending_retry;

static void on_retried(const hydra_status *status, int64_t id, void *context) {
    pending_retry *retry = context;
    retry->store->pending_retry_count--;
    retry->done(status, id, retry->context);
    free(retry);
}

void store_retry_job(store *store, int64_t id, const char *unit, const char *request_id,
                     store_callback *done, void *context) {
    sql_value job = sql_integer(id);
    pending_retry *retry = allocate(1, sizeof *retry);
    *retry = (pending_retry){store, done, context};
    store->pending_retry_count++;
    change *change = change_create(on_retried, retry);
    change_add(change, "INSERT INTO job_retries (job, request_id) VALUES (?, ?)",
               SQL_VALUES(job, sql_text(request_id)));
    change_add_archive(change, id, unit);
    store_drop_failed_output(store, id, change);
    spoil_gang(change, job);
    drop_failures(change, job);
    change_add(change,
               "UPDATE jobs SET finished_count = finished_count - failed_count, failed_count = 0, "
               "stop = 0, stop_reason = NULL, ended_ms = NULL, generation = generation + 1, "
               "blameless_count = 0, is_settled = 0, unit = coalesce(?, unit) "
               "WHERE id = ? AND NOT forgotten",
               SQL_VALUES(sql_text(unit), job));
    change_end_job_if_done(change, id);
    change_hold_for_run(change, id);
    change_settle_if_ended(change, store, id, "");
    writer_submit(store->writer, change);
}
