/* The People service's methods for groups and projects. */
#include <string.h>

#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/people/lookup.h"
#include "manager/people/people.h"
#include "manager/people/views.h"
#include "manager/services/people.h"

#define MOST_CHANGED_MEMBERS 1000
#define MOST_FAIR_SHARE 10000

/* A call that waits for its change to reach the disk. */
typedef struct pending {
    manager *manager;
    hydra_call *call;
    const char *name; /* the request's */
} pending;

static pending *keep(manager *manager, hydra_call *call, const char *name) {
    pending *kept = allocate(1, sizeof *kept);
    *kept = (pending){manager, call, name};
    return kept;
}

static bool check_members(manager *manager, char *const *names, size_t count,
                          hydra_status *status) {
    bool ok = count <= MOST_CHANGED_MEMBERS ||
              hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                               "add or remove at most %d members at a time", MOST_CHANGED_MEMBERS);
    user_record user;
    for (size_t i = 0; ok && i < count; i++) {
        ok = find_user(manager, names[i], &user, status);
    }
    return ok;
}

/* ---- Groups ---- */

static bool check_group_exists(manager *manager, const char *name, hydra_status *status) {
    char project[HYDRA_NODE_NAME_SIZE];
    return store_find_group(manager->store, name, project, status) ||
           (status->code == HYDRA_NOT_FOUND &&
            hydra_status_set(status, HYDRA_NOT_FOUND,
                             "there is no group %s: see \"hydractl group list\"", name));
}

static bool check_group(manager *manager, const hydra_call *call,
                        const Hydra__V1__SaveGroupRequest *group, hydra_status *status) {
    project_record project;
    bool has_project = hydra__v1__save_group_request__has_project(group) && group->project[0];
    return hy_name_check(group->name, status) &&
           (group->is_new ? people_check_new(manager, GROUPS, group->name, status)
                          : check_group_exists(manager, group->name, status)) &&
           (!has_project ||
            find_callers_project(manager, call, group->project, &project, status)) &&
           check_members(manager, group->added_members, group->n_added_members, status) &&
           check_members(manager, group->removed_members, group->n_removed_members, status);
}

static void on_group_saved(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    hydra_status status = *written;
    if (status.code == HYDRA_OK) {
        reply_or_fail(pending->call, view_group(pending->manager->store, pending->name, &status),
                      &status);
    } else {
        fail_saving(pending->call, "group", pending->name, &status);
    }
    free(pending);
}

void handle_save_group(hydra_v1_people_save_group_call *call,
                       const Hydra__V1__SaveGroupRequest *request, void *state) {
    manager *manager = state;
    hydra_status status;
    if (check_group(manager, call->base, request, &status)) {
        store_save_group(manager->store, request, on_group_saved,
                         keep(manager, call->base, request->name));
    } else {
        fail_call(call->base, &status);
    }
}

static void on_group_removed(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    hydra_v1_people_remove_group_call *call = context;
    Hydra__V1__RemoveGroupResponse reply = HYDRA__V1__REMOVE_GROUP_RESPONSE__INIT;
    if (written->code == HYDRA_OK) {
        hydra_v1_people_remove_group_reply(call, &reply);
    } else {
        fail_call(call->base, written);
    }
}

void handle_remove_group(hydra_v1_people_remove_group_call *call,
                         const Hydra__V1__RemoveGroupRequest *request, void *state) {
    manager *manager = state;
    hydra_status status;
    if (hy_name_check(request->name, &status) &&
        check_group_exists(manager, request->name, &status)) {
        store_remove_group(manager->store, request->name, on_group_removed, call);
    } else {
        fail_call(call->base, &status);
    }
}

static bool list_callers_groups(manager *manager, const hydra_call *call, char ***names,
                                size_t *count, hydra_status *status) {
    user_record user;
    return store_get_user(manager->store, access_user(call), &user, status) &&
           (user.is_administrator
                ? store_list_names(manager->store, ALL_GROUPS, "", names, count, status)
                : store_list_names(manager->store, GROUPS_OF_USER, user.name, names, count,
                                   status));
}

void handle_list_groups(hydra_v1_people_list_groups_call *call,
                        const Hydra__V1__ListGroupsRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    char **names = NULL;
    size_t count = 0;
    hydra_status status;
    bool ok = list_callers_groups(manager, call->base, &names, &count, &status);
    message_list groups = {0};
    for (size_t i = 0; ok && i < count; i++) {
        ok = message_list_take(&groups, view_group(manager->store, names[i], &status));
    }
    Hydra__V1__ListGroupsResponse reply = HYDRA__V1__LIST_GROUPS_RESPONSE__INIT;
    reply.groups = (Hydra__V1__Group **)groups.items;
    reply.n_groups = groups.count;
    reply_with_list(call->base, ok, &reply.base, &groups, &status);
    names_free(names, count);
}

/* ---- Projects ---- */

/* A form that sends a field back as it was does not change it. */
static bool changes_terms(manager *manager, const Hydra__V1__SaveProjectRequest *request,
                          const project_record *project) {
    user_record owner;
    return (hydra__v1__save_project_request__has_fair_share(request) &&
            request->fair_share != project->fair_share) ||
           (hydra__v1__save_project_request__has_is_closed(request) &&
            (bool)request->is_closed != project->is_closed) ||
           (hydra__v1__save_project_request__has_owner(request) &&
            !(store_find_user(manager->store, request->owner, &owner, NULL) &&
              owner.id == project->owner));
}

static bool check_may_save(manager *manager, const hydra_call *call,
                           const Hydra__V1__SaveProjectRequest *request, hydra_status *status) {
    bool is_administrator = access_is_administrator(manager, call);
    if (request->is_new) {
        return is_administrator ? people_check_new(manager, PROJECTS, request->name, status)
                                : hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                                   "only an administrator may add a project");
    }
    project_record project;
    if (!find_callers_project(manager, call, request->name, &project, status)) {
        return false;
    }
    if (!access_may_act_for(manager, call, project.owner)) {
        return hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                "only its owner or an administrator may change project %s",
                                project.name);
    }
    return is_administrator || !changes_terms(manager, request, &project) ||
           hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                            "only an administrator may change the owner or fair share of project "
                            "%s, or open or close it",
                            project.name);
}

static bool check_project(manager *manager, const Hydra__V1__SaveProjectRequest *project,
                          hydra_status *status) {
    if (hydra__v1__save_project_request__has_fair_share(project) &&
        (project->fair_share < 1 || project->fair_share > MOST_FAIR_SHARE)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "the fair share is %d, but must be from 1 to %d",
                                project->fair_share, MOST_FAIR_SHARE);
    }
    user_record owner;
    return (!hydra__v1__save_project_request__has_description(project) ||
            check_description("description", project->description, status)) &&
           (!hydra__v1__save_project_request__has_owner(project) ||
            find_user(manager, project->owner, &owner, status)) &&
           check_members(manager, project->added_members, project->n_added_members, status) &&
           check_members(manager, project->removed_members, project->n_removed_members, status);
}

static void on_project_saved(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    store *store = pending->manager->store;
    hydra_status status = *written;
    project_record project;
    if (status.code == HYDRA_OK && store_find_project(store, pending->name, &project, &status)) {
        reply_or_fail(pending->call, view_project(store, &project, &status), &status);
        watchers_check_access(pending->manager);
    } else {
        fail_saving(pending->call, "project", pending->name, &status);
    }
    free(pending);
}

void handle_save_project(hydra_v1_people_save_project_call *call,
                         const Hydra__V1__SaveProjectRequest *request, void *state) {
    manager *manager = state;
    hydra_status status;
    if (hy_name_check(request->name, &status) &&
        check_may_save(manager, call->base, request, &status) &&
        check_project(manager, request, &status)) {
        store_save_project(manager->store, request, access_user(call->base), on_project_saved,
                           keep(manager, call->base, request->name));
    } else {
        fail_call(call->base, &status);
    }
}

void handle_list_projects(hydra_v1_people_list_projects_call *call,
                          const Hydra__V1__ListProjectsRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    store *store = manager->store;
    bool sees_all = access_is_administrator(manager, call->base);
    int64_t user = access_user(call->base);
    message_list projects = {0};
    hydra_status status;
    project_record project = {0};
    for (bool ok = true; ok;) {
        ok = (sees_all ? store_next_project(store, project.id, &project, &status)
                       : store_next_project_of(store, user, project.id, &project, &status)) &&
             message_list_take(&projects, view_project(store, &project, &status));
    }
    Hydra__V1__ListProjectsResponse reply = HYDRA__V1__LIST_PROJECTS_RESPONSE__INIT;
    reply.projects = (Hydra__V1__Project **)projects.items;
    reply.n_projects = projects.count;
    reply_with_list(call->base, status.code == HYDRA_NOT_FOUND, &reply.base, &projects, &status);
}
