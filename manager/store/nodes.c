/* What is remembered of nodes: how each last stood, and its lease. */
#include "manager/store/private.h"

void store_save_nodes(store *store, const Hydra__V1__Node *nodes, size_t count,
                      store_callback *done, void *context) {
    change *change = change_create(done, context);
    for (size_t i = 0; i < count; i++) {
        change_add_with_message(change, "INSERT OR REPLACE INTO nodes (node, id) VALUES (?, ?)",
                                &nodes[i].base, SQL_VALUES(sql_integer(nodes[i].id)));
    }
    writer_submit(store->writer, change);
}

Hydra__V1__Node *store_get_node(store *store, int64_t id, hydra_status *status) {
    return store_read_message(store, "SELECT node FROM nodes WHERE id = ?",
                              SQL_VALUES(sql_integer(id)), &hydra__v1__node__descriptor, status);
}

/* Adding and removing are both tried until they are done, which keeps them in order. */
void store_add_lease(store *store, int64_t node, store_callback *done, void *context) {
    store_write_until_done(store, "INSERT OR IGNORE INTO leases (node) VALUES (?)",
                           SQL_VALUES(sql_integer(node)), done, context);
}

void store_remove_lease(store *store, int64_t node) {
    store_write_until_done(store, "DELETE FROM leases WHERE node = ?",
                           SQL_VALUES(sql_integer(node)), NULL, NULL);
}

bool store_next_lease(store *store, int64_t after_node, int64_t *node, hydra_status *status) {
    return store_read_integer(store, "SELECT node FROM leases WHERE node > ? ORDER BY node LIMIT 1",
                              SQL_VALUES(sql_integer(after_node)), node, status);
}
