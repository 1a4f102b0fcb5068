/* The audit log. */
#include "manager/store/audit.h"

#include "manager/store/private.h"

void store_save_audit_entry(store *store, const Hydra__V1__AuditEntry *entry) {
    change *change = change_create(NULL, NULL);
    change_retry_until_done(change);
    change_add_with_message(change, "INSERT OR REPLACE INTO audit (entry, id) VALUES (?, ?)",
                            &entry->base, SQL_VALUES(sql_integer(entry->id)));
    change_add(change, "DELETE FROM audit WHERE id <= ?",
               SQL_VALUES(sql_integer(entry->id - MOST_AUDIT_ENTRIES)));
    writer_submit(store->writer, change);
}

Hydra__V1__AuditEntry *store_newest_audit_entry(store *store, int64_t before_id,
                                                hydra_status *status) {
    return store_read_message(
        store, "SELECT entry FROM audit WHERE id < ? ORDER BY id DESC LIMIT 1",
        SQL_VALUES(sql_integer(before_id)), &hydra__v1__audit_entry__descriptor, status);
}
