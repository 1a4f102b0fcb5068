/* What is kept of a task before it has a result. */
#include "cluster/program/memory.h"
#include "manager/store/private.h"

bool store_get_entry(store *store, int64_t job, int64_t task, task_entry *entry,
                     hydra_status *status) {
    sqlite3_stmt *row = connection_query(
        store->reader, "SELECT entry, details FROM entries WHERE job = ? AND task = ?",
        SQL_VALUES(sql_integer(job), sql_integer(task)), status);
    *entry = (task_entry){0};
    bool ok = row && (sqlite3_column_type(row, 1) == SQLITE_NULL ||
                      (entry->details =
                           column_message(row, 1, &hydra__v1__entry_details__descriptor, status)));
    if (ok) {
        entry->text = column_copy(row, 0);
    }
    sqlite3_reset(row);
    return ok;
}

void task_entry_free(task_entry *entry) {
    free(entry->text);
    hydra_message_free(entry->details);
    *entry = (task_entry){0};
}

bool store_get_setbacks(store *store, int64_t job, int64_t task, setbacks *found,
                        hydra_status *status) {
    sqlite3_stmt *row = connection_query(
        store->reader,
        "SELECT attempts, last_failure, failures, losses FROM setbacks WHERE job = ? AND task = ?",
        SQL_VALUES(sql_integer(job), sql_integer(task)), status);
    *found = (setbacks){0};
    if (row) {
        *found = (setbacks){sqlite3_column_int(row, 0), sqlite3_column_int(row, 1),
                            sqlite3_column_int(row, 2), sqlite3_column_int(row, 3)};
        sqlite3_reset(row);
    }
    return row || status->code == HYDRA_NOT_FOUND;
}

void store_save_setbacks(store *store, int64_t job, int64_t task, const setbacks *setbacks) {
    store_write_until_done(
        store,
        "INSERT OR REPLACE INTO setbacks (job, task, attempts, last_failure, failures, losses) "
        "SELECT id, ?, ?, ?, ?, ? FROM jobs WHERE id = ? AND NOT forgotten",
        SQL_VALUES(sql_integer(task), sql_integer(setbacks->attempts),
                   sql_integer(setbacks->last_failure), sql_integer(setbacks->failures),
                   sql_integer(setbacks->losses), sql_integer(job)),
        NULL, NULL);
}

void store_add_build_failure(store *store, int64_t job, const Hydra__V1__BuildFailure *failure) {
    change *change = change_create(NULL, NULL);
    change_add_with_message(change,
                            "INSERT OR REPLACE INTO build_failures (failure, job, node) "
                            "SELECT ?, id, ? FROM jobs WHERE id = ?",
                            &failure->base, SQL_VALUES(sql_text(failure->node), sql_integer(job)));
    writer_submit(store->writer, change);
}

Hydra__V1__BuildFailure *store_next_build_failure(store *store, int64_t job, const char *after_node,
                                                  hydra_status *status) {
    return store_read_message(
        store,
        "SELECT failure FROM build_failures WHERE job = ? AND node > coalesce(?, "
        "'') ORDER BY node LIMIT 1",
        SQL_VALUES(sql_integer(job), sql_text(after_node)), &hydra__v1__build_failure__descriptor,
        status);
}
