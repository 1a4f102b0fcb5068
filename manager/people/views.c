/* Users, groups and projects as messages. */
#include "manager/people/views.h"

#include "cluster/program/memory.h"

void names_free(char **names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(names[i]);
    }
    free(names);
}

Hydra__V1__User *view_user(store *store, const user_record *user, hydra_status *status) {
    Hydra__V1__User view = HYDRA__V1__USER__INIT;
    view.id = user->id;
    view.name = (char *)user->name;
    view.full_name = (char *)user->full_name;
    view.is_administrator = user->is_administrator;
    view.is_disabled = user->is_disabled;
    view.has_password = user->has_password;
    bool ok =
        store_list_names(store, GROUPS_OF_USER, view.name, &view.groups, &view.n_groups, status) &&
        store_list_names(store, PROJECTS_OF_USER, view.name, &view.projects, &view.n_projects,
                         status) &&
        store_list_names(store, PROJECTS_OWNED_BY_USER, view.name, &view.owned_projects,
                         &view.n_owned_projects, status);
    Hydra__V1__User *copy = ok ? copy_message(&view.base) : NULL;
    names_free(view.groups, view.n_groups);
    names_free(view.projects, view.n_projects);
    names_free(view.owned_projects, view.n_owned_projects);
    return copy;
}

Hydra__V1__Group *view_group(store *store, const char *name, hydra_status *status) {
    char project[HYDRA_NODE_NAME_SIZE];
    Hydra__V1__Group view = HYDRA__V1__GROUP__INIT;
    view.name = (char *)name;
    view.project = project;
    bool ok =
        store_find_group(store, name, project, status) &&
        store_list_names(store, MEMBERS_OF_GROUP, name, &view.members, &view.n_members, status);
    Hydra__V1__Group *copy = ok ? copy_message(&view.base) : NULL;
    names_free(view.members, view.n_members);
    return copy;
}

Hydra__V1__Project *view_project(store *store, const project_record *project,
                                 hydra_status *status) {
    user_record owner;
    Hydra__V1__Project view = HYDRA__V1__PROJECT__INIT;
    view.id = project->id;
    view.name = (char *)project->name;
    view.description = (char *)project->description;
    view.owner = owner.name;
    view.fair_share = project->fair_share;
    view.is_closed = project->is_closed;
    bool ok =
        store_get_user(store, project->owner, &owner, status) &&
        store_list_names(store, MEMBERS_OF_PROJECT, view.name, &view.members, &view.n_members,
                         status) &&
        store_list_names(store, GROUPS_OF_PROJECT, view.name, &view.groups, &view.n_groups, status);
    Hydra__V1__Project *copy = ok ? copy_message(&view.base) : NULL;
    names_free(view.members, view.n_members);
    names_free(view.groups, view.n_groups);
    return copy;
}
