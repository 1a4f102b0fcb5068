/* Adding jobs and their tasks, and ending them. */
#include "cluster/program/clock.h"
#include "manager/store/ledger.h"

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

void change_add_archive(change *change, int64_t job, const char *digest) {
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
        change_add_archive(change, tasks->job_id, details->inputs[i]);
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
    store_write_until_done(
        store, "UPDATE jobs SET released_through = max(released_through, ?) WHERE id = ?",
        SQL_VALUES(sql_integer(through), sql_integer(id)), done, context);
}
