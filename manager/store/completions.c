/* The completions that the site's hook has yet to be told of. */
#include "cluster/program/memory.h"
#include "manager/store/ledger.h"

bool add_completion(connection *connection, job_record *job, hydra_status *status) {
    Hydra__V1__Job shown = job_record_describe(job);
    size_t size_bytes;
    uint8_t *encoded = must(hydra_message_encode(&shown.base, &size_bytes, NULL));
    bool ok = connection_run(connection, "INSERT INTO completions (job) VALUES (?)",
                             SQL_VALUES(sql_blob(encoded, size_bytes)), status);
    free(encoded);
    return ok;
}

bool store_get_completion(store *store, int64_t place, completion *found, hydra_status *status) {
    sqlite3_stmt *row = connection_query(
        store->reader,
        "SELECT id, failures, due_ms, job FROM completions ORDER BY due_ms, id LIMIT 1 OFFSET ?",
        SQL_VALUES(sql_integer(place)), status);
    *found = (completion){0};
    if (row) {
        int column = 0;
        found->id = sqlite3_column_int64(row, column++);
        found->failures = sqlite3_column_int(row, column++);
        found->due_ms = sqlite3_column_int64(row, column++);
        found->job = column_message(row, column, &hydra__v1__job__descriptor, status);
        sqlite3_reset(row);
    }
    return found->job != NULL;
}

bool store_count_completions(store *store, int64_t *count, hydra_status *status) {
    return store_read_integer(store, "SELECT count(*) FROM completions", NULL, count, status);
}

void store_remove_completion(store *store, int64_t id, store_callback *done, void *context) {
    store_write_until_done(store, "DELETE FROM completions WHERE id = ?",
                           SQL_VALUES(sql_integer(id)), done, context);
}

void store_postpone_completion(store *store, int64_t id, int64_t due_ms, store_callback *done,
                               void *context) {
    store_write_until_done(
        store, "UPDATE completions SET failures = failures + 1, due_ms = ? WHERE id = ?",
        SQL_VALUES(sql_integer(due_ms), sql_integer(id)), done, context);
}
