/* The database's tables, as a list of migrations. Add to the list; never edit a released script. */
#include <stdio.h>

#include "manager/store/private.h"

const char *const schema_migrations[] = {
    /* Rows are never deleted, so an id is never used twice. `kind` 2 is a node's certificate. */
    "CREATE TABLE credentials ("
    "    id INTEGER PRIMARY KEY,"
    "    kind INTEGER NOT NULL,"
    "    role INTEGER NOT NULL,"
    "    name TEXT NOT NULL,"
    "    proof BLOB NOT NULL,"
    "    created_ms INTEGER NOT NULL,"
    "    revoked_ms INTEGER,"
    "    issuer INTEGER NOT NULL,"
    "    request_id TEXT,"
    "    UNIQUE (issuer, request_id));"
    "CREATE UNIQUE INDEX node_names ON credentials (name) WHERE kind = 2 AND revoked_ms IS NULL;"

    /* `node` is a hydra.v1.Node. */
    "CREATE TABLE nodes (id INTEGER PRIMARY KEY REFERENCES credentials, node BLOB NOT NULL);"

    "CREATE TABLE execs ("
    "    id INTEGER PRIMARY KEY,"
    "    owner INTEGER NOT NULL,"
    "    request_id TEXT,"
    "    created_ms INTEGER NOT NULL,"
    "    UNIQUE (owner, request_id));"

    /* `spec` is a hydra.v1.JobSpec. */
    "CREATE TABLE jobs ("
    "    id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "    owner INTEGER NOT NULL,"
    "    request_id TEXT,"
    "    created_ms INTEGER NOT NULL,"
    "    sealed INTEGER NOT NULL DEFAULT 0,"
    "    cancelled INTEGER NOT NULL DEFAULT 0,"
    "    task_count INTEGER NOT NULL DEFAULT 0,"
    "    finished_count INTEGER NOT NULL DEFAULT 0,"
    "    failed_count INTEGER NOT NULL DEFAULT 0,"
    "    UNIQUE (owner, request_id));"
    "CREATE TABLE job_specs (job INTEGER PRIMARY KEY REFERENCES jobs, spec BLOB NOT NULL);"

    /*
     * `sequence` counts a job's results in the order recorded; it and the columns after it are NULL
     * until then. `outcome` is a hydra.v1.Outcome. Output that is NULL but has a size is in a file.
     */
    "CREATE TABLE tasks ("
    "    job INTEGER NOT NULL REFERENCES jobs,"
    "    task INTEGER NOT NULL,"
    "    entry BLOB NOT NULL,"
    "    attempt INTEGER NOT NULL DEFAULT 0,"
    "    sequence INTEGER,"
    "    node TEXT,"
    "    outcome BLOB,"
    "    output_bytes INTEGER,"
    "    output BLOB,"
    "    error_output_bytes INTEGER,"
    "    error_output BLOB,"
    "    PRIMARY KEY (job, task));"
    "CREATE INDEX task_order ON tasks (job, sequence, task);",

    NULL,
};

static bool read_version(connection *connection, int *version, hydra_status *status) {
    sqlite3_stmt *row = connection_query(connection, "PRAGMA user_version", NULL, status);
    if (row) {
        *version = sqlite3_column_int(row, 0);
        sqlite3_reset(row);
    }
    return row != NULL;
}

static bool run_migrations(connection *connection, const char *const *scripts, int new_version,
                           hydra_status *status) {
    /* A pragma takes no bound parameter. */
    char set_version[sizeof "PRAGMA user_version = 2147483647"];
    snprintf(set_version, sizeof set_version, "PRAGMA user_version = %u", (unsigned)new_version);

    bool ok = connection_run(connection, "BEGIN IMMEDIATE", NULL, status);
    for (; ok && *scripts; scripts++) {
        ok = connection_run_script(connection, *scripts, status);
    }
    ok = ok && connection_run_script(connection, set_version, status) &&
         connection_run(connection, "COMMIT", NULL, status);
    if (!ok) {
        connection_run(connection, "ROLLBACK", NULL, NULL);
    }
    return ok;
}

bool schema_migrate(connection *connection, const char *const *migrations, hydra_status *status) {
    int latest = 0;
    while (migrations[latest]) {
        latest++;
    }
    int version;
    if (!read_version(connection, &version, status)) {
        return false;
    }
    if (version < 0 || version > latest) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "the database has schema version %d, and this hydra-manager knows "
                                "up to %d: run the newer Hydra that wrote it",
                                version, latest);
    }
    return version == latest || run_migrations(connection, migrations + version, latest, status);
}
