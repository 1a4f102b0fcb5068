/* The People service, and its methods for users and the audit log. */
#include <string.h>

#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/people/lookup.h"
#include "manager/people/people.h"
#include "manager/people/views.h"
#include "manager/services/people.h"
#include "manager/store/audit.h"

#define AUDIT_PAGE_ENTRIES 100

void fail_saving(hydra_call *call, const char *what, const char *name, const hydra_status *status) {
    if (status->code == HYDRA_ALREADY_EXISTS) {
        hydra_call_fail(call, status->code,
                        "there is already a %s %s: change that one, or choose another name", what,
                        name);
    } else {
        fail_call(call, status);
    }
}

bool check_description(const char *field, const char *text, hydra_status *status) {
    return strlen(text) < DESCRIPTION_SIZE ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the %s is longer than %d bytes", field,
                            DESCRIPTION_SIZE - 1);
}

/* ---- SaveUser ---- */

typedef struct user_change {
    manager *manager;
    hydra_call *call;
    const Hydra__V1__SaveUserRequest *request;
    bool was_administrator;
} user_change;

static bool demotes(const Hydra__V1__SaveUserRequest *request) {
    return hydra__v1__save_user_request__has_is_administrator(request) &&
           !request->is_administrator;
}

static void on_user_saved(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    user_change *change = context;
    manager *manager = change->manager;
    hydra_status status = *written;
    user_record user;
    if (status.code == HYDRA_OK && find_user(manager, change->request->name, &user, &status)) {
        reply_or_fail(change->call, view_user(manager->store, &user, &status), &status);
        if (user.is_disabled) {
            people_cut_off(manager, user.id, "your account was disabled");
        } else if (change->was_administrator && !user.is_administrator) {
            people_cut_off(manager, user.id, "you are no longer an administrator");
        }
        people_sweep_sessions(manager);
    } else {
        fail_saving(change->call, "user", change->request->name, &status);
    }
    free(change);
}

static void write_user(const password_hash *password, const hydra_status *hashed, void *context) {
    user_change *change = context;
    if (hashed->code == HYDRA_OK) {
        store_save_user(change->manager->store, change->request, password,
                        access_caller(change->call), on_user_saved, change);
    } else {
        on_user_saved(hashed, 0, change);
    }
}

static bool check_user(user_change *change, hydra_status *status) {
    const Hydra__V1__SaveUserRequest *request = change->request;
    if (hydra__v1__save_user_request__has_full_name(request) &&
        !check_description("full name", request->full_name, status)) {
        return false;
    }
    if (request->is_new) {
        return hy_name_check(request->name, status) &&
               people_check_new(change->manager, USERS, request->name, status);
    }
    user_record user;
    if (!find_user(change->manager, request->name, &user, status)) {
        return false;
    }
    change->was_administrator = user.is_administrator;
    return user.id != LOCAL_ADMINISTRATOR_ID || !(demotes(request) || request->is_disabled) ||
           hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "%s cannot be demoted or disabled, so that the cluster always has an "
                            "administrator: revoke its tokens or change its password instead",
                            user.name);
}

static void save_user(hydra_v1_people_save_user_call *call,
                      const Hydra__V1__SaveUserRequest *request, void *state) {
    manager *manager = state;
    user_change *change = allocate(1, sizeof *change);
    *change = (user_change){.manager = manager, .call = call->base, .request = request};
    bool has_password = hydra__v1__save_user_request__has_password(request) && request->password[0];
    hydra_status status;
    if (!check_user(change, &status) ||
        (has_password && !password_check_new(request->password, &status))) {
        fail_call(call->base, &status);
        free(change);
    } else if (has_password) {
        hasher_submit(manager->people->hasher, request->password, NULL, write_user, change);
    } else {
        write_user(NULL, &(hydra_status){HYDRA_OK, ""}, change);
    }
}

/* ---- ListUsers ---- */

static void list_users(hydra_v1_people_list_users_call *call,
                       const Hydra__V1__ListUsersRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    bool sees_all = access_is_administrator(manager, call->base);
    message_list users = {0};
    hydra_status status;
    user_record user = {.id = sees_all ? 0 : access_user(call->base) - 1};
    for (bool wants_more = true; wants_more;) {
        wants_more = store_next_user(manager->store, user.id, &user, &status) &&
                     message_list_take(&users, view_user(manager->store, &user, &status)) &&
                     sees_all;
    }
    bool ok = sees_all ? status.code == HYDRA_NOT_FOUND : users.count > 0;
    Hydra__V1__ListUsersResponse reply = HYDRA__V1__LIST_USERS_RESPONSE__INIT;
    reply.users = (Hydra__V1__User **)users.items;
    reply.n_users = users.count;
    reply_with_list(call->base, ok, &reply.base, &users, &status);
}

/* ---- ListAudit ---- */

typedef struct audit_page {
    manager *manager;
    hydra_v1_people_list_audit_call *call;
    int64_t before_id;
} audit_page;

/* What is on the disk can be read even while nothing can be written. */
static void send_audit_page(const hydra_status *caught_up, int64_t id, void *context) {
    (void)caught_up, (void)id;
    audit_page *page = context;
    Hydra__V1__AuditEntry *entries[AUDIT_PAGE_ENTRIES + 1];
    size_t count = 0;
    hydra_status status;
    while (count < COUNT_OF(entries) && (entries[count] = store_newest_audit_entry(
                                             page->manager->store, page->before_id, &status))) {
        page->before_id = entries[count++]->id;
    }
    Hydra__V1__ListAuditResponse reply = HYDRA__V1__LIST_AUDIT_RESPONSE__INIT;
    reply.has_older = count > AUDIT_PAGE_ENTRIES;
    reply.entries = entries;
    reply.n_entries = reply.has_older ? AUDIT_PAGE_ENTRIES : count;
    if (reply.has_older || status.code == HYDRA_NOT_FOUND) {
        hydra_v1_people_list_audit_reply(page->call, &reply);
    } else {
        fail_call(page->call->base, &status);
    }
    for (size_t i = 0; i < count; i++) {
        hydra_message_free(entries[i]);
    }
    free(page);
}

static void list_audit(hydra_v1_people_list_audit_call *call,
                       const Hydra__V1__ListAuditRequest *request, void *state) {
    audit_page *page = allocate(1, sizeof *page);
    *page = (audit_page){state, call, request->before_id > 0 ? request->before_id : INT64_MAX};
    store_catch_up(page->manager->store, send_audit_page, page);
}

void people_serve(manager *manager) {
    static const hydra_v1_people_handlers handlers = {
        .save_user = save_user,
        .list_users = list_users,
        .save_group = handle_save_group,
        .remove_group = handle_remove_group,
        .list_groups = handle_list_groups,
        .save_project = handle_save_project,
        .list_projects = handle_list_projects,
        .list_audit = list_audit,
    };
    hydra_v1_people_serve(manager->server, &handlers, manager);
}
