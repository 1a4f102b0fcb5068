/* The ledger. */
#include "manager/store/ledger.h"

#include "cluster/program/clock.h"

purse column_purse(sqlite3_stmt *row) {
    return (purse){sqlite3_column_int64(row, 0), sqlite3_column_int(row, 1),
                   sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)};
}

/* ---- Entries ---- */

bool ledger_append(connection *connection, const posting *posting, int64_t user, int64_t amount,
                   hydra_status *status) {
    return amount == 0 ||
           connection_run(
               connection,
               "INSERT INTO ledger (time_ms, kind, project, user, job, microunits, note) "
               "VALUES (?, ?, ?, ?, ?, ?, ?)",
               SQL_VALUES(sql_integer(wall_clock_ms()), sql_integer(posting->kind),
                          sql_integer(posting->project), sql_integer(user),
                          sql_integer(posting->job), sql_integer(amount),
                          sql_text(posting->note ? posting->note : "")),
               status);
}

/* A user's entries are those of their purse, and those of their jobs that have been settled. */
#define SELECT_ENTRIES(condition)                                                                  \
    "SELECT id, time_ms, kind, (SELECT name FROM projects WHERE id = ledger.project), "            \
    "(SELECT name FROM users WHERE id = ledger.user), job, microunits, note FROM ledger "          \
    "WHERE " condition " id < ?6 AND time_ms >= ?4 AND time_ms < ?5 AND (?2 IN (0, user) OR "      \
    "EXISTS (SELECT 1 FROM usage WHERE usage.job = ledger.job AND usage.user = ?2)) "              \
    "AND (?1 IN (0, user) OR project IN " VIEWERS_OWN_PROJECTS " OR "                              \
    "user = 0 AND project IN " VIEWERS_PROJECTS ") ORDER BY id DESC LIMIT ?7"

static void add_entry(sqlite3_stmt *row, void *entries) {
    int column = 0;
    Hydra__V1__LedgerEntry entry = HYDRA__V1__LEDGER_ENTRY__INIT;
    entry.id = sqlite3_column_int64(row, column++);
    entry.time_ms = sqlite3_column_int64(row, column++);
    entry.kind = sqlite3_column_int(row, column++);
    entry.project = column_borrow(row, column++);
    entry.user = column_borrow(row, column++);
    entry.job = sqlite3_column_int64(row, column++);
    entry.microunits = sqlite3_column_int64(row, column++);
    entry.note = column_borrow(row, column);
    message_list_add_copy(entries, &entry.base);
}

bool store_list_ledger(store *store, const record_filter *filter, message_list *entries,
                       bool *has_older, hydra_status *status) {
    bool ok = connection_visit(
        store->reader, filter->project ? SELECT_ENTRIES("project = ?3 AND") : SELECT_ENTRIES(""),
        SQL_VALUES(FILTER_VALUES(filter), sql_integer(LEDGER_PAGE_SIZE + 1)), add_entry, entries,
        status);
    *has_older = entries->count > LEDGER_PAGE_SIZE;
    if (*has_older) {
        hydra_message_free(entries->items[--entries->count]);
    }
    return ok;
}
