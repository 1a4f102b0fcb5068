/* Writing the audit log. */
#include "manager/people/audit.h"

#include <stdio.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/people/details.h"
#include "manager/people/throttle.h"
#include "manager/store/audit.h"

/* So that a user cannot push older entries out of the log. Administrators have no limit. */
#define ENTRIES_BY_USER 500
#define USER_REST_MS (10LL * MS_PER_SECOND)

typedef struct action {
    LIST_ENTRY(action) link;
    const hydra_call *call;
    int64_t id; /* 0 until it is written */
    int64_t time_ms;
    bool is_quiet;
    bool has_request;
    char user[HYDRA_NODE_NAME_SIZE];
    char details[DETAILS_SIZE];
} action;

typedef struct audit {
    LIST_HEAD(, action) open_actions;
    int64_t last_id;
    throttle *entries_by_user;
} audit;

bool audit_start(manager *manager, hydra_status *status) {
    audit *audit = manager->audit = allocate(1, sizeof *audit);
    Hydra__V1__AuditEntry *newest = store_newest_audit_entry(manager->store, INT64_MAX, status);
    if (!newest && status->code != HYDRA_NOT_FOUND) {
        return false;
    }
    audit->last_id = newest ? newest->id : 0;
    hydra_message_free(newest);
    audit->entries_by_user = throttle_create(ENTRIES_BY_USER, USER_REST_MS, status);
    return audit->entries_by_user != NULL;
}

void audit_free(manager *manager) {
    if (manager->audit) {
        free(manager->audit->entries_by_user);
        free(manager->audit);
    }
}

static action *open_action(manager *manager, const hydra_call *call, const credential *caller) {
    action *opened = allocate(1, sizeof *opened);
    opened->call = call;
    opened->time_ms = wall_clock_ms();
    snprintf(opened->user, sizeof opened->user, "%s", caller->name);
    LIST_INSERT_HEAD(&manager->audit->open_actions, opened, link);
    return opened;
}

bool audit_follow(manager *manager, const hydra_call *call, const credential *caller,
                  hydra_status *refusal) {
    if (caller->role != HYDRA__V1__ROLE__ROLE_ADMINISTRATOR) {
        if (throttle_wait_ms(manager->audit->entries_by_user, caller->name, monotonic_ms()) > 0) {
            return hydra_status_set(refusal, HYDRA_RESOURCE_EXHAUSTED,
                                    "you have made too many calls that go to the audit log: try "
                                    "again in %lld s",
                                    USER_REST_MS / MS_PER_SECOND);
        }
        throttle_take(manager->audit->entries_by_user, caller->name, monotonic_ms());
    }
    open_action(manager, call, caller);
    return true;
}

void audit_follow_quietly(manager *manager, const hydra_call *call, const credential *caller) {
    open_action(manager, call, caller)->is_quiet = true;
}

static action *find(const manager *manager, const hydra_call *call) {
    action *each = LIST_FIRST(&manager->audit->open_actions);
    while (each && each->call != call) {
        each = LIST_NEXT(each, link);
    }
    return each;
}

static void save(manager *manager, action *action, const char *outcome) {
    if (action->is_quiet) {
        return;
    }
    action->id = action->id ? action->id : ++manager->audit->last_id;
    Hydra__V1__AuditEntry entry = HYDRA__V1__AUDIT_ENTRY__INIT;
    entry.id = action->id;
    entry.time_ms = action->time_ms;
    entry.user = action->user;
    entry.address = (char *)hydra_call_peer(action->call)->address;
    entry.method = (char *)hydra_call_method(action->call);
    entry.details = action->details;
    entry.outcome = (char *)outcome;
    store_save_audit_entry(manager->store, &entry);
}

void audit_note_privilege(manager *manager, const hydra_call *call) {
    action *action = find(manager, call);
    if (action && action->is_quiet) {
        action->is_quiet = false;
        save(manager, action, "");
    }
}

void audit_on_request(const hydra_call *call, const ProtobufCMessage *request, void *manager) {
    action *action = find(manager, call);
    if (action && !action->has_request) {
        action->has_request = true;
        describe_request(request, action->details);
        save(manager, action, "");
    }
}

void audit_on_end(const hydra_interception *seen, const hydra_status *status, void *manager) {
    action *action = find(manager, seen->call);
    if (action) {
        save(manager, action, hydra_code_name(status->code));
        LIST_REMOVE(action, link);
        free(action);
    }
}
