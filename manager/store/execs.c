/* The execs that have been started. */
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/store/private.h"

void store_add_exec(store *store, request_key request, const detached_exec *detached,
                    store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_add(
        change,
        "INSERT INTO execs (owner, request_id, created_ms, nodes, command) VALUES (?, ?, ?, ?, ?)",
        SQL_VALUES(sql_integer(request.caller), sql_text(request.id), sql_integer(wall_clock_ms()),
                   sql_text(detached ? detached->nodes : ""),
                   sql_text(detached ? detached->command : "")));
    change_add(change, "DELETE FROM execs WHERE nodes IS NULL AND " IS_OLD_REQUEST("execs"),
               SQL_VALUES(sql_integer(REMEMBERED_REQUESTS)));
    writer_submit(store->writer, change);
}

bool store_newest_detached(store *store, int64_t newest_id, detached_exec *exec,
                           hydra_status *status) {
    sqlite3_stmt *row =
        connection_query(store->reader,
                         "SELECT id, created_ms, nodes, command FROM execs "
                         "WHERE nodes IS NOT NULL AND id <= ? ORDER BY id DESC LIMIT 1",
                         SQL_VALUES(sql_integer(newest_id)), status);
    if (!row) {
        return false;
    }
    *exec = (detached_exec){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                            column_copy(row, 2), column_copy(row, 3)};
    sqlite3_reset(row);
    return true;
}

void detached_exec_free(detached_exec *exec) {
    free(exec->nodes);
    free(exec->command);
}
