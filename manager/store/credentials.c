/* Tokens, sessions and nodes' certificates. */
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "manager/store/private.h"

#define SELECT_CREDENTIAL                                                                          \
    "SELECT id, kind, role, name, proof, created_ms, revoked_ms IS NOT NULL, job, user, "          \
    "(SELECT is_administrator FROM users WHERE users.id = user), "                                 \
    "(SELECT is_disabled FROM users WHERE users.id = user), expires_ms, parent, allocation "       \
    "FROM credentials "

enum credential_column {
    ID,
    KIND,
    ROLE,
    NAME,
    PROOF,
    CREATED_MS,
    REVOKED,
    JOB,
    USER,
    IS_ADMINISTRATOR,
    IS_DISABLED,
    EXPIRES_MS,
    PARENT,
    ALLOCATION,
};

void store_add_credential(store *store, const credential *credential, request_key request,
                          store_callback *done, void *context) {
    const char *user = credential->role == HYDRA__V1__ROLE__ROLE_NODE ? "" : credential->name;
    bool is_administrator = credential->role == HYDRA__V1__ROLE__ROLE_ADMINISTRATOR;
    change *change = change_create(done, context);
    /* NULL stands for no user. OR IGNORE would use up an id each time. */
    change_add(change,
               "INSERT INTO users (name, is_administrator) SELECT ?1, ?2 "
               "WHERE ?1 NOT NULL AND NOT EXISTS (SELECT 1 FROM users WHERE name = ?1)",
               SQL_VALUES(sql_text(user), sql_integer(is_administrator)));
    if (credential->kind == HYDRA__V1__CREDENTIAL__KIND__SESSION) {
        change_add(change,
                   "UPDATE credentials SET expires_ms = 0 WHERE id IN (SELECT id FROM credentials "
                   "WHERE user = (SELECT id FROM users WHERE name = ?) AND expires_ms > 0 "
                   "ORDER BY id DESC LIMIT -1 OFFSET ?)",
                   SQL_VALUES(sql_text(user), sql_integer(MOST_SESSIONS_PER_USER - 1)));
    }
    change_add(
        change,
        "INSERT INTO credentials (kind, role, name, proof, created_ms, issuer, request_id, "
        "job, user, expires_ms, parent, allocation) VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, 0), "
        "(SELECT id FROM users WHERE name = ?), nullif(?, 0), nullif(?, 0), nullif(?, 0))",
        SQL_VALUES(sql_integer(credential->kind), sql_integer(credential->role),
                   sql_text(credential->name), sql_blob(credential->proof.bytes, DIGEST_BYTES),
                   sql_integer(credential->created_ms), sql_integer(request.caller),
                   sql_text(request.id), sql_integer(credential->job), sql_text(user),
                   sql_integer(credential->expires_ms), sql_integer(credential->parent),
                   sql_integer(credential->allocation)));
    writer_submit(store->writer, change);
}

void store_revoke_credentials(store *store, const int64_t *ids, size_t count, store_callback *done,
                              void *context) {
    change *change = change_create(done, context);
    for (size_t i = 0; i < count; i++) {
        change_add(change,
                   "UPDATE credentials SET revoked_ms = ? WHERE id = ? AND revoked_ms IS NULL",
                   SQL_VALUES(sql_integer(wall_clock_ms()), sql_integer(ids[i])));
        change_add(change,
                   "UPDATE credentials SET expires_ms = 0 "
                   "WHERE expires_ms IS NOT NULL AND ? IN (id, parent)",
                   SQL_VALUES(sql_integer(ids[i])));
    }
    writer_submit(store->writer, change);
}

void store_revoke_fallbacks(store *store, int64_t active_job, store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_add(change,
               "UPDATE credentials SET revoked_ms = ? WHERE job IS NOT NULL AND revoked_ms IS NULL "
               "AND (job = ? OR NOT EXISTS (SELECT * FROM jobs WHERE jobs.id = credentials.job AND "
               "ended_ms IS NULL))",
               SQL_VALUES(sql_integer(wall_clock_ms()), sql_integer(active_job)));
    writer_submit(store->writer, change);
}

static bool query_credential(store *store, const char *sql, const sql_value *values,
                             credential *credential, hydra_status *status) {
    sqlite3_stmt *row = connection_query(store->reader, sql, values, status);
    if (!row) {
        return false;
    }
    *credential = (struct credential){
        .id = sqlite3_column_int64(row, ID),
        .kind = sqlite3_column_int(row, KIND),
        .role = sqlite3_column_int(row, ROLE),
        .created_ms = sqlite3_column_int64(row, CREATED_MS),
        .revoked = sqlite3_column_int(row, REVOKED),
        .job = sqlite3_column_int64(row, JOB),
        .user = sqlite3_column_int64(row, USER),
        .is_disabled = sqlite3_column_int(row, IS_DISABLED),
        .expires_ms = sqlite3_column_int64(row, EXPIRES_MS),
        .parent = sqlite3_column_int64(row, PARENT),
        .allocation = sqlite3_column_int64(row, ALLOCATION),
    };
    if (credential->user != 0) {
        credential->role = sqlite3_column_int(row, IS_ADMINISTRATOR)
                               ? HYDRA__V1__ROLE__ROLE_ADMINISTRATOR
                               : HYDRA__V1__ROLE__ROLE_USER;
    }
    snprintf(credential->name, sizeof credential->name, "%s", sqlite3_column_text(row, NAME));
    if (sqlite3_column_bytes(row, PROOF) == DIGEST_BYTES) {
        memcpy(credential->proof.bytes, sqlite3_column_blob(row, PROOF), DIGEST_BYTES);
    }
    sqlite3_reset(row);
    return true;
}

bool store_get_credential(store *store, int64_t id, credential *credential, hydra_status *status) {
    return query_credential(store, SELECT_CREDENTIAL "WHERE id = ?", SQL_VALUES(sql_integer(id)),
                            credential, status);
}

bool store_next_credential(store *store, int64_t after_id, credential *credential,
                           hydra_status *status) {
    return query_credential(
        store, SELECT_CREDENTIAL "WHERE id > ? AND revoked_ms IS NULL ORDER BY id LIMIT 1",
        SQL_VALUES(sql_integer(after_id)), credential, status);
}

bool store_find_node_credential(store *store, const char *name, credential *credential,
                                hydra_status *status) {
    return query_credential(store,
                            SELECT_CREDENTIAL "WHERE name = ? AND kind = 2 AND revoked_ms IS NULL",
                            SQL_VALUES(sql_text(name)), credential, status);
}

bool store_next_credential_of(store *store, int64_t user, int64_t after_id, credential *credential,
                              hydra_status *status) {
    return query_credential(
        store,
        SELECT_CREDENTIAL "WHERE user = ? AND id > ? AND revoked_ms IS NULL ORDER BY id LIMIT 1",
        SQL_VALUES(sql_integer(user), sql_integer(after_id)), credential, status);
}

void store_end_session(store *store, int64_t id, store_callback *done, void *context) {
    store_write(store, "UPDATE credentials SET expires_ms = 0 WHERE id = ? AND expires_ms > 0",
                SQL_VALUES(sql_integer(id)), done, context);
}

bool store_next_expired_session(store *store, int64_t now_ms, int64_t after_id, credential *session,
                                hydra_status *status) {
    return query_credential(
        store, SELECT_CREDENTIAL "WHERE expires_ms <= ? AND id > ? ORDER BY id LIMIT 1",
        SQL_VALUES(sql_integer(now_ms), sql_integer(after_id)), session, status);
}

void store_forget_session(store *store, int64_t id) {
    store_write(store, "DELETE FROM credentials WHERE id = ?", SQL_VALUES(sql_integer(id)), NULL,
                NULL);
}
