/* Pools and their allocations. */
#include "manager/store/pools.h"

#include "cluster/program/clock.h"
#include "manager/store/private.h"

void store_add_pool(store *store, const Hydra__V1__Pool *pool, store_callback *done,
                    void *context) {
    change *change = change_create(done, context);
    change_add_with_message(change, "INSERT INTO pools (pool, name) VALUES (?, ?)", &pool->base,
                            SQL_VALUES(sql_text(pool->settings->name)));
    writer_submit(store->writer, change);
}

static change *begin_saving(const Hydra__V1__Pool *pool, store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_retry_until_done(change);
    change_add_with_message(change, "UPDATE pools SET pool = ? WHERE name = ?", &pool->base,
                            SQL_VALUES(sql_text(pool->settings->name)));
    return change;
}

void store_save_pool(store *store, const Hydra__V1__Pool *pool, store_callback *done,
                     void *context) {
    writer_submit(store->writer, begin_saving(pool, done, context));
}

void store_remove_pool(store *store, const char *name) {
    store_write_until_done(store, "DELETE FROM pools WHERE name = ?", SQL_VALUES(sql_text(name)),
                           NULL, NULL);
}

#define OLD_ALLOCATIONS                                                                            \
    "(SELECT id FROM allocations WHERE pool = ? AND NOT is_open ORDER BY id DESC "                 \
    "LIMIT -1 OFFSET ?)"

void store_add_allocation(store *store, const Hydra__V1__Allocation *allocation,
                          store_callback *done, void *context) {
    change *change = change_create(done, context);
    const sql_value *old = SQL_VALUES(sql_text(allocation->pool), sql_integer(KEPT_ALLOCATIONS));
    change_add(change,
               "DELETE FROM nodes WHERE id IN "
               "(SELECT id FROM credentials WHERE allocation IN " OLD_ALLOCATIONS ")",
               old);
    change_add(change, "DELETE FROM credentials WHERE allocation IN " OLD_ALLOCATIONS, old);
    change_add(change, "DELETE FROM allocations WHERE id IN " OLD_ALLOCATIONS, old);
    change_add_with_message(
        change, "INSERT INTO allocations (allocation, id, pool, is_open) VALUES (?, ?, ?, 1)",
        &allocation->base, SQL_VALUES(sql_integer(allocation->id), sql_text(allocation->pool)));
    writer_submit(store->writer, change);
}

void store_save_allocation(store *store, const Hydra__V1__Allocation *allocation,
                           const Hydra__V1__Pool *pool) {
    change *change = begin_saving(pool, NULL, NULL);
    bool is_open = allocation->state <= HYDRA__V1__ALLOCATION__STATE__ENDING;
    change_add_with_message(
        change, "UPDATE allocations SET allocation = ?, is_open = ? WHERE id = ? AND is_open",
        &allocation->base, SQL_VALUES(sql_integer(is_open), sql_integer(allocation->id)));
    if (allocation->ended_ms != 0) {
        change_add(change,
                   "UPDATE credentials SET revoked_ms = ? "
                   "WHERE allocation = ? AND revoked_ms IS NULL",
                   SQL_VALUES(sql_integer(wall_clock_ms()), sql_integer(allocation->id)));
    }
    writer_submit(store->writer, change);
}

/* ---- Reading ---- */

/* It has one of the two visitors. */
typedef struct visit {
    pool_visitor *visit_pool;
    allocation_visitor *visit_allocation;
    void *context;
} visit;

static void visit_row(sqlite3_stmt *row, void *context) {
    const visit *visit = context;
    void *message = column_message(row, 0,
                                   visit->visit_pool ? &hydra__v1__pool__descriptor
                                                     : &hydra__v1__allocation__descriptor,
                                   NULL);
    if (message && visit->visit_pool) {
        visit->visit_pool(message, visit->context);
    } else if (message) {
        visit->visit_allocation(message, visit->context);
    }
    hydra_message_free(message);
}

bool store_visit_pools(store *store, pool_visitor *visitor, void *context, hydra_status *status) {
    return connection_visit(store->reader, "SELECT pool FROM pools ORDER BY id", NULL, visit_row,
                            &(visit){visitor, NULL, context}, status);
}

bool store_visit_open_allocations(store *store, allocation_visitor *visitor, void *context,
                                  hydra_status *status) {
    return connection_visit(store->reader,
                            "SELECT allocation FROM allocations WHERE is_open ORDER BY id", NULL,
                            visit_row, &(visit){NULL, visitor, context}, status);
}

bool store_visit_allocations(store *store, const char *pool, int limit, allocation_visitor *visitor,
                             void *context, hydra_status *status) {
    return connection_visit(store->reader,
                            "SELECT allocation FROM allocations WHERE pool = coalesce(?, pool) "
                            "ORDER BY id DESC LIMIT ?",
                            SQL_VALUES(sql_text(pool), sql_integer(limit)), visit_row,
                            &(visit){NULL, visitor, context}, status);
}

bool store_last_allocation(store *store, int64_t *id, hydra_status *status) {
    return store_read_integer(
        store, "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'allocations'", NULL,
        id, status);
}
