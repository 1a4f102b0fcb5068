/* Finding users and projects. */
#include "manager/store/people.h"

#include <string.h>

#include "cluster/program/memory.h"
#include "manager/store/private.h"

#define SELECT_USER                                                                                \
    "SELECT id, name, full_name, is_administrator, is_disabled, password IS NOT NULL FROM users "
#define SELECT_PROJECT "SELECT id, name, description, owner, fair_share, is_closed FROM projects "

enum user_column {
    USER_ID,
    USER_NAME,
    FULL_NAME,
    IS_ADMINISTRATOR,
    IS_DISABLED,
    HAS_PASSWORD
};
enum project_column {
    PROJECT_ID,
    PROJECT_NAME,
    DESCRIPTION,
    OWNER,
    FAIR_SHARE,
    IS_CLOSED
};

/* ---- Users ---- */

static bool query_user(store *store, const char *sql, const sql_value *values, user_record *user,
                       hydra_status *status) {
    sqlite3_stmt *row = connection_query(store->reader, sql, values, status);
    if (!row) {
        return false;
    }
    user->id = sqlite3_column_int64(row, USER_ID);
    column_text(row, USER_NAME, user->name, sizeof user->name);
    column_text(row, FULL_NAME, user->full_name, sizeof user->full_name);
    user->is_administrator = sqlite3_column_int(row, IS_ADMINISTRATOR);
    user->is_disabled = sqlite3_column_int(row, IS_DISABLED);
    user->has_password = sqlite3_column_int(row, HAS_PASSWORD);
    sqlite3_reset(row);
    return true;
}

bool store_get_user(store *store, int64_t id, user_record *user, hydra_status *status) {
    return query_user(store, SELECT_USER "WHERE id = ?", SQL_VALUES(sql_integer(id)), user, status);
}

bool store_find_user(store *store, const char *name, user_record *user, hydra_status *status) {
    return query_user(store, SELECT_USER "WHERE name = ?", SQL_VALUES(sql_text(name)), user,
                      status);
}

bool store_next_user(store *store, int64_t after_id, user_record *user, hydra_status *status) {
    return query_user(store, SELECT_USER "WHERE id > ? ORDER BY id LIMIT 1",
                      SQL_VALUES(sql_integer(after_id)), user, status);
}

bool store_get_password(store *store, int64_t user, password_hash *hash, hydra_status *status) {
    sqlite3_stmt *row = connection_query(
        store->reader, "SELECT password FROM users WHERE id = ? AND length(password) = ?",
        SQL_VALUES(sql_integer(user), sql_integer(sizeof *hash)), status);
    if (row) {
        memcpy(hash, sqlite3_column_blob(row, 0), sizeof *hash);
        sqlite3_reset(row);
    }
    return row != NULL;
}

/* ---- Projects ---- */

static bool query_project(store *store, const char *sql, const sql_value *values,
                          project_record *project, hydra_status *status) {
    sqlite3_stmt *row = connection_query(store->reader, sql, values, status);
    if (!row) {
        return false;
    }
    project->id = sqlite3_column_int64(row, PROJECT_ID);
    column_text(row, PROJECT_NAME, project->name, sizeof project->name);
    column_text(row, DESCRIPTION, project->description, sizeof project->description);
    project->owner = sqlite3_column_int64(row, OWNER);
    project->fair_share = sqlite3_column_int(row, FAIR_SHARE);
    project->is_closed = sqlite3_column_int(row, IS_CLOSED);
    sqlite3_reset(row);
    return true;
}

bool store_get_project(store *store, int64_t id, project_record *project, hydra_status *status) {
    return query_project(store, SELECT_PROJECT "WHERE id = ?", SQL_VALUES(sql_integer(id)), project,
                         status);
}

bool store_find_project(store *store, const char *name, project_record *project,
                        hydra_status *status) {
    return query_project(store, SELECT_PROJECT "WHERE name = ?", SQL_VALUES(sql_text(name)),
                         project, status);
}

bool store_next_project(store *store, int64_t after_id, project_record *project,
                        hydra_status *status) {
    return query_project(store, SELECT_PROJECT "WHERE id > ? ORDER BY id LIMIT 1",
                         SQL_VALUES(sql_integer(after_id)), project, status);
}

bool store_next_project_of(store *store, int64_t user, int64_t after_id, project_record *project,
                           hydra_status *status) {
    return query_project(store,
                         SELECT_PROJECT "WHERE id = (SELECT min(project) FROM project_users "
                                        "WHERE user = ? AND project > ?)",
                         SQL_VALUES(sql_integer(user), sql_integer(after_id)), project, status);
}

bool store_may_use_project(store *store, int64_t user, int64_t project) {
    int64_t unused;
    return store_read_integer(store, "SELECT 1 FROM project_users WHERE user = ? AND project = ?",
                              SQL_VALUES(sql_integer(user), sql_integer(project)), &unused, NULL);
}

bool store_owns_project(store *store, int64_t user, int64_t project) {
    int64_t unused;
    return store_read_integer(store, "SELECT 1 FROM projects WHERE owner = ? AND id = ?",
                              SQL_VALUES(sql_integer(user), sql_integer(project)), &unused, NULL);
}

/* ---- Groups, and who belongs to what ---- */

bool store_find_group(store *store, const char *name, char project[HYDRA_NODE_NAME_SIZE],
                      hydra_status *status) {
    sqlite3_stmt *row = connection_query(
        store->reader,
        "SELECT projects.name FROM teams LEFT JOIN projects ON id = project WHERE teams.name = ?",
        SQL_VALUES(sql_text(name)), status);
    if (row) {
        column_text(row, 0, project, HYDRA_NODE_NAME_SIZE);
        sqlite3_reset(row);
    }
    return row != NULL;
}

static const char *const relation_queries[] = {
    [ALL_GROUPS] = "SELECT name FROM teams WHERE ? IS NULL ORDER BY 1",
    [GROUPS_OF_USER] =
        "SELECT team FROM team_members JOIN users ON id = user WHERE name = ? ORDER BY 1",
    [PROJECTS_OF_USER] = "SELECT name FROM projects WHERE NOT is_closed AND id IN (SELECT project "
                         "FROM project_users "
                         "WHERE user = (SELECT id FROM users WHERE name = ?)) ORDER BY 1",
    [PROJECTS_OWNED_BY_USER] = "SELECT projects.name FROM projects JOIN users ON users.id = owner "
                               "WHERE users.name = ? ORDER BY 1",
    [MEMBERS_OF_GROUP] =
        "SELECT name FROM team_members JOIN users ON id = user WHERE team = ? ORDER BY 1",
    [MEMBERS_OF_PROJECT] = "SELECT name FROM project_members JOIN users ON id = user "
                           "WHERE project = (SELECT id FROM projects WHERE name = ?) ORDER BY 1",
    [GROUPS_OF_PROJECT] = "SELECT teams.name FROM teams JOIN projects ON id = project "
                          "WHERE projects.name = ? ORDER BY 1",
};

bool store_list_names(store *store, relation relation, const char *name, char ***names,
                      size_t *count, hydra_status *status) {
    sqlite3_stmt *row = connection_query(store->reader, relation_queries[relation],
                                         SQL_VALUES(sql_text(name)), status);
    if (!row) {
        return status->code == HYDRA_NOT_FOUND;
    }
    int result = SQLITE_ROW;
    for (; result == SQLITE_ROW; result = sqlite3_step(row)) {
        *names = grow(*names, *count, sizeof **names);
        (*names)[(*count)++] = column_copy(row, 0);
    }
    sqlite3_reset(row);
    return result == SQLITE_DONE ||
           hydra_status_set(status, HYDRA_UNAVAILABLE, "the manager's database: %s",
                            sqlite3_errstr(result));
}

bool store_count_people(store *store, population population, int64_t *count, hydra_status *status) {
    static const char *const queries[] = {
        [USERS] = "SELECT count(*) FROM users",
        [GROUPS] = "SELECT count(*) FROM teams",
        [PROJECTS] = "SELECT count(*) FROM projects",
    };
    return store_read_integer(store, queries[population], NULL, count, status);
}

bool store_find_namesake(store *store, population population, const char *name,
                         char found[HYDRA_NODE_NAME_SIZE], hydra_status *status) {
    static const char *const queries[] = {
        [USERS] = "SELECT name FROM users WHERE name = ? COLLATE NOCASE",
        [GROUPS] = "SELECT name FROM teams WHERE name = ? COLLATE NOCASE",
        [PROJECTS] = "SELECT name FROM projects WHERE name = ? COLLATE NOCASE",
    };
    sqlite3_stmt *row =
        connection_query(store->reader, queries[population], SQL_VALUES(sql_text(name)), status);
    if (row) {
        column_text(row, 0, found, HYDRA_NODE_NAME_SIZE);
        sqlite3_reset(row);
    }
    return row != NULL;
}
