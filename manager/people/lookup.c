/* Users and projects by the names in a request. */
#include "manager/people/lookup.h"

#include <inttypes.h>

#include "cluster/name.h"
#include "manager/access.h"

bool find_user(manager *manager, const char *name, user_record *user, hydra_status *status) {
    return hy_name_check(name, status) &&
           (store_find_user(manager->store, name, user, status) ||
            (status->code == HYDRA_NOT_FOUND &&
             hydra_status_set(status, HYDRA_NOT_FOUND,
                              "there is no user %s: see \"hydractl user list\"", name)));
}

bool find_callers_project(manager *manager, const hydra_call *call, const char *name,
                          project_record *project, hydra_status *status) {
    if (!hy_name_check(name, status)) {
        return false;
    }
    bool found = store_find_project(manager->store, name, project, status);
    if (found && (store_may_use_project(manager->store, access_user(call), project->id) ||
                  access_is_administrator(manager, call))) {
        return true;
    }
    return (found || status->code == HYDRA_NOT_FOUND) &&
           hydra_status_set(
               status, HYDRA_NOT_FOUND, "you have no project %s: see \"hydractl project list\"%s",
               name, access_is_administrator(manager, call) ? "" : ", or ask its owner for access");
}

static bool refuse_closed(const project_record *project, hydra_status *status) {
    return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "project %s is closed, and takes no new work: ask an administrator",
                            project->name);
}

/* Closing a user's last project must not leave them free to work in none. */
static bool choose_only_project(manager *manager, const hydra_call *call, int64_t *id,
                                hydra_status *status) {
    project_record each = {0};
    while (store_next_project_of(manager->store, access_user(call), each.id, &each, status)) {
        if (!each.is_closed && *id != 0) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "you have several projects: choose one with --project, from "
                                    "\"hydractl project list\"");
        }
        *id = each.is_closed ? *id : each.id;
    }
    return status->code == HYDRA_NOT_FOUND &&
           (*id != 0 || each.id == 0 || refuse_closed(&each, status));
}

bool choose_project(manager *manager, const hydra_call *call, const char *name, int64_t *id,
                    hydra_status *status) {
    *id = 0;
    if (!name[0]) {
        return access_is_administrator(manager, call) ||
               choose_only_project(manager, call, id, status);
    }
    project_record project;
    if (!find_callers_project(manager, call, name, &project, status)) {
        return false;
    }
    *id = project.id;
    return !project.is_closed || refuse_closed(&project, status);
}

bool check_may_add_work(manager *manager, const hydra_call *call, const job_record *job,
                        hydra_status *status) {
    if (job->is_by_administrator && !access_is_administrator(manager, call)) {
        return hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                "job %" PRId64 " runs with an administrator's rights, which you "
                                "no longer have: submit a new one",
                                job->id);
    }
    project_record project;
    int64_t unused;
    return job->project == 0 ||
           (store_get_project(manager->store, job->project, &project, status) &&
            choose_project(manager, call, project.name, &unused, status));
}
