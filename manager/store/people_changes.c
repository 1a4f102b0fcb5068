/* Changing users, groups and projects. A value that is NULL leaves its column as it is. */
#include <string.h>

#include "manager/store/people.h"
#include "manager/store/private.h"

static sql_value integer_if(bool is_present, int64_t integer) {
    return is_present ? sql_integer(integer) : sql_blob(NULL, 0);
}

/* Unlike sql_text(), it keeps empty text. */
static sql_value text_if(bool is_present, const char *text) {
    return is_present ? (sql_value){SQLITE_TEXT, 0, text, strlen(text)} : sql_blob(NULL, 0);
}

static void change_members(change *change, const char *sql, const char *name, char *const *users,
                           size_t count) {
    for (size_t i = 0; i < count; i++) {
        change_add(change, sql, SQL_VALUES(sql_text(name), sql_text(users[i])));
    }
}

/* ---- Users ---- */

static void end_sessions(change *change, const char *user, int64_t spared_session) {
    change_add(change,
               "UPDATE credentials SET expires_ms = 0 WHERE expires_ms IS NOT NULL AND id != ? "
               "AND user = (SELECT id FROM users WHERE name = ?)",
               SQL_VALUES(sql_integer(spared_session), sql_text(user)));
}

void store_save_user(store *store, const Hydra__V1__SaveUserRequest *user,
                     const password_hash *password, int64_t spared_session, store_callback *done,
                     void *context) {
    bool has_password = hydra__v1__save_user_request__has_password(user);
    change *change = change_create(done, context);
    if (user->is_new) {
        change_add(change, "INSERT INTO users (name) VALUES (?)", SQL_VALUES(sql_text(user->name)));
    }
    change_add(
        change,
        "UPDATE users SET full_name = coalesce(?, full_name), "
        "is_administrator = coalesce(?, is_administrator), is_disabled = coalesce(?, is_disabled), "
        "password = iif(?, ?, password) WHERE name = ?",
        SQL_VALUES(
            text_if(hydra__v1__save_user_request__has_full_name(user), user->full_name),
            integer_if(hydra__v1__save_user_request__has_is_administrator(user),
                       user->is_administrator),
            integer_if(hydra__v1__save_user_request__has_is_disabled(user), user->is_disabled),
            sql_integer(has_password), sql_blob(password, password ? sizeof *password : 0),
            sql_text(user->name)));
    if (has_password || user->is_disabled) {
        end_sessions(change, user->name, spared_session);
    }
    writer_submit(store->writer, change);
}

/* ---- Groups ---- */

void store_save_group(store *store, const Hydra__V1__SaveGroupRequest *group, store_callback *done,
                      void *context) {
    change *change = change_create(done, context);
    if (group->is_new) {
        change_add(change, "INSERT INTO teams (name) VALUES (?)",
                   SQL_VALUES(sql_text(group->name)));
    }
    if (hydra__v1__save_group_request__has_project(group)) {
        change_add(change,
                   "UPDATE teams SET project = (SELECT id FROM projects WHERE name = ?) "
                   "WHERE name = ?",
                   SQL_VALUES(sql_text(group->project), sql_text(group->name)));
    }
    change_members(
        change,
        "INSERT OR IGNORE INTO team_members (team, user) "
        "SELECT teams.name, id FROM teams, users WHERE teams.name = ? AND users.name = ?",
        group->name, group->added_members, group->n_added_members);
    change_members(change,
                   "DELETE FROM team_members "
                   "WHERE team = ? AND user = (SELECT id FROM users WHERE name = ?)",
                   group->name, group->removed_members, group->n_removed_members);
    writer_submit(store->writer, change);
}

void store_remove_group(store *store, const char *name, store_callback *done, void *context) {
    store_write(store, "DELETE FROM teams WHERE name = ?", SQL_VALUES(sql_text(name)), done,
                context);
}

/* ---- Projects ---- */

void store_save_project(store *store, const Hydra__V1__SaveProjectRequest *project, int64_t caller,
                        store_callback *done, void *context) {
    change *change = change_create(done, context);
    if (project->is_new) {
        change_add(change, "INSERT INTO projects (name, owner) VALUES (?, ?)",
                   SQL_VALUES(sql_text(project->name), sql_integer(caller)));
    }
    change_add(
        change,
        "UPDATE projects SET description = coalesce(?, description), "
        "owner = coalesce((SELECT id FROM users WHERE name = ?), owner), "
        "fair_share = coalesce(?, fair_share), is_closed = coalesce(?, is_closed) WHERE name = ?",
        SQL_VALUES(
            text_if(hydra__v1__save_project_request__has_description(project),
                    project->description),
            text_if(hydra__v1__save_project_request__has_owner(project), project->owner),
            integer_if(hydra__v1__save_project_request__has_fair_share(project),
                       project->fair_share),
            integer_if(hydra__v1__save_project_request__has_is_closed(project), project->is_closed),
            sql_text(project->name)));
    change_members(change,
                   "INSERT OR IGNORE INTO project_members (project, user) SELECT projects.id, "
                   "users.id FROM projects, users WHERE projects.name = ? AND users.name = ?",
                   project->name, project->added_members, project->n_added_members);
    change_members(change,
                   "DELETE FROM project_members "
                   "WHERE project = (SELECT id FROM projects WHERE name = ?) "
                   "AND user = (SELECT id FROM users WHERE name = ?)",
                   project->name, project->removed_members, project->n_removed_members);
    writer_submit(store->writer, change);
}
