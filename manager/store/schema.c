/* The database's tables, as a list of migrations. Add to the list; never edit a released script. */
#include <stdio.h>

#include "manager/store/private.h"

const char *const schema_migrations[] = {
    /* Users and projects are never deleted. `password` is a hash, with its salt and cost. */
    "CREATE TABLE users ("
    "    id INTEGER PRIMARY KEY AUTOINCREMENT,"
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
     * session expires, and its `parent` made the link that began it. Only sessions and an old
     * allocation's credentials are deleted.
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
    "    allocation INTEGER,"
    "    UNIQUE (issuer, request_id));"
    "CREATE INDEX credentials_by_user ON credentials (user) WHERE user IS NOT NULL;"
    "CREATE INDEX sessions ON credentials (id, expires_ms) WHERE expires_ms IS NOT NULL;"
    "CREATE INDEX fallbacks ON credentials (job) WHERE job IS NOT NULL AND revoked_ms IS NULL;"
    "CREATE INDEX borrowers ON credentials (allocation) WHERE allocation IS NOT NULL;"
    "CREATE UNIQUE INDEX node_names ON credentials (name) WHERE kind = 2 AND revoked_ms IS NULL;"

    /* `node` is a hydra.v1.Node. */
    "CREATE TABLE nodes (id INTEGER PRIMARY KEY REFERENCES credentials, node BLOB NOT NULL);"

    /* Only a detached one has `nodes`, which is a node set, and `command`. */
    "CREATE TABLE execs ("
    "    id INTEGER PRIMARY KEY AUTOINCREMENT,"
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
    "    id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "    user INTEGER NOT NULL,"
    "    end_ms INTEGER NOT NULL,"
    "    maker INTEGER NOT NULL,"
    "    request_id TEXT,"
    "    reservation BLOB NOT NULL,"
    "    UNIQUE (maker, request_id));"

    /* An image's archive is its owner's. */
    "CREATE TABLE images ("
    "    name TEXT NOT NULL,"
    "    owner INTEGER NOT NULL REFERENCES users,"
    "    is_shared INTEGER NOT NULL,"
    "    digest TEXT NOT NULL,"
    "    size_bytes INTEGER NOT NULL,"
    "    architecture TEXT NOT NULL,"
    "    created_ms INTEGER NOT NULL,"
    "    PRIMARY KEY (name, owner));"
    "CREATE UNIQUE INDEX shared_images ON images (name) WHERE is_shared;"
    "CREATE INDEX images_by_owner ON images (owner, digest);"

    /* `pool` is a hydra.v1.Pool, whose times are those of its allocations that have ended. */
    "CREATE TABLE pools (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, pool BLOB NOT NULL);"

    /* `allocation` is a hydra.v1.Allocation. It is open while the batch system may have its job. */
    "CREATE TABLE allocations ("
    "    id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "    pool TEXT NOT NULL,"
    "    is_open INTEGER NOT NULL,"
    "    allocation BLOB NOT NULL);"
    "CREATE INDEX allocations_by_pool ON allocations (pool, is_open);"

    /* The nodes that may hold attempts, and so are waited for after a restart. */
    "CREATE TABLE leases (node INTEGER PRIMARY KEY);"

    /*
     * `stop` is a job_stop. A job is active while `ended_ms` is NULL. No task after
     * `released_through` has ever started. A forgotten job is hidden until its rows are swept.
     * The `open_` columns count what it has used since it was last settled.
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
    "    blameless_count INTEGER NOT NULL DEFAULT 0,"
    "    total_wall_ms INTEGER NOT NULL DEFAULT 0,"
    "    total_cpu_ms INTEGER NOT NULL DEFAULT 0,"
    "    peak_memory_bytes INTEGER NOT NULL DEFAULT 0,"
    "    cpus INTEGER NOT NULL DEFAULT 1,"
    "    time_limit_ms INTEGER NOT NULL DEFAULT 0,"
    "    is_charged INTEGER NOT NULL DEFAULT 0,"
    "    is_settled INTEGER NOT NULL DEFAULT 0,"
    "    charged INTEGER NOT NULL DEFAULT 0,"
    "    open_tasks INTEGER NOT NULL DEFAULT 0,"
    "    open_wall_ms INTEGER NOT NULL DEFAULT 0,"
    "    open_cpu_ms INTEGER NOT NULL DEFAULT 0,"
    "    last_sequence INTEGER NOT NULL DEFAULT 0,"
    "    gang BLOB," /* a hydra.v1.GangSpec */
    "    image TEXT,"
    "    image_owner INTEGER,"
    "    image_digest TEXT,"
    "    kvm_count INTEGER NOT NULL DEFAULT 0,"
    "    move_count INTEGER NOT NULL DEFAULT 0,"
    "    emulated_count INTEGER NOT NULL DEFAULT 0,"
    "    UNIQUE (owner, request_id));"
    "CREATE INDEX jobs_by_end ON jobs (ended_ms);"
    "CREATE INDEX jobs_by_owner ON jobs (owner);"
    "CREATE INDEX jobs_by_project ON jobs (project) WHERE project > 0;"
    "CREATE INDEX jobs_by_image ON jobs (image_digest) WHERE image_digest IS NOT NULL;"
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
    "CREATE TABLE job_nodes ("
    "    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    "    node TEXT NOT NULL,"
    "    PRIMARY KEY (job, node)) WITHOUT ROWID;"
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

    /* Guests that have moved. The streams are as in `results`. */
    "CREATE TABLE saves ("
    "    job INTEGER NOT NULL,"
    "    task INTEGER NOT NULL,"
    "    attempt_id INTEGER NOT NULL,"
    "    digest TEXT NOT NULL,"
    "    is_emulated INTEGER NOT NULL,"
    "    move_count INTEGER NOT NULL,"
    "    wall_ms INTEGER NOT NULL,"
    "    cpu_ms INTEGER NOT NULL,"
    "    output_bytes INTEGER NOT NULL,"
    "    error_output_bytes INTEGER NOT NULL,"
    "    files_bytes INTEGER NOT NULL,"
    "    output BLOB,"
    "    error_output BLOB,"
    "    files BLOB,"
    "    PRIMARY KEY (job, task));"

    /*
     * The time counted so far for attempts that are no task's result, so that one which a node
     * shows again is not counted twice. A final one is excused, or was a result before a retry.
     */
    "CREATE TABLE spent_attempts ("
    "    job INTEGER NOT NULL,"
    "    id INTEGER NOT NULL,"
    "    wall_ms INTEGER NOT NULL DEFAULT 0,"
    "    cpu_ms INTEGER NOT NULL DEFAULT 0,"
    "    is_final INTEGER NOT NULL DEFAULT 0,"
    "    pool TEXT,"
    "    PRIMARY KEY (job, id));"
    "CREATE TRIGGER count_attempt AFTER INSERT ON spent_attempts BEGIN"
    "    UPDATE jobs SET open_wall_ms = open_wall_ms + NEW.wall_ms,"
    "        open_cpu_ms = open_cpu_ms + NEW.cpu_ms WHERE id = NEW.job; END;"
    "CREATE TRIGGER count_attempt_again AFTER UPDATE ON spent_attempts BEGIN"
    "    UPDATE jobs SET open_wall_ms = open_wall_ms + NEW.wall_ms - OLD.wall_ms,"
    "        open_cpu_ms = open_cpu_ms + NEW.cpu_ms - OLD.cpu_ms WHERE id = NEW.job; END;"

    /* One row for each time that a job has ended. They outlive it. */
    "CREATE TABLE usage ("
    "    job INTEGER NOT NULL,"
    "    generation INTEGER NOT NULL,"
    "    time_ms INTEGER NOT NULL,"
    "    user INTEGER NOT NULL,"
    "    project INTEGER NOT NULL,"
    "    tasks INTEGER NOT NULL,"
    "    held_cpu_ms INTEGER NOT NULL,"
    "    used_cpu_ms INTEGER NOT NULL,"
    "    charged INTEGER NOT NULL,"
    "    image TEXT,"
    "    image_owner INTEGER,"
    "    PRIMARY KEY (job, generation)) WITHOUT ROWID;"
    "CREATE INDEX usage_by_image ON usage (image) WHERE image IS NOT NULL;"

    /* The part of a row of `usage` that ran in a pool. `generation` is -1 until the job ends. */
    "CREATE TABLE pool_usage ("
    "    job INTEGER NOT NULL,"
    "    generation INTEGER NOT NULL,"
    "    pool TEXT NOT NULL,"
    "    tasks INTEGER NOT NULL,"
    "    held_cpu_ms INTEGER NOT NULL,"
    "    used_cpu_ms INTEGER NOT NULL,"
    "    PRIMARY KEY (job, generation, pool)) WITHOUT ROWID;"
    "CREATE TRIGGER count_borrowed AFTER INSERT ON spent_attempts WHEN NEW.pool NOT NULL BEGIN"
    "    INSERT INTO pool_usage SELECT id, -1, NEW.pool, 0, NEW.wall_ms * cpus, NEW.cpu_ms"
    "        FROM jobs WHERE id = NEW.job ON CONFLICT DO UPDATE SET"
    "        held_cpu_ms = held_cpu_ms + excluded.held_cpu_ms,"
    "        used_cpu_ms = used_cpu_ms + excluded.used_cpu_ms; END;"
    "CREATE TRIGGER count_borrowed_again AFTER UPDATE OF wall_ms ON spent_attempts"
    "    WHEN NEW.pool NOT NULL BEGIN"
    "    INSERT INTO pool_usage SELECT id, -1, NEW.pool, 0, (NEW.wall_ms - OLD.wall_ms) * cpus,"
    "        NEW.cpu_ms - OLD.cpu_ms FROM jobs WHERE id = NEW.job ON CONFLICT DO UPDATE SET"
    "        held_cpu_ms = held_cpu_ms + excluded.held_cpu_ms,"
    "        used_cpu_ms = used_cpu_ms + excluded.used_cpu_ms; END;"

    /* What the hook has yet to be told. `job` is a hydra.v1.Job. */
    "CREATE TABLE completions ("
    "    id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "    job BLOB NOT NULL,"
    "    failures INTEGER NOT NULL DEFAULT 0,"
    "    due_ms INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX completions_by_time ON completions (due_ms);"

    /* Amounts are as in money.h. Only the ledger's trigger changes `balance` and `held`. */
    "CREATE TABLE costs ("
    "    name TEXT PRIMARY KEY,"
    "    description TEXT,"
    "    normal_rate INTEGER NOT NULL,"
    "    overrun_rate INTEGER NOT NULL) STRICT;"
    "CREATE TABLE accounts ("
    "    project INTEGER PRIMARY KEY REFERENCES projects,"
    "    cost TEXT REFERENCES costs,"
    "    allows_overrun INTEGER NOT NULL DEFAULT 0);"
    "CREATE TABLE purses ("
    "    project INTEGER NOT NULL REFERENCES accounts,"
    "    user INTEGER NOT NULL,"
    "    percent INTEGER NOT NULL,"
    "    balance INTEGER NOT NULL DEFAULT 0,"
    "    held INTEGER NOT NULL DEFAULT 0 CHECK (held >= 0),"
    "    PRIMARY KEY (project, user)) STRICT;"
    "CREATE TABLE deposits (maker INTEGER NOT NULL, request_id TEXT, UNIQUE (maker, request_id));"

    /* `kind` is a hydra.v1.LedgerEntry.Kind: 2 and 3 are a hold and its release. */
    "CREATE TABLE ledger ("
    "    id INTEGER PRIMARY KEY,"
    "    time_ms INTEGER NOT NULL,"
    "    kind INTEGER NOT NULL,"
    "    project INTEGER NOT NULL,"
    "    user INTEGER NOT NULL,"
    "    job INTEGER NOT NULL,"
    "    microunits INTEGER NOT NULL,"
    "    note TEXT,"
    "    FOREIGN KEY (project, user) REFERENCES purses) STRICT;"
    "CREATE INDEX ledger_by_project ON ledger (project);"
    "CREATE INDEX ledger_by_job ON ledger (job);"
    "CREATE TRIGGER follow_ledger AFTER INSERT ON ledger BEGIN"
    "    UPDATE purses SET balance = balance + iif(NEW.kind IN (2, 3), 0, NEW.microunits),"
    "        held = held - iif(NEW.kind IN (2, 3), NEW.microunits, 0)"
    "        WHERE project = NEW.project AND user = NEW.user; END;"
    "CREATE TRIGGER refuse_update BEFORE UPDATE ON ledger BEGIN"
    "    SELECT RAISE(ABORT, 'the ledger is append-only'); END;"
    "CREATE TRIGGER refuse_delete BEFORE DELETE ON ledger BEGIN"
    "    SELECT RAISE(ABORT, 'the ledger is append-only'); END;"
    "CREATE TRIGGER refuse_replace BEFORE INSERT ON ledger"
    "    WHEN EXISTS (SELECT 1 FROM ledger WHERE id = NEW.id) BEGIN"
    "    SELECT RAISE(ABORT, 'the ledger is append-only'); END;"

    /* `outcome` is a hydra.v1.Outcome. A stream that is NULL but has a size is in a file. */
    "CREATE TABLE results ("
    "    job INTEGER NOT NULL,"
    "    task INTEGER NOT NULL,"
    "    sequence INTEGER NOT NULL,"
    "    failed INTEGER NOT NULL,"
    "    attempt INTEGER NOT NULL,"
    "    attempt_id INTEGER NOT NULL,"
    "    extended_id INTEGER NOT NULL DEFAULT 0,"
    "    node TEXT NOT NULL,"
    "    outcome BLOB NOT NULL,"
    "    output_bytes INTEGER NOT NULL,"
    "    error_output_bytes INTEGER NOT NULL,"
    "    files_bytes INTEGER NOT NULL,"
    "    output BLOB,"
    "    error_output BLOB,"
    "    files BLOB,"
    "    traffic BLOB," /* a hydra.v1.RankTraffic */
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
