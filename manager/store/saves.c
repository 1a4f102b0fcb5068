/* Saved guests. Their files are kept as a result's are. */
#include "manager/store/saves.h"

#include "manager/store/private.h"

#define SELECT_SAVE                                                                                \
    "SELECT job, task, attempt_id, digest, is_emulated, move_count, wall_ms, cpu_ms, "             \
    "output_bytes, error_output_bytes, files_bytes, output, error_output, files FROM saves "

enum save_column {
    JOB,
    TASK,
    ATTEMPT_ID,
    DIGEST,
    IS_EMULATED,
    MOVE_COUNT,
    WALL_MS,
    CPU_MS,
    FIRST_SIZE
};

void store_add_save(store *store, const saved_guest *save, const saved_guest *replaced,
                    store_callback *done, void *context) {
    const task_output *output = &save->output;
    change *change = change_create(done, context);
    change_retry_until_done(change);
    store_keep_output(store, output, change);
    change_add(
        change, "INSERT OR REPLACE INTO saves VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(sql_integer(output->job), sql_integer(output->task),
                   sql_integer((int64_t)output->attempt_id), sql_text(save->digest.text),
                   sql_integer(save->is_emulated), sql_integer(save->move_count),
                   sql_integer(save->wall_ms), sql_integer(save->cpu_ms), OUTPUT_VALUES(output)));
    if (replaced) {
        store_drop_output(store, &replaced->output, change);
    }
    writer_submit(store->writer, change);
}

void store_drop_save(store *store, const saved_guest *save) {
    const task_output *output = &save->output;
    change *change = change_create(NULL, NULL);
    change_retry_until_done(change);
    change_add(change, "DELETE FROM saves WHERE job = ? AND task = ? AND attempt_id = ?",
               SQL_VALUES(sql_integer(output->job), sql_integer(output->task),
                          sql_integer((int64_t)output->attempt_id)));
    store_drop_output(store, output, change);
    writer_submit(store->writer, change);
}

static saved_guest read_save(sqlite3_stmt *row) {
    saved_guest save = {
        .output = {.job = sqlite3_column_int64(row, JOB),
                   .task = sqlite3_column_int64(row, TASK),
                   .attempt_id = (uint64_t)sqlite3_column_int64(row, ATTEMPT_ID)},
        .is_emulated = sqlite3_column_int(row, IS_EMULATED),
        .move_count = sqlite3_column_int(row, MOVE_COUNT),
        .wall_ms = sqlite3_column_int64(row, WALL_MS),
        .cpu_ms = sqlite3_column_int64(row, CPU_MS),
    };
    column_text(row, DIGEST, save.digest.text, sizeof save.digest.text);
    column_output(row, FIRST_SIZE, &save.output);
    return save;
}

static void drop_row(sqlite3_stmt *row, void *store) {
    saved_guest save = read_save(row);
    store_drop_save(store, &save);
    task_output_free(&save.output);
}

/* What cannot be read now is left for the next time. */
void store_drop_spent_saves(store *store) {
    (void)connection_visit(
        store->reader,
        SELECT_SAVE
        "WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE id = saves.job AND ended_ms IS NULL) "
        "OR EXISTS (SELECT 1 FROM results WHERE job = saves.job AND task = saves.task)",
        NULL, drop_row, store, NULL);
}

bool store_next_save(store *store, int64_t job, int64_t after_task, saved_guest *save,
                     hydra_status *status) {
    sqlite3_stmt *row = connection_query(
        store->reader, SELECT_SAVE "WHERE job = ? AND task > ? ORDER BY task LIMIT 1",
        SQL_VALUES(sql_integer(job), sql_integer(after_task)), status);
    if (row) {
        *save = read_save(row);
        sqlite3_reset(row);
    }
    return row != NULL;
}
