/* Deleting jobs. One may have millions of rows, so it is hidden at once and deleted in parts. */
#include "manager/store/private.h"

#define ROWS_PER_SWEEP "2000"
#define DELETE_SOME(table)                                                                         \
    "DELETE FROM " table " WHERE rowid IN (SELECT rowid FROM " table                               \
    " WHERE job = ? LIMIT " ROWS_PER_SWEEP ")"

#define EXPIRED "ended_ms <= ? AND NOT forgotten AND id NOT IN (SELECT value FROM json_each(?))"

void store_forget_job(store *store, int64_t id, store_callback *done, void *context) {
    change *change = change_create(done, context);
    /* On a full disk this makes room for the rest. But a retry may be about to revive the job. */
    if (store->pending_retry_count == 0) {
        store_drop_job_output(store, id, change);
    }
    change_add(change, "UPDATE jobs SET forgotten = 1 WHERE id = ? AND ended_ms IS NOT NULL",
               SQL_VALUES(sql_integer(id)));
    writer_submit(store->writer, change);
}

bool store_forget_expired_jobs(store *store, int64_t ended_by_ms, const char *spared_ids,
                               store_callback *done, void *context) {
    const sql_value *values = SQL_VALUES(sql_integer(ended_by_ms), sql_text(spared_ids));
    int64_t id;
    if (!store_read_integer(store, "SELECT id FROM jobs WHERE " EXPIRED " LIMIT 1", values, &id,
                            NULL)) {
        return false;
    }
    store_write(store, "UPDATE jobs SET forgotten = 1 WHERE " EXPIRED, values, done, context);
    return true;
}

bool store_sweep(store *store, store_callback *done, void *context) {
    int64_t id;
    if (!store_read_integer(store, "SELECT id FROM jobs WHERE forgotten LIMIT 1", NULL, &id,
                            NULL)) {
        return false;
    }
    sql_value job = sql_integer(id);
    change *change = change_create(done, context);
    bool has_files = store_drop_job_output(store, id, change);
    change_add(change, DELETE_SOME("results"), SQL_VALUES(job));
    change_add(change, DELETE_SOME("entries"), SQL_VALUES(job));
    change_add(change, DELETE_SOME("setbacks"), SQL_VALUES(job));
    change_add(change, DELETE_SOME("spent_attempts"), SQL_VALUES(job));
    change_add(change, DELETE_SOME("job_archives"), SQL_VALUES(job));
    change_add(change,
               "DELETE FROM jobs WHERE id = ?1 AND NOT ?2 "
               "AND NOT EXISTS (SELECT 1 FROM results WHERE job = ?1) "
               "AND NOT EXISTS (SELECT 1 FROM entries WHERE job = ?1) "
               "AND NOT EXISTS (SELECT 1 FROM spent_attempts WHERE job = ?1) "
               "AND NOT EXISTS (SELECT 1 FROM setbacks WHERE job = ?1)",
               SQL_VALUES(job, sql_integer(has_files)));
    writer_submit(store->writer, change);
    return true;
}
