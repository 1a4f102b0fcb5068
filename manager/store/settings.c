/* The cluster's settings, and the nodes' leases. */
#include "manager/store/private.h"

bool store_get_setting(store *store, const char *name, int64_t *value, hydra_status *status) {
    return store_read_integer(store, "SELECT value FROM settings WHERE name = ?",
                              SQL_VALUES(sql_text(name)), value, status);
}

Hydra__V1__Sandbox *store_get_sandbox(store *store, hydra_status *status) {
    sqlite3_stmt *row =
        connection_query(store->reader, "SELECT sandbox FROM sandbox", NULL, status);
    Hydra__V1__Sandbox *sandbox =
        row ? column_message(row, 0, &hydra__v1__sandbox__descriptor, status) : NULL;
    sqlite3_reset(row);
    return sandbox;
}

void change_save_setting(change *change, const char *name, int64_t value) {
    change_add(change, "INSERT OR REPLACE INTO settings (name, value) VALUES (?, ?)",
               SQL_VALUES(sql_text(name), sql_integer(value)));
}

void store_save_settings(store *store, const Hydra__V1__Settings *settings, store_callback *done,
                         void *context) {
    change *change = change_create(done, context);
    if (hydra__v1__settings__has_retention_ms(settings)) {
        change_save_setting(change, "retention_ms", settings->retention_ms);
    }
    if (hydra__v1__settings__has_lease_ms(settings)) {
        change_save_setting(change, "lease_ms", settings->lease_ms);
    }
    if (settings->sandbox) {
        change_add_with_message(change,
                                "INSERT OR REPLACE INTO sandbox (sandbox, id) VALUES (?, ?)",
                                &settings->sandbox->base, SQL_VALUES(sql_integer(1)));
    }
    writer_submit(store->writer, change);
}

/* Both kinds are tried until they are done, which keeps them in order. */
static void change_lease(store *store, const char *sql, int64_t node, store_callback *done,
                         void *context) {
    change *change = change_create(done, context);
    change_retry_until_done(change);
    change_add(change, sql, SQL_VALUES(sql_integer(node)));
    writer_submit(store->writer, change);
}

void store_add_lease(store *store, int64_t node, store_callback *done, void *context) {
    change_lease(store, "INSERT OR IGNORE INTO leases (node) VALUES (?)", node, done, context);
}

void store_remove_lease(store *store, int64_t node) {
    change_lease(store, "DELETE FROM leases WHERE node = ?", node, NULL, NULL);
}

bool store_next_lease(store *store, int64_t after_node, int64_t *node, hydra_status *status) {
    return store_read_integer(store, "SELECT node FROM leases WHERE node > ? ORDER BY node LIMIT 1",
                              SQL_VALUES(sql_integer(after_node)), node, status);
}
