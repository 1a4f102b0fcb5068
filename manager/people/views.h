/* Users, groups and projects as messages, each for hydra_message_free(). */
#ifndef HYDRA_MANAGER_PEOPLE_VIEWS_H
#define HYDRA_MANAGER_PEOPLE_VIEWS_H

#include "manager/store/people.h"

Hydra__V1__User *view_user(store *store, const user_record *user, hydra_status *status);
Hydra__V1__Group *view_group(store *store, const char *name, hydra_status *status);
Hydra__V1__Project *view_project(store *store, const project_record *project, hydra_status *status);

/* Frees what store_list_names() gave. */
void names_free(char **names, size_t count);

#endif
