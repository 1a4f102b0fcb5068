/* Cost structures. */
#include <string.h>

#include "manager/store/ledger.h"

static bool check_cost_count(connection *connection, const void *data, hydra_status *status) {
    (void)data;
    int64_t count;
    return connection_read_integer(connection, "SELECT count(*) FROM costs", NULL, &count,
                                   status) &&
           (count <= MOST_COSTS ||
            hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                             "the cluster has its limit of %d cost structures: remove one",
                             MOST_COSTS));
}

void store_save_cost(store *store, const Hydra__V1__Cost *cost, store_callback *done,
                     void *context) {
    change *change = change_create(done, context);
    change_add(change,
               "INSERT INTO costs (name, description, normal_rate, overrun_rate) "
               "VALUES (?1, ?2, ?3, ?4) "
               "ON CONFLICT DO UPDATE SET description = ?2, normal_rate = ?3, overrun_rate = ?4",
               SQL_VALUES(sql_text(cost->name), sql_text(cost->description),
                          sql_integer(cost->normal_rate_microunits),
                          sql_integer(cost->overrun_rate_microunits)));
    change_add_work(change, check_cost_count, NULL, 0);
    writer_submit(store->writer, change);
}

static bool check_cost_exists(connection *connection, const void *name, hydra_status *status) {
    int64_t count;
    return connection_read_integer(connection, "SELECT count(*) FROM costs WHERE name = ?",
                                   SQL_VALUES(sql_text(name)), &count, status) &&
           (count > 0 ||
            hydra_status_set(status, HYDRA_NOT_FOUND,
                             "there is no cost structure %s: see \"hydractl cost list\"",
                             (const char *)name));
}

void change_require_cost(change *change, const char *name) {
    change_add_work(change, check_cost_exists, name, strlen(name) + 1);
}

static bool check_cost_is_unused(connection *connection, const void *name, hydra_status *status) {
    sqlite3_stmt *row = connection_query(
        connection, "SELECT name FROM accounts JOIN projects ON id = project WHERE cost = ?",
        SQL_VALUES(sql_text(name)), status);
    if (row) {
        hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                         "project %s uses the cost structure %s: give it another first",
                         column_borrow(row, 0), (const char *)name);
        sqlite3_reset(row);
        return false;
    }
    return status->code == HYDRA_NOT_FOUND;
}

void store_remove_cost(store *store, const char *name, store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_require_cost(change, name);
    change_add_work(change, check_cost_is_unused, name, strlen(name) + 1);
    change_add(change, "DELETE FROM costs WHERE name = ?", SQL_VALUES(sql_text(name)));
    writer_submit(store->writer, change);
}

static void add_cost(sqlite3_stmt *row, void *costs) {
    int column = 0;
    Hydra__V1__Cost cost = HYDRA__V1__COST__INIT;
    cost.name = column_borrow(row, column++);
    cost.description = column_borrow(row, column++);
    cost.normal_rate_microunits = sqlite3_column_int64(row, column++);
    cost.overrun_rate_microunits = sqlite3_column_int64(row, column);
    message_list_add_copy(costs, &cost.base);
}

bool store_list_costs(store *store, message_list *costs, hydra_status *status) {
    return connection_visit(
        store->reader,
        "SELECT name, description, normal_rate, overrun_rate FROM costs ORDER BY name", NULL,
        add_cost, costs, status);
}
