/* Tasks' results. */
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "manager/store/ledger.h"

#define SELECT_RESULT                                                                              \
    "SELECT task, sequence, attempt, attempt_id, extended_id, node, outcome, "                     \
    "output_bytes, error_output_bytes, files_bytes, output, error_output, files FROM results "

#define LONGEST_RUN_READ_AT_ONCE 20000

enum result_column {
    TASK,
    SEQUENCE,
    ATTEMPT,
    ATTEMPT_ID,
    EXTENDED_ID,
    NODE,
    OUTCOME,
    FIRST_SIZE,
};

static void insert_result(change *change, const task_result *result, bool failed) {
    const task_output *output = &result->output;
    change_add_with_message(
        change,
        "INSERT OR IGNORE INTO results (outcome, job, task, sequence, failed, attempt, attempt_id, "
        "extended_id, node, output_bytes, error_output_bytes, files_bytes, output, error_output, "
        "files) SELECT ?, id, ?, last_sequence + 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? FROM jobs "
        "WHERE id = ? AND ended_ms IS NULL",
        &result->outcome->base,
        SQL_VALUES(sql_integer(output->task), sql_integer(failed), sql_integer(result->attempt),
                   sql_integer((int64_t)output->attempt_id),
                   sql_integer((int64_t)output->extended_id), sql_text(result->node),
                   OUTPUT_VALUES(output), sql_integer(output->job)));
}

/* changes() is 1 if the statement before recorded the result, and 0 if not. */
static void count_result(change *change, const task_result *result, bool failed) {
    const Hydra__V1__Outcome *outcome = result->outcome;
    sql_value job = sql_integer(result->output.job);
    change_add(
        change,
        "UPDATE jobs SET finished_count = finished_count + 1, last_sequence = last_sequence + 1, "
        "failed_count = failed_count + ?2, total_wall_ms = total_wall_ms + ?3, "
        "total_cpu_ms = total_cpu_ms + ?4, peak_memory_bytes = max(peak_memory_bytes, ?5), "
        "open_tasks = open_tasks + 1, (open_wall_ms, open_cpu_ms) = ("
        "    SELECT open_wall_ms + max(0, ?6 - coalesce(max(wall_ms), 0)), "
        "        open_cpu_ms + max(0, ?7 - coalesce(max(cpu_ms), 0)) "
        "    FROM spent_attempts WHERE job = ?1 AND id = ?8) "
        "WHERE id = ?1 AND changes() = 1",
        SQL_VALUES(job, sql_integer(failed), sql_integer(outcome->wall_ms),
                   sql_integer(outcome->cpu_ms), sql_integer(outcome->peak_memory_bytes),
                   sql_integer(result->spent.wall_ms), sql_integer(result->spent.cpu_ms),
                   sql_integer((int64_t)result->output.attempt_id)));
    change_add(change, "INSERT OR IGNORE INTO job_nodes SELECT ?, ? WHERE changes() = 1",
               SQL_VALUES(job, sql_text(result->node)));
}

/* These three go by changes() as well, and leave it as it was. */
static void count_guest(change *change, const task_result *result) {
    Hydra__V1__Acceleration acceleration = result->outcome->acceleration;
    change_add(change,
               "UPDATE jobs SET kvm_count = kvm_count + ?, emulated_count = emulated_count + ?, "
               "move_count = move_count + ? WHERE id = ? AND changes() = 1",
               SQL_VALUES(sql_integer(acceleration == HYDRA__V1__ACCELERATION__KVM),
                          sql_integer(acceleration == HYDRA__V1__ACCELERATION__EMULATION),
                          sql_integer(result->outcome->move_count),
                          sql_integer(result->output.job)));
}

static void keep_traffic(change *change, const task_result *result) {
    change_add_with_message(
        change, "UPDATE results SET traffic = ? WHERE job = ? AND task = ? AND changes() = 1",
        &result->traffic->base,
        SQL_VALUES(sql_integer(result->output.job), sql_integer(result->output.task)));
}

static void count_borrowed(change *change, const task_result *result) {
    const spending *spent = &result->spent;
    change_add(
        change,
        "INSERT INTO pool_usage (job, generation, pool, tasks, held_cpu_ms, used_cpu_ms) "
        "SELECT id, " UNSETTLED ", ?2, 1, max(0, ?3 - wall_ms) * cpus, max(0, ?4 - cpu_ms) "
        "FROM jobs, (SELECT coalesce(max(wall_ms), 0) AS wall_ms, "
        "    coalesce(max(cpu_ms), 0) AS cpu_ms FROM spent_attempts WHERE job = ?1 AND id = ?5) "
        "WHERE id = ?1 AND changes() = 1 ON CONFLICT DO UPDATE SET tasks = tasks + 1, "
        "held_cpu_ms = held_cpu_ms + excluded.held_cpu_ms, "
        "used_cpu_ms = used_cpu_ms + excluded.used_cpu_ms",
        SQL_VALUES(sql_integer(result->output.job), sql_text(spent->pool),
                   sql_integer(spent->wall_ms), sql_integer(spent->cpu_ms),
                   sql_integer((int64_t)result->output.attempt_id)));
}

static void stop_job_if_too_many_failed(change *change, int64_t job) {
    change_add(change,
               "UPDATE jobs SET stop = ?, " END_EARLY ", stop_reason = "
               "'more tasks failed than the ' || max_fails || ' that --max-fails allows' "
               "WHERE id = ? AND ended_ms IS NULL AND failed_count > max_fails",
               SQL_VALUES(sql_integer(STOPPED_BY_FAILURE), sql_integer(wall_clock_ms()),
                          sql_integer(job)));
}

static void add_result(change *change, const store *store, const task_result *result) {
    bool failed = !outcome_succeeded(result->outcome);
    store_keep_output(store, &result->output, change);
    insert_result(change, result, failed);
    if (result->outcome->acceleration != HYDRA__V1__ACCELERATION__ACCELERATION_UNSPECIFIED) {
        count_guest(change, result);
    }
    if (result->traffic) {
        keep_traffic(change, result);
    }
    if (result->spent.pool) {
        count_borrowed(change, result);
    }
    count_result(change, result, failed);
}

void store_add_result(store *store, const task_result *result, store_callback *done,
                      void *context) {
    int64_t job = result->output.job;
    change *change = change_create(done, context);
    change_retry_until_done(change);
    add_result(change, store, result);
    change_end_job_if_done(change, job);
    if (!outcome_succeeded(result->outcome)) {
        stop_job_if_too_many_failed(change, job);
    }
    change_settle_if_ended(change, store, job, result->running ? result->running : "");
    writer_submit(store->writer, change);
}

/* A gang that has failed shows at least one failure, even if no rank is known to be the cause. */
static int64_t count_blameless(const task_result *results, size_t count) {
    int64_t blameless_count = 0;
    bool has_cause = false;
    for (size_t i = 0; i < count; i++) {
        bool is_blameless = results[i].outcome->kind == HYDRA__V1__OUTCOME__KIND__ENDED_WITH_GANG;
        blameless_count += is_blameless;
        has_cause |= !is_blameless && !outcome_succeeded(results[i].outcome);
    }
    return has_cause || blameless_count == 0 ? blameless_count : blameless_count - 1;
}

void store_add_gang_results(store *store, const task_result *results, size_t count,
                            const char *notice, store_callback *done, void *context) {
    int64_t job = results[0].output.job;
    change *change = change_create(done, context);
    change_retry_until_done(change);
    change_add(
        change,
        "UPDATE jobs SET stop_reason = ?, blameless_count = ? WHERE id = ? AND ended_ms IS NULL",
        SQL_VALUES(sql_text(notice), sql_integer(count_blameless(results, count)),
                   sql_integer(job)));
    for (size_t i = 0; i < count; i++) {
        add_result(change, store, &results[i]);
    }
    change_end_job_if_done(change, job);
    change_settle_if_ended(change, store, job, "");
    writer_submit(store->writer, change);
}

static task_output read_output_columns(sqlite3_stmt *row, int64_t job) {
    task_output output = {
        .job = job,
        .task = sqlite3_column_int64(row, TASK),
        .attempt_id = (uint64_t)sqlite3_column_int64(row, ATTEMPT_ID),
        .extended_id = (uint64_t)sqlite3_column_int64(row, EXTENDED_ID),
    };
    column_output(row, FIRST_SIZE, &output);
    return output;
}

bool store_next_result(store *store, int64_t job, result_order order, int64_t after,
                       task_result *result, hydra_status *status) {
    static const char *const queries[] = {
        [BY_SEQUENCE] = SELECT_RESULT "WHERE job = ? AND sequence > ? ORDER BY sequence LIMIT 1",
        [BY_TASK] = SELECT_RESULT "WHERE job = ? AND task > ? ORDER BY task LIMIT 1",
        [FAILURES_BY_TASK] =
            SELECT_RESULT "INDEXED BY failed_results "
                          "WHERE job = ? AND failed AND task > ? ORDER BY task LIMIT 1",
    };
    sqlite3_stmt *row = connection_query(store->reader, queries[order],
                                         SQL_VALUES(sql_integer(job), sql_integer(after)), status);
    Hydra__V1__Outcome *outcome =
        row ? column_message(row, OUTCOME, &hydra__v1__outcome__descriptor, status) : NULL;
    if (outcome) {
        *result = (task_result){
            .output = read_output_columns(row, job),
            .sequence = sqlite3_column_int64(row, SEQUENCE),
            .attempt = sqlite3_column_int(row, ATTEMPT),
            .outcome = outcome,
            .node = column_copy(row, NODE),
        };
    }
    sqlite3_reset(row);
    return outcome != NULL;
}

void task_result_free(task_result *result) {
    task_output_free(&result->output);
    hydra_message_free(result->outcome);
    free(result->node);
    *result = (task_result){0};
}

Hydra__V1__RankTraffic *store_get_traffic(store *store, int64_t job, int64_t task) {
    return store_read_message(
        store, "SELECT traffic FROM results WHERE job = ? AND task = ? AND traffic IS NOT NULL",
        SQL_VALUES(sql_integer(job), sql_integer(task)), &hydra__v1__rank_traffic__descriptor,
        NULL);
}

bool store_find_finished_run(store *store, int64_t job, int64_t first, int64_t *last,
                             hydra_status *status) {
    sqlite3_stmt *row = connection_query(
        store->reader, "SELECT task FROM results WHERE job = ? AND task >= ? ORDER BY task LIMIT ?",
        SQL_VALUES(sql_integer(job), sql_integer(first), sql_integer(LONGEST_RUN_READ_AT_ONCE)),
        status);
    *last = first - 1;
    for (bool more = row != NULL; more && sqlite3_column_int64(row, 0) == *last + 1;) {
        ++*last;
        more = sqlite3_step(row) == SQLITE_ROW;
    }
    sqlite3_reset(row);
    return row || status->code == HYDRA_NOT_FOUND;
}

#define HAS_FILES "AND max(output_bytes, error_output_bytes, files_bytes) > ?"

void store_drop_failed_output(store *store, int64_t job, change *change) {
    job_record record;
    bool is_failed_gang = store_get_job(store, job, &record, NULL) && record.gang.rank_count > 0 &&
                          record.failed_count > 0;
    sqlite3_stmt *row =
        connection_query(store->reader,
                         is_failed_gang ? SELECT_RESULT "WHERE job = ? " HAS_FILES
                                        : SELECT_RESULT
                             "INDEXED BY failed_results WHERE job = ? AND failed " HAS_FILES,
                         SQL_VALUES(sql_integer(job), sql_integer(INLINE_OUTPUT_MAX_BYTES)), NULL);
    for (bool more = row != NULL; more; more = sqlite3_step(row) == SQLITE_ROW) {
        task_output output = read_output_columns(row, job);
        store_drop_output(store, &output, change);
        task_output_free(&output);
    }
    sqlite3_reset(row);
}
