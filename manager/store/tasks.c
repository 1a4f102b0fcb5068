/* Tasks and their results. */
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "manager/store/private.h"

#define SELECT_RESULT                                                                              \
    "SELECT task, attempt, entry, node, outcome, "                                                 \
    "output_bytes, output, error_output_bytes, error_output FROM tasks "

/* Each stream's size is followed by its data. */
enum task_column {
    TASK,
    ATTEMPT,
    ENTRY,
    NODE,
    OUTCOME,
    FIRST_STREAM
};

char *store_next_unfinished_task(store *store, int64_t job, int64_t after_task, attempt_id *last,
                                 hydra_status *status) {
    sqlite3_stmt *row =
        connection_query(store->reader,
                         "SELECT task, attempt, entry FROM tasks INDEXED BY task_order "
                         "WHERE job = ? AND sequence IS NULL AND task > ? ORDER BY task LIMIT 1",
                         SQL_VALUES(sql_integer(job), sql_integer(after_task)), status);
    if (!row) {
        return NULL;
    }
    *last = (attempt_id){job, sqlite3_column_int64(row, TASK), sqlite3_column_int(row, ATTEMPT)};
    char *entry = column_copy(row, ENTRY);
    sqlite3_reset(row);
    return entry;
}

void store_note_attempt(store *store, attempt_id attempt) {
    store_write(store,
                "UPDATE tasks SET attempt = ? WHERE job = ? AND task = ? AND sequence IS NULL",
                SQL_VALUES(sql_integer(attempt.number), sql_integer(attempt.job),
                           sql_integer(attempt.task)),
                NULL, NULL);
}

static sql_value inline_value(const task_output *output, output_stream stream) {
    const uint8_t *data = output->inline_data[stream];
    return sql_blob(data, data ? (size_t)output->size_bytes[stream] : 0);
}

void store_add_result(store *store, const task_output *output, const Hydra__V1__Outcome *outcome,
                      const char *node, store_callback *done, void *context) {
    size_t size;
    uint8_t *encoded = must(hydra_message_encode(&outcome->base, &size, NULL));
    attempt_id attempt = output->attempt;

    change *change = change_create(done, context);
    change_retry_until_done(change);
    store_sync_output(store, output, change);
    change_add(
        change,
        "UPDATE tasks SET sequence = jobs.finished_count + 1, attempt = ?, node = ?, "
        "outcome = ?, output_bytes = ?, output = ?, error_output_bytes = ?, error_output = ? "
        "FROM jobs WHERE jobs.id = job AND NOT cancelled "
        "AND job = ? AND task = ? AND sequence IS NULL",
        SQL_VALUES(
            sql_integer(attempt.number), sql_text(node), sql_blob(encoded, size),
            sql_integer(output->size_bytes[STANDARD_OUTPUT]), inline_value(output, STANDARD_OUTPUT),
            sql_integer(output->size_bytes[STANDARD_ERROR]), inline_value(output, STANDARD_ERROR),
            sql_integer(attempt.job), sql_integer(attempt.task)));
    /* changes() is 1 if the statement above recorded the result, and 0 if not. */
    change_add(change,
               "UPDATE jobs SET finished_count = finished_count + changes(), "
               "failed_count = failed_count + changes() * ? WHERE id = ?",
               SQL_VALUES(sql_integer(!outcome_succeeded(outcome)), sql_integer(attempt.job)));
    free(encoded);
    writer_submit(store->writer, change);
}

static task_output read_output_columns(sqlite3_stmt *row, int64_t job) {
    task_output output = {
        .attempt = {job, sqlite3_column_int64(row, TASK), sqlite3_column_int(row, ATTEMPT)},
    };
    for (int stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
        int size_column = FIRST_STREAM + 2 * stream;
        int64_t inline_bytes = sqlite3_column_bytes(row, size_column + 1);
        if (inline_bytes > 0) {
            output.inline_data[stream] = (uint8_t *)column_copy(row, size_column + 1);
            output.size_bytes[stream] = inline_bytes;
        } else {
            output.size_bytes[stream] = sqlite3_column_int64(row, size_column);
        }
    }
    return output;
}

bool store_get_result(store *store, int64_t job, int64_t position, bool by_task,
                      task_result *result, hydra_status *status) {
    const char *sql = by_task ? SELECT_RESULT "WHERE job = ? AND task = ? AND sequence IS NOT NULL"
                              : SELECT_RESULT "WHERE job = ? AND sequence = ?";
    sqlite3_stmt *row = connection_query(
        store->reader, sql, SQL_VALUES(sql_integer(job), sql_integer(position)), status);
    Hydra__V1__Outcome *outcome =
        row ? column_message(row, OUTCOME, &hydra__v1__outcome__descriptor, status) : NULL;
    if (outcome) {
        *result = (task_result){
            .output = read_output_columns(row, job),
            .outcome = outcome,
            .entry = column_copy(row, ENTRY),
            .node = column_copy(row, NODE),
        };
    }
    sqlite3_reset(row);
    return outcome != NULL;
}

void task_result_free(task_result *result) {
    task_output_free(&result->output);
    hydra_message_free(result->outcome);
    free(result->entry);
    free(result->node);
    *result = (task_result){0};
}
