/* The database's tables, as a list of migrations. Add to the list; never edit a released script. */
#include <stdio.h>

#include "manager/store/private.h"

const char *const schema_migrations[] = {
    /* Users and projects are never deleted. `password` is a hash, with its salt and cost. */
    "CREATE TABLE users ("
    "    id INTEGER PRIMARY KEY,"
    "    name TEXT NOT NULL UNIQUE,"
    "    full_name TEXT,"
    "    is_administrator INTEGER NOT NULL DEFAULT 0,"
    "    is_disabled INTEGER NOT NULL DEFAULT 0,"
    "    password BLOB);"
    "INSERT INTO users (id, name, is_administrator) VALUES (1, 'admin', 1);"
    "CREATE TABLE projects ("
    "    id INTEGER PRIMARY KEY,"
    "    name TEXT NOT NULL UNIQUE,"
    "    description TEXT,"
    "    owner INTEGER NOT NULL REFERENCES users,"
    "    fair_share INTEGER NOT NULL DEFAULT 1,"
    "    is_closed INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX projects_by_owner ON projects (owner);"
    "CREATE TABLE project_members ("
    "    project INTEGER NOT NULL REFERENCES projects,"
    "    user INTEGER NOT NULL REFERENCES users,"
    "    PRIMARY KEY (project, user));"
    "CREATE INDEX project_members_by_user ON project_members (user);"
    "CREATE TABLE teams (name TEXT PRIMARY KEY, project INTEGER REFERENCES projects);"
    "CREATE INDEX teams_by_project ON teams (project);"
    "CREATE TABLE team_members ("
    "    team TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,"
    "    user INTEGER NOT NULL REFERENCES users,"
    "    PRIMARY KEY (team, user));"
    "CREATE INDEX team_members_by_user ON team_members (user);"

    /* Who may use which project. A pair may be here more than once. A team is a Group. */
    "CREATE VIEW project_users (project, user) AS"
    "    SELECT id, owner FROM projects UNION ALL"
    "    SELECT project, user FROM project_members UNION ALL"
    "    SELECT project, user FROM teams JOIN team_members ON team = name"
    "    WHERE project IS NOT NULL;"

    /*
     * An id is never used twice. `kind` 2 is a node's certificate. One with a `job` is for the
     * machine of that job's client. Only a person's has a `user`, whose rights it carries. Only a
     * session expires, and only a session is deleted. Its `parent` made the link that began it.
     */
    "CREATE TABLE credentials ("
    "    id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "    user INTEGER REFERENCES users,"
    "    kind INTEGER NOT NULL,"
    "    role INTEGER NOT NULL,"
    "    name TEXT NOT NULL,"
    "    proof BLOB NOT NULL,"
    "    created_ms INTEGER NOT NULL,"
    "    revoked_ms INTEGER,"
    "    issuer INTEGER NOT NULL,"
    "    request_id TEXT,"
    "    job INTEGER,"
    "    expires_ms INTEGER,"
    "    parent INTEGER,"
    "    UNIQUE (issuer, request_id));"
    "CREATE INDEX credentials_by_user ON credentials (user) WHERE user IS NOT NULL;"
    "CREATE INDEX sessions ON credentials (id, expires_ms) WHERE expires_ms IS NOT NULL;"
    "CREATE INDEX fallbacks ON credentials (job) WHERE job IS NOT NULL AND revoked_ms IS NULL;"
    "CREATE UNIQUE INDEX node_names ON credentials (name) WHERE kind = 2 AND revoked_ms IS NULL;"

    /* `node` is a hydra.v1.Node. */
    "CREATE TABLE nodes (id INTEGER PRIMARY KEY REFERENCES credentials, node BLOB NOT NULL);"

    /* Only a detached one has `nodes`, which is a node set, and `command`. */
    "CREATE TABLE execs ("
    "    id INTEGER PRIMARY KEY,"
    "    owner INTEGER NOT NULL,"
    "    request_id TEXT,"
    "    created_ms INTEGER NOT NULL,"
    "    nodes TEXT,"
    "    command TEXT,"
    "    UNIQUE (owner, request_id));"
    "CREATE INDEX detached_execs ON execs (id) WHERE nodes IS NOT NULL;"

    /* `entry` is a hydra.v1.AuditEntry. */
    "CREATE TABLE audit (id INTEGER PRIMARY KEY, entry BLOB NOT NULL);"

    "CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL);"
    "CREATE TABLE sandbox (id INTEGER PRIMARY KEY, sandbox BLOB NOT NULL);"

    /* Its one row is a hydra.v1.Rules, but the classes' histories are the ones below. */
    "CREATE TABLE rules (id INTEGER PRIMARY KEY, rules BLOB NOT NULL);"
    "CREATE TABLE class_histories ("
    "    name TEXT PRIMARY KEY,"
    "    ended INTEGER NOT NULL,"
    "    succeeded INTEGER NOT NULL);"

    /* `reservation` is a hydra.v1.Reservation. One that was cancelled ends at 0. */
    "CREATE TABLE reservations ("
    "    id INTEGER PRIMARY KEY,"
    "    user INTEGER NOT NULL,"
    "    end_ms INTEGER NOT NULL,"
    "    maker INTEGER NOT NULL,"
    "    request_id TEXT,"
    "    reservation BLOB NOT NULL,"
    "    UNIQUE (maker, request_id));"

    /* The nodes that may hold attempts, and so are waited for after a restart. */
    "CREATE TABLE leases (node INTEGER PRIMARY KEY);"

    /*
     * `stop` is a job_stop. A job is active while `ended_ms` is NULL. No task after
     * `released_through` has ever started. A forgotten job is hidden until its rows are swept.
     */
    "CREATE TABLE jobs ("
    "    id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "    owner INTEGER NOT NULL,"
    "    project INTEGER NOT NULL DEFAULT 0,"
    "    by_administrator INTEGER NOT NULL DEFAULT 0,"
    "    request_id TEXT,"
    "    created_ms INTEGER NOT NULL,"
    "    ended_ms INTEGER,"
    "    summary TEXT,"
    "    unit TEXT,"
    "    max_fails INTEGER,"
    "    forgives_failures INTEGER NOT NULL DEFAULT 0,"
    "    sealed INTEGER NOT NULL,"
    "    cut_short INTEGER NOT NULL DEFAULT 0,"
    "    stop INTEGER NOT NULL DEFAULT 0,"
    "    stop_reason TEXT,"
    "    forgotten INTEGER NOT NULL DEFAULT 0,"
    "    generation INTEGER NOT NULL DEFAULT 0,"
    "    task_count INTEGER NOT NULL,"
    "    released_through INTEGER NOT NULL,"
    "    finished_count INTEGER NOT NULL DEFAULT 0,"
    "    failed_count INTEGER NOT NULL DEFAULT 0,"
    "    total_wall_ms INTEGER NOT NULL DEFAULT 0,"
    "    last_sequence INTEGER NOT NULL DEFAULT 0,"
    "    UNIQUE (owner, request_id));"
    "CREATE INDEX jobs_by_end ON jobs (ended_ms);"
    "CREATE INDEX forgotten_jobs ON jobs (id) WHERE forgotten;"

    /* `spec` is a hydra.v1.JobSpec, but the job's unit is the one in `jobs`. */
    "CREATE TABLE job_specs ("
    "    job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,"
    "    spec BLOB NOT NULL);"
    "CREATE TABLE job_retries ("
    "    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    "    request_id TEXT,"
    "    UNIQUE (job, request_id));"
    "CREATE TABLE job_archives ("
    "    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    "    digest TEXT NOT NULL,"
    "    PRIMARY KEY (job, digest));"
    "CREATE INDEX archive_users ON job_archives (digest);"
    "CREATE TABLE build_failures ("
    "    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    "    node TEXT NOT NULL,"
    "    failure BLOB NOT NULL," /* a hydra.v1.BuildFailure */
    "    PRIMARY KEY (job, node));"

    /* An array's tasks have no entries. `details` is a hydra.v1.EntryDetails. */
    "CREATE TABLE entries ("
    "    job INTEGER NOT NULL,"
    "    task INTEGER NOT NULL,"
    "    entry BLOB NOT NULL,"
    "    details BLOB,"
    "    PRIMARY KEY (job, task));"

    /* Only for tasks that have had to start again. */
    "CREATE TABLE setbacks ("
    "    job INTEGER NOT NULL,"
    "    task INTEGER NOT NULL,"
    "    attempts INTEGER NOT NULL,"
    "    last_failure INTEGER NOT NULL,"
    "    failures INTEGER NOT NULL,"
    "    losses INTEGER NOT NULL,"
    "    PRIMARY KEY (job, task));"

    /* `outcome` is a hydra.v1.Outcome. A stream that is NULL but has a size is in a file. */
    "CREATE TABLE results ("
    "    job INTEGER NOT NULL,"
    "    task INTEGER NOT NULL,"
    "    sequence INTEGER NOT NULL,"
    "    failed INTEGER NOT NULL,"
    "    attempt INTEGER NOT NULL,"
    "    attempt_id INTEGER NOT NULL,"
    "    node TEXT NOT NULL,"
    "    outcome BLOB NOT NULL,"
    "    output_bytes INTEGER NOT NULL,"
    "    error_output_bytes INTEGER NOT NULL,"
    "    files_bytes INTEGER NOT NULL,"
    "    output BLOB,"
    "    error_output BLOB,"
    "    files BLOB,"
    "    PRIMARY KEY (job, task),"
    "    UNIQUE (job, sequence));"
    "CREATE INDEX failed_results ON results (job, task) WHERE failed;",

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
