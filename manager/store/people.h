/* The store's users, groups and projects. store.h has the rules. */
#ifndef HYDRA_MANAGER_STORE_PEOPLE_H
#define HYDRA_MANAGER_STORE_PEOPLE_H

#include "manager/store/store.h"

/* The user in admin.token, who is always an administrator and is never disabled. */
#define LOCAL_ADMINISTRATOR_ID 1
#define LOCAL_ADMINISTRATOR_NAME "admin"

/* For a user's full name and a project's description. */
#define DESCRIPTION_SIZE 256

/* Ids start at 1, and neither users nor projects are ever deleted. */

typedef struct user_record {
    int64_t id;
    char name[HYDRA_NODE_NAME_SIZE];
    char full_name[DESCRIPTION_SIZE];
    bool is_administrator;
    bool is_disabled;
    bool has_password;
} user_record;

bool store_get_user(store *store, int64_t id, user_record *user, hydra_status *status);
bool store_find_user(store *store, const char *name, user_record *user, hydra_status *status);
bool store_next_user(store *store, int64_t after_id, user_record *user, hydra_status *status);

typedef struct project_record {
    int64_t id;
    char name[HYDRA_NODE_NAME_SIZE];
    char description[DESCRIPTION_SIZE];
    int64_t owner; /* a user */
    int32_t fair_share;
    bool is_closed;
} project_record;

bool store_get_project(store *store, int64_t id, project_record *project, hydra_status *status);
bool store_find_project(store *store, const char *name, project_record *project,
                        hydra_status *status);
bool store_next_project(store *store, int64_t after_id, project_record *project,
                        hydra_status *status);

/* A project is used by its owner, its members and its groups' members: the view `project_users`. */
bool store_next_project_of(store *store, int64_t user, int64_t after_id, project_record *project,
                           hydra_status *status);
bool store_next_user_of(store *store, int64_t project, int64_t after_id, user_record *user,
                        hydra_status *status);

/* Both say no if the store cannot be read. */
bool store_may_use_project(store *store, int64_t user, int64_t project);
bool store_owns_project(store *store, int64_t user, int64_t project);

#endif
