/*
 * Copies of the database. A copy is marked, and whatever opens it first sets it apart from the life
 * that the original went on to have, of which nodes and clients may still hold ids and attempts.
 */
#include "manager/store/copies.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "hydra/v1/people.pb-c.h"
#include "manager/store/private.h"

#define COPY_TIME_SETTING "copied_ms"
#define SAVE_SETTING "INSERT OR REPLACE INTO settings (name, value) VALUES (?, ?)"

#define MS_PER_MINUTE (60 * MS_PER_SECOND)

/* So that a wrong clock cannot use up the ids. */
#define OLDEST_COPY_MS (3650 * MS_PER_DAY)

/* A client that has seen results which the copy lacks must not pass over their successors. */
#define SEQUENCE_GAP 1000000000

/* A gap grows with the copy's age, so a second restore of one copy passes the first one's ids. */
static const struct id_gap {
    const char *table;
    int64_t least;
    int64_t per_minute;
} id_gaps[] = {
    {"jobs", 1000000, 6000},
    {"credentials", 1000000, 6000},
    {"execs", 1000000, 6000},
    {"reservations", 1000000, 6000},
    {"allocations", 1000000, 6000},
    {"users", 10000, 1}, /* a connection's label has only 24 bits for it */
};

/* ---- Checking ---- */

static bool check_integrity(connection *connection, hydra_status *status) {
    sqlite3_stmt *row = connection_query(connection, "PRAGMA integrity_check(1)", NULL, status);
    bool ok = row && (!strcmp(column_borrow(row, 0), "ok") ||
                      hydra_status_set(status, HYDRA_DATA_LOSS, "the database is damaged: %s",
                                       column_borrow(row, 0)));
    sqlite3_reset(row);
    return ok;
}

/* ---- Making a copy ---- */

#define STREAM_FILES(table, column, extension)                                                     \
    "SELECT printf('output/%d/%d.%016x." extension "', job, task, attempt_id) FROM " table         \
    " WHERE " column "_bytes > 0 AND " column " IS NULL"                                           \
    " AND job IN (SELECT id FROM jobs WHERE NOT forgotten) UNION ALL "
#define OUTPUT_FILES_OF(table)                                                                     \
    STREAM_FILES(table, "output", "out")                                                           \
    STREAM_FILES(table, "error_output", "err") STREAM_FILES(table, "files", "files")
#define ARCHIVE_FILES                                                                              \
    "SELECT printf('archives/%d-%s', owner, digest) FROM (SELECT owner, digest FROM images UNION " \
    "SELECT owner, digest FROM job_archives JOIN jobs ON id = job WHERE NOT forgotten)"

static void add_name(sqlite3_stmt *row, void *names) {
    if (!hy_names_add(names, column_borrow(row, 0), NULL)) {
        out_of_memory();
    }
}

static connection *open_in(const char *directory, hydra_status *status) {
    path file;
    if (!hy_path_format(&file, status, "%s/" STORE_DATABASE_FILE, directory) ||
        !(access(file.text, F_OK) == 0 || hy_file_error(status, "open", STORE_DATABASE_FILE))) {
        return NULL;
    }
    return connection_open(file.text, status);
}

bool store_copy(const char *directory, const char *destination, file_names *needed,
                hydra_status *status) {
    char *file = format_text("%s/" STORE_DATABASE_FILE, destination);
    connection *original = open_in(directory, status);
    bool ok =
        original && connection_run(original, "VACUUM INTO ?", SQL_VALUES(sql_text(file)), status);
    connection_close(original);
    free(file);

    connection *copy = ok ? open_in(destination, status) : NULL;
    ok = copy &&
         connection_run(copy, SAVE_SETTING,
                        SQL_VALUES(sql_text(COPY_TIME_SETTING), sql_integer(wall_clock_ms())),
                        status) &&
         check_integrity(copy, status) &&
         connection_visit(copy, OUTPUT_FILES_OF("results") OUTPUT_FILES_OF("saves") ARCHIVE_FILES,
                          NULL, add_name, needed, status);
    connection_close(copy);
    return ok;
}

/* ---- Bringing one to life ---- */

static bool skip_ids(connection *connection, const struct id_gap *gap, int64_t age_ms,
                     hydra_status *status) {
    int64_t count = gap->least + age_ms * gap->per_minute / MS_PER_MINUTE;
    return connection_run(connection,
                          "INSERT INTO sqlite_sequence (name, seq) SELECT ?1, 0 "
                          "WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = ?1)",
                          SQL_VALUES(sql_text(gap->table)), status) &&
           connection_run(connection, "UPDATE sqlite_sequence SET seq = seq + ? WHERE name = ?",
                          SQL_VALUES(sql_integer(count), sql_text(gap->table)), status);
}

/* A session may have been ended since the copy, and logging in again costs little. */
static bool set_apart(connection *connection, int64_t age_ms, hydra_status *status) {
    int64_t incarnation;
    bool ok = hy_random(&incarnation, sizeof incarnation, status);
    for (size_t i = 0; ok && i < COUNT_OF(id_gaps); i++) {
        ok = skip_ids(connection, &id_gaps[i], age_ms, status);
    }
    return ok &&
           connection_run(connection, SAVE_SETTING,
                          SQL_VALUES(sql_text(INCARNATION_SETTING), sql_integer(incarnation)),
                          status) &&
           connection_run(connection,
                          "UPDATE credentials SET expires_ms = 0 WHERE expires_ms IS NOT NULL",
                          NULL, status) &&
           connection_run(connection, "UPDATE jobs SET last_sequence = last_sequence + ?",
                          SQL_VALUES(sql_integer(SEQUENCE_GAP)), status) &&
           connection_run(connection, "DELETE FROM settings WHERE name = ?",
                          SQL_VALUES(sql_text(COPY_TIME_SETTING)), status);
}

time_text copy_time_text(int64_t copied_ms) {
    time_text shown;
    time_t seconds = copied_ms / MS_PER_SECOND;
    struct tm local;
    if (!localtime_r(&seconds, &local) ||
        !strftime(shown.text, sizeof shown.text, "%FT%T%z", &local)) {
        shown = (time_text){"an unknown time"};
    }
    return shown;
}

/* The entries after the copy are lost, so this one explains the gap. */
static bool audit_restore(connection *connection, int64_t copied_ms, hydra_status *status) {
    Hydra__V1__AuditEntry entry = HYDRA__V1__AUDIT_ENTRY__INIT;
    if (!connection_read_integer(connection, "SELECT coalesce(max(id), 0) + 1 FROM audit", NULL,
                                 &entry.id, status)) {
        return false;
    }
    entry.time_ms = wall_clock_ms();
    entry.method = "hydra-manager --restore";
    entry.details = format_text("backup_time=%s", copy_time_text(copied_ms).text);
    entry.outcome = "OK";
    size_t size_bytes;
    uint8_t *encoded = must(hydra_message_encode(&entry.base, &size_bytes, NULL));
    bool ok =
        connection_run(connection, "INSERT INTO audit (id, entry) VALUES (?, ?)",
                       SQL_VALUES(sql_integer(entry.id), sql_blob(encoded, size_bytes)), status);
    free(encoded);
    free(entry.details);
    return ok;
}

static bool read_copy_time(connection *connection, int64_t *copied_ms, hydra_status *status) {
    return connection_read_integer(connection, "SELECT value FROM settings WHERE name = ?",
                                   SQL_VALUES(sql_text(COPY_TIME_SETTING)), copied_ms, status);
}

bool copy_set_apart(connection *connection, hydra_status *status) {
    int64_t copied_ms;
    if (!read_copy_time(connection, &copied_ms, status)) {
        return status->code == HYDRA_NOT_FOUND;
    }
    int64_t now_ms = wall_clock_ms();
    int64_t age_ms = copied_ms > now_ms                    ? 0
                     : copied_ms < now_ms - OLDEST_COPY_MS ? OLDEST_COPY_MS
                                                           : now_ms - copied_ms;
    bool ok = connection_run(connection, "BEGIN IMMEDIATE", NULL, status) &&
              set_apart(connection, age_ms, status) &&
              audit_restore(connection, copied_ms, status) &&
              connection_run(connection, "COMMIT", NULL, status);
    if (!ok) {
        connection_run(connection, "ROLLBACK", NULL, NULL);
    }
    return ok;
}

static bool check_is_copy(connection *connection, int64_t *copied_ms, hydra_status *status) {
    return read_copy_time(connection, copied_ms, NULL) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "its database is not one that \"hydractl backup\" made");
}

bool store_revive_copy(const char *directory, int64_t *copied_ms, hydra_status *status) {
    connection *copy = open_in(directory, status);
    bool ok = copy && check_integrity(copy, status) &&
              schema_migrate(copy, schema_migrations, status) &&
              check_is_copy(copy, copied_ms, status) && copy_set_apart(copy, status);
    connection_close(copy);
    return ok;
}
