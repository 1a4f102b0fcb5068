/* Jobs: adding, stopping, retrying and finding them. */
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/store/ledger.h"

#define SELECT_JOB                                                                                 \
    "SELECT id, owner, created_ms, ended_ms, sealed, stop, generation, forgives_failures, "        \
    "task_count, released_through, finished_count, failed_count, total_wall_ms, unit, summary, "   \
    "stop_reason, cut_short, project, by_administrator, total_cpu_ms, peak_memory_bytes, cpus, "   \
    "time_limit_ms, is_charged, charged, open_wall_ms, image, kvm_count, emulated_count, "         \
    "move_count, gang, blameless_count, (SELECT name FROM users WHERE users.id = jobs.owner), "    \
    "(SELECT name FROM projects WHERE projects.id = jobs.project) FROM jobs WHERE NOT forgotten "

enum job_column {
    ID,
    OWNER,
    CREATED_MS,
    ENDED_MS,
    SEALED,
    STOP,
    GENERATION,
    FORGIVES_FAILURES,
    TASK_COUNT,
    RELEASED_THROUGH,
    FINISHED_COUNT,
    FAILED_COUNT,
    TOTAL_WALL_MS,
    UNIT,
    SUMMARY,
    STOP_REASON,
    CUT_SHORT,
    PROJECT,
    BY_ADMINISTRATOR,
    TOTAL_CPU_MS,
    PEAK_MEMORY_BYTES,
    CPUS,
    TIME_LIMIT_MS,
    IS_CHARGED,
    CHARGED,
    OPEN_WALL_MS,
    IMAGE,
    KVM_COUNT,
    EMULATED_COUNT,
    MOVE_COUNT,
    GANG,
    BLAMELESS_COUNT,
    USER_NAME,
    PROJECT_NAME,
};

Hydra__V1__Job__State job_record_state(const job_record *job) {
    if (job->ended_ms == 0) {
        return HYDRA__V1__JOB__STATE__ACTIVE;
    }
    if (job->stop == STOPPED_BY_CANCEL) {
        return HYDRA__V1__JOB__STATE__CANCELLED;
    }
    return job->stop == STOPPED_BY_FAILURE || (job->failed_count > 0 && !job->forgives_failures)
               ? HYDRA__V1__JOB__STATE__FAILED
               : HYDRA__V1__JOB__STATE__SUCCEEDED;
}

Hydra__V1__Job job_record_describe(job_record *record) {
    Hydra__V1__Job job = HYDRA__V1__JOB__INIT;
    job.id = record->id;
    job.state = job_record_state(record);
    job.owner = record->owner;
    job.created_ms = record->created_ms;
    job.ended_ms = record->ended_ms;
    job.sealed = record->sealed;
    job.is_sandboxed = !record->is_by_administrator;
    job.generation = record->generation;
    job.task_count = record->task_count;
    job.finished_count = record->finished_count;
    job.failed_count = record->failed_count - record->blameless_count;
    job.total_wall_ms = record->total_wall_ms;
    job.total_cpu_ms = record->total_cpu_ms;
    job.peak_memory_bytes = record->peak_memory_bytes;
    job.cpus = record->cpus;
    job.charged_microunits = record->charged_microunits;
    job.image = record->image;
    job.unit = record->unit;
    job.kvm_count = record->kvm_count;
    job.move_count = record->move_count;
    job.emulated_count = record->emulated_count;
    job.user = record->user_name;
    job.project = record->project_name;
    job.command = record->summary;
    job.notice = record->stop_reason;
    job.gang = record->gang.rank_count > 0 ? &record->gang : NULL;
    return job;
}

/* ---- Changes ---- */

static void add_archive_of_new_job(change *change, const char *digest) {
    /* OR IGNORE also passes over the NULL that stands for no unit. */
    change_add(change,
               "INSERT OR IGNORE INTO job_archives (job, digest) SELECT max(id), ? FROM jobs",
               SQL_VALUES(sql_text(digest)));
}

void store_add_job(store *store, const job_record *job, const Hydra__V1__JobSpec *spec,
                   request_key request, store_callback *done, void *context) {
    bool has_max_fails = hydra__v1__job_spec__has_max_fails(spec);
    change *change = change_create(done, context);
    change_add_with_message(
        change,
        "INSERT INTO jobs (gang, owner, request_id, created_ms, summary, unit, max_fails, sealed, "
        "task_count, released_through, forgives_failures, project, by_administrator, cpus, "
        "time_limit_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        spec->gang ? &spec->gang->base : NULL,
        SQL_VALUES(sql_integer(request.caller), sql_text(request.id), sql_integer(wall_clock_ms()),
                   sql_text(job->summary), sql_text(spec->unit),
                   has_max_fails ? sql_integer(spec->max_fails) : sql_blob(NULL, 0),
                   sql_integer(job->sealed), sql_integer(job->task_count),
                   sql_integer(job->released_through), sql_integer(spec->client_timeout_ms > 0),
                   sql_integer(job->project), sql_integer(job->is_by_administrator),
                   sql_integer(job->cpus), sql_integer(job->time_limit_ms)));
    if (job->project != 0) {
        change_hold_for_run(change, NEWEST_JOB);
    }
    if (spec->image) {
        change_give_image_to_new_job(change, spec->image);
    }
    add_archive_of_new_job(change, spec->unit);
    for (size_t i = 0; i < spec->n_inputs; i++) {
        add_archive_of_new_job(change, spec->inputs[i]);
    }
    /* Last, so that the change's id is the job's. */
    change_add_with_message(change, "INSERT INTO job_specs (spec, job) SELECT ?, max(id) FROM jobs",
                            &spec->base, NULL);
    writer_submit(store->writer, change);
}

void change_end_job_if_done(change *change, int64_t job) {
    change_add(change,
               "UPDATE jobs SET ended_ms = ? "
               "WHERE id = ? AND ended_ms IS NULL AND sealed AND finished_count = task_count",
               SQL_VALUES(sql_integer(wall_clock_ms()), sql_integer(job)));
}

static void add_archive(change *change, int64_t job, const char *digest) {
    change_add(change, "INSERT OR IGNORE INTO job_archives (job, digest) VALUES (?, ?)",
               SQL_VALUES(sql_integer(job), sql_text(digest)));
}

static void add_entry(change *change, const Hydra__V1__AddTasksRequest *tasks, size_t index) {
    ProtobufCBinaryData entry = tasks->entries[index];
    const Hydra__V1__EntryDetails *details = tasks->n_details > 0 ? tasks->details[index] : NULL;
    change_add_with_message(change,
                            "INSERT OR IGNORE INTO entries (details, job, task, entry) "
                            "SELECT ?, id, ?, ? FROM jobs WHERE id = ? AND NOT sealed",
                            details ? &details->base : NULL,
                            SQL_VALUES(sql_integer(tasks->first_task + (int64_t)index),
                                       sql_blob(entry.len ? (void *)entry.data : "", entry.len),
                                       sql_integer(tasks->job_id)));
    for (size_t i = 0; details && i < details->n_inputs; i++) {
        add_archive(change, tasks->job_id, details->inputs[i]);
    }
}

void store_add_tasks(store *store, const Hydra__V1__AddTasksRequest *tasks, store_callback *done,
                     void *context) {
    int64_t task_count = tasks->first_task + (int64_t)tasks->n_entries - 1;
    change *change = change_create(done, context);
    change_hold_for_tasks(change, tasks->job_id, task_count);
    for (size_t i = 0; i < tasks->n_entries; i++) {
        add_entry(change, tasks, i);
    }
    change_add(
        change,
        "UPDATE jobs SET task_count = max(task_count, ?), sealed = ? "
        "WHERE id = ? AND NOT sealed",
        SQL_VALUES(sql_integer(task_count), sql_integer(tasks->seal), sql_integer(tasks->job_id)));
    change_end_job_if_done(change, tasks->job_id);
    change_settle_if_ended(change, store, tasks->job_id, "");
    writer_submit(store->writer, change);
}

static void end_early(store *store, int64_t id, job_stop stop, const char *running,
                      store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_add(change, "UPDATE jobs SET stop = ?, " END_EARLY " WHERE id = ? AND ended_ms IS NULL",
               SQL_VALUES(sql_integer(stop), sql_integer(wall_clock_ms()), sql_integer(id)));
    change_settle_if_ended(change, store, id, running);
    writer_submit(store->writer, change);
}

void store_cancel_job(store *store, int64_t id, const char *running, store_callback *done,
                      void *context) {
    end_early(store, id, STOPPED_BY_CANCEL, running, done, context);
}

void store_end_job(store *store, int64_t id, store_callback *done, void *context) {
    end_early(store, id, NOT_STOPPED, "", done, context);
}

void store_stop_job(store *store, const job_record *job, const char *reason, const char *running,
                    store_callback *done, void *context) {
    change *change = change_create(done, context);
    change_retry_until_done(change);
    change_add(change,
               "UPDATE jobs SET stop = ?, stop_reason = ?, " END_EARLY " "
               "WHERE id = ? AND generation = ? AND ended_ms IS NULL",
               SQL_VALUES(sql_integer(STOPPED_BY_FAILURE), sql_text(reason),
                          sql_integer(wall_clock_ms()), sql_integer(job->id),
                          sql_integer(job->generation)));
    change_settle_if_ended(change, store, job->id, running);
    writer_submit(store->writer, change);
}

void store_release_tasks(store *store, int64_t id, int64_t through, store_callback *done,
                         void *context) {
    change *change = change_create(done, context);
    change_retry_until_done(change);
    change_add(change, "UPDATE jobs SET released_through = max(released_through, ?) WHERE id = ?",
               SQL_VALUES(sql_integer(through), sql_integer(id)));
    writer_submit(store->writer, change);
}

/* A gang that has failed runs whole again, so all its results count as failures. */
static void spoil_gang(change *change, sql_value job) {
    change_add(change,
               "UPDATE results SET failed = 1 WHERE job = "
               "(SELECT id FROM jobs WHERE id = ? AND gang IS NOT NULL AND failed_count > 0)",
               SQL_VALUES(job));
    change_add(change,
               "UPDATE jobs SET failed_count = finished_count "
               "WHERE id = ? AND gang IS NOT NULL AND failed_count > 0",
               SQL_VALUES(job));
    change_add(change,
               "UPDATE setbacks SET last_failure = attempts WHERE task = ? "
               "AND job = (SELECT id FROM jobs WHERE id = ? AND ended_ms IS NOT NULL)",
               SQL_VALUES(sql_integer(WHOLE_GANG), job));
}

/* The tasks go on counting their attempts, but get all their retries again. */
static void drop_failures(change *change, sql_value job) {
    change_add(
        change,
        "INSERT OR REPLACE INTO setbacks (job, task, attempts, last_failure, failures, losses) "
        "SELECT job, task, attempt, attempt, 0, 0 FROM results WHERE job = ? AND failed",
        SQL_VALUES(job));
    change_add(change,
               "UPDATE setbacks SET failures = 0, losses = 0 "
               "WHERE job = (SELECT id FROM jobs WHERE id = ? AND ended_ms IS NOT NULL)",
               SQL_VALUES(job));
    change_add(change,
               "INSERT INTO spent_attempts (job, id, is_final) SELECT job, attempt_id, 1 "
               "FROM results WHERE job = ? AND failed ON CONFLICT DO UPDATE SET is_final = 1",
               SQL_VALUES(job));
    change_add(change, "DELETE FROM results WHERE job = ? AND failed", SQL_VALUES(job));
    change_add(change, "DELETE FROM build_failures WHERE job = ?", SQL_VALUES(job));
}

typedef struct pending_retry {
    store *store;
    store_callback *done;
    void *context;
} pending_retry;

static void on_retried(const hydra_status *status, int64_t id, void *context) {
    pending_retry *retry = context;
    retry->store->pending_retry_count--;
    retry->done(status, id, retry->context);
    free(retry);
}

void store_retry_job(store *store, int64_t id, const char *unit, const char *request_id,
                     store_callback *done, void *context) {
    sql_value job = sql_integer(id);
    pending_retry *retry = allocate(1, sizeof *retry);
    *retry = (pending_retry){store, done, context};
    store->pending_retry_count++;
    change *change = change_create(on_retried, retry);
    change_add(change, "INSERT INTO job_retries (job, request_id) VALUES (?, ?)",
               SQL_VALUES(job, sql_text(request_id)));
    add_archive(change, id, unit);
    store_drop_failed_output(store, id, change);
    spoil_gang(change, job);
    drop_failures(change, job);
    change_add(change,
               "UPDATE jobs SET finished_count = finished_count - failed_count, failed_count = 0, "
               "stop = 0, stop_reason = NULL, ended_ms = NULL, generation = generation + 1, "
               "blameless_count = 0, is_settled = 0, unit = coalesce(?, unit) "
               "WHERE id = ? AND NOT forgotten",
               SQL_VALUES(sql_text(unit), job));
    change_end_job_if_done(change, id);
    change_hold_for_run(change, id);
    change_settle_if_ended(change, store, id, "");
    writer_submit(store->writer, change);
}

/* ---- Reads ---- */

static bool read_gang(sqlite3_stmt *row, Hydra__V1__GangSpec *gang, hydra_status *status) {
    hydra__v1__gang_spec__init(gang);
    if (sqlite3_column_type(row, GANG) == SQLITE_NULL) {
        return true;
    }
    Hydra__V1__GangSpec *read = column_message(row, GANG, gang->base.descriptor, status);
    if (!read) {
        return false;
    }
    ProtobufCMessage plain = gang->base;
    *gang = *read;
    gang->base = plain;
    hydra_message_free(read);
    return true;
}

static bool query_job(connection *connection, const char *sql, const sql_value *values,
                      job_record *job, hydra_status *status) {
    sqlite3_stmt *row = connection_query(connection, sql, values, status);
    if (!row) {
        return false;
    }
    job->id = sqlite3_column_int64(row, ID);
    job->owner = sqlite3_column_int64(row, OWNER);
    job->project = sqlite3_column_int64(row, PROJECT);
    job->is_by_administrator = sqlite3_column_int(row, BY_ADMINISTRATOR);
    job->created_ms = sqlite3_column_int64(row, CREATED_MS);
    job->ended_ms = sqlite3_column_int64(row, ENDED_MS);
    job->sealed = sqlite3_column_int(row, SEALED);
    job->is_cut_short = sqlite3_column_int(row, CUT_SHORT);
    job->stop = sqlite3_column_int(row, STOP);
    job->generation = sqlite3_column_int(row, GENERATION);
    job->forgives_failures = sqlite3_column_int(row, FORGIVES_FAILURES);
    job->task_count = sqlite3_column_int64(row, TASK_COUNT);
    job->released_through = sqlite3_column_int64(row, RELEASED_THROUGH);
    job->finished_count = sqlite3_column_int64(row, FINISHED_COUNT);
    job->failed_count = sqlite3_column_int64(row, FAILED_COUNT);
    job->blameless_count = sqlite3_column_int64(row, BLAMELESS_COUNT);
    job->total_wall_ms = sqlite3_column_int64(row, TOTAL_WALL_MS);
    job->total_cpu_ms = sqlite3_column_int64(row, TOTAL_CPU_MS);
    job->peak_memory_bytes = sqlite3_column_int64(row, PEAK_MEMORY_BYTES);
    job->cpus = sqlite3_column_int(row, CPUS);
    job->time_limit_ms = sqlite3_column_int64(row, TIME_LIMIT_MS);
    job->is_charged = sqlite3_column_int(row, IS_CHARGED);
    job->charged_microunits = sqlite3_column_int64(row, CHARGED);
    job->open_wall_ms = sqlite3_column_int64(row, OPEN_WALL_MS);
    job->move_count = sqlite3_column_int64(row, MOVE_COUNT);
    job->kvm_count = sqlite3_column_int64(row, KVM_COUNT);
    job->emulated_count = sqlite3_column_int64(row, EMULATED_COUNT);
    column_text(row, IMAGE, job->image, sizeof job->image);
    column_text(row, USER_NAME, job->user_name, sizeof job->user_name);
    column_text(row, PROJECT_NAME, job->project_name, sizeof job->project_name);
    column_text(row, UNIT, job->unit, sizeof job->unit);
    column_text(row, SUMMARY, job->summary, sizeof job->summary);
    column_text(row, STOP_REASON, job->stop_reason, sizeof job->stop_reason);
    bool ok = read_gang(row, &job->gang, status);
    sqlite3_reset(row);
    return ok;
}

bool read_job(connection *connection, int64_t id, job_record *job, hydra_status *status) {
    return query_job(connection, SELECT_JOB "AND id = ?", SQL_VALUES(sql_integer(id)), job, status);
}

bool store_get_job(store *store, int64_t id, job_record *job, hydra_status *status) {
    return read_job(store->reader, id, job, status);
}

bool store_find_job(store *store, request_key request, job_record *job, hydra_status *status) {
    return query_job(store->reader, SELECT_JOB "AND owner = ? AND request_id = ?",
                     SQL_VALUES(sql_integer(request.caller), sql_text(request.id)), job, status);
}

bool store_next_active_job(store *store, int64_t after_id, job_record *job, hydra_status *status) {
    return query_job(store->reader,
                     SELECT_JOB "AND ended_ms IS NULL AND id > ? ORDER BY id LIMIT 1",
                     SQL_VALUES(sql_integer(after_id)), job, status);
}

bool store_newest_job(store *store, int64_t owner, job_record *job, hydra_status *status) {
    return query_job(store->reader, SELECT_JOB "AND owner = ? ORDER BY id DESC LIMIT 1",
                     SQL_VALUES(sql_integer(owner)), job, status);
}

Hydra__V1__JobSpec *store_get_job_spec(store *store, int64_t id, hydra_status *status) {
    sqlite3_stmt *row = connection_query(store->reader, "SELECT spec FROM job_specs WHERE job = ?",
                                         SQL_VALUES(sql_integer(id)), status);
    Hydra__V1__JobSpec *spec =
        row ? column_message(row, 0, &hydra__v1__job_spec__descriptor, status) : NULL;
    sqlite3_reset(row);
    return spec;
}

/* It is active, or a retry would give it something to do. */
#define MAY_RUN_TASKS                                                                              \
    "NOT forgotten AND (ended_ms IS NULL OR finished_count - failed_count < task_count)"

bool store_archive_is_used(store *store, int64_t owner, const char *digest, bool *is_used,
                           hydra_status *status) {
    int64_t exists = 0;
    bool ok = store_read_integer(
        store,
        "SELECT EXISTS (SELECT 1 FROM job_archives CROSS JOIN jobs ON id = job "
        "WHERE digest = ?1 AND owner = ?2) "
        "OR EXISTS (SELECT 1 FROM images WHERE digest = ?1 AND owner = ?2) "
        "OR EXISTS (SELECT 1 FROM jobs WHERE image_digest = ?1 AND image_owner = ?2 "
        "AND " MAY_RUN_TASKS ")",
        SQL_VALUES(sql_text(digest), sql_integer(owner)), &exists, status);
    *is_used = exists;
    return ok;
}
