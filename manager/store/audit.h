/* The store's audit log. store.h has the rules. */
#ifndef HYDRA_MANAGER_STORE_AUDIT_H
#define HYDRA_MANAGER_STORE_AUDIT_H

#include "hydra/v1/people.pb-c.h"
#include "manager/store/store.h"

/* Older ones are dropped. */
#define MOST_AUDIT_ENTRIES 1000000

/* Adds the entry, or replaces the one with its id. It is tried until it is done. */
void store_save_audit_entry(store *store, const Hydra__V1__AuditEntry *entry);

/* For hydra_message_free(). */
Hydra__V1__AuditEntry *store_newest_audit_entry(store *store, int64_t before_id,
                                                hydra_status *status);

#endif
