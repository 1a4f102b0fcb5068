/* Finding and describing jobs. */
#include "manager/store/private.h"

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
    return store_read_message(store, "SELECT spec FROM job_specs WHERE job = ?",
                              SQL_VALUES(sql_integer(id)), &hydra__v1__job_spec__descriptor,
                              status);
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
