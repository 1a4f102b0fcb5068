/* The store's users, groups and projects. store.h has the rules. */
#ifndef HYDRA_MANAGER_STORE_PEOPLE_H
#define HYDRA_MANAGER_STORE_PEOPLE_H

#include "hydra/v1/people.pb-c.h"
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

#define PASSWORD_SALT_BYTES 16

/* scrypt's parameters and its result, as they are on disk. */
typedef struct password_hash {
    uint8_t cost_log2;
    uint8_t block_size;
    uint8_t passes;
    uint8_t salt[PASSWORD_SALT_BYTES];
    uint8_t key[DIGEST_BYTES];
} password_hash;

bool store_get_password(store *store, int64_t user, password_hash *hash, hydra_status *status);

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

/* Both say no if the store cannot be read. */
bool store_may_use_project(store *store, int64_t user, int64_t project);
bool store_owns_project(store *store, int64_t user, int64_t project);

/* Gives the name of the group's project, which may be empty. */
bool store_find_group(store *store, const char *name, char project[HYDRA_NODE_NAME_SIZE],
                      hydra_status *status);

typedef enum relation {
    ALL_GROUPS, /* for an empty name */
    GROUPS_OF_USER,
    PROJECTS_OF_USER, /* the open ones */
    PROJECTS_OWNED_BY_USER,
    MEMBERS_OF_GROUP,
    MEMBERS_OF_PROJECT,
    GROUPS_OF_PROJECT,
} relation;

/* Adds to a list that grow() made, in order. Free it and each name, even after a failure. */
bool store_list_names(store *store, relation relation, const char *name, char ***names,
                      size_t *count, hydra_status *status);

typedef enum population {
    USERS,
    GROUPS,
    PROJECTS
} population;

bool store_count_people(store *store, population population, int64_t *count, hydra_status *status);

/* The name that is the same but perhaps for its case. There cannot be two. */
bool store_find_namesake(store *store, population population, const char *name,
                         char found[HYDRA_NODE_NAME_SIZE], hydra_status *status);

/* ---- Changes, as the People service describes them ---- */

/*
 * If the request has a password, `password` replaces the user's; NULL leaves them with none. That,
 * like disabling, ends the user's sessions but for one, which may be any other credential.
 */
void store_save_user(store *store, const Hydra__V1__SaveUserRequest *user,
                     const password_hash *password, int64_t spared_session, store_callback *done,
                     void *context);

void store_save_group(store *store, const Hydra__V1__SaveGroupRequest *group, store_callback *done,
                      void *context);
void store_remove_group(store *store, const char *name, store_callback *done, void *context);

/* A new project that names no owner is the caller's. */
void store_save_project(store *store, const Hydra__V1__SaveProjectRequest *project, int64_t caller,
                        store_callback *done, void *context);

#endif
