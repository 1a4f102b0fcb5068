/* The store, with its real thread and files. */
#include <unistd.h>

#include "cluster/program/process.h"
#include "manager/store/private.h"
#include "tests/cluster/support.h"

#define MAX_WRITES 8

typedef struct fixture {
    path directory;
    hydra_loop *loop;
    store *store;
    int awaited;
    int done;
    hydra_code codes[MAX_WRITES];
    int64_t last_id;
} fixture;

static int set_up(void **state) {
    fixture *fixture = allocate(1, sizeof *fixture);
    fixture->directory = scratch_directory();
    fixture->loop = must(hydra_loop_create(NULL));
    fixture->store = must(store_open(fixture->directory.text, fixture->loop, NULL));
    *state = fixture;
    return 0;
}

static int tear_down(void **state) {
    fixture *fixture = *state;
    store_destroy(fixture->store);
    hydra_loop_destroy(fixture->loop);
    free(fixture);
    return 0;
}

static void note(const hydra_status *status, int64_t id, void *context) {
    fixture *fixture = context;
    fixture->codes[fixture->done++] = status->code;
    fixture->last_id = id;
    if (fixture->done == fixture->awaited) {
        hydra_loop_stop(fixture->loop);
    }
}

static void await(fixture *fixture, int count) {
    fixture->awaited = count;
    fixture->done = 0;
    hydra_loop_run(fixture->loop);
}

static void submit(fixture *fixture, int64_t owner, const char *request_id) {
    Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
    spec.shell = true;
    store_add_job(fixture->store, &spec, (request_key){owner, request_id}, note, fixture);
}

/* A sealed job of two tasks, whose batch is sent twice. */
static int64_t add_job(fixture *fixture) {
    submit(fixture, 1, "");
    await(fixture, 1);
    ProtobufCBinaryData entries[] = {text_as_bytes("\xff one"), {0, NULL}};
    Hydra__V1__AddTasksRequest tasks = HYDRA__V1__ADD_TASKS_REQUEST__INIT;
    tasks.job_id = fixture->last_id;
    tasks.first_task = 1;
    tasks.entries = entries;
    tasks.n_entries = COUNT_OF(entries);
    store_add_tasks(fixture->store, &tasks, note, fixture);
    tasks.seal = true;
    store_add_tasks(fixture->store, &tasks, note, fixture);
    await(fixture, 2);
    return tasks.job_id;
}

static void add_result(fixture *fixture, attempt_id attempt, int code, ProtobufCBinaryData data) {
    task_output output = {.attempt = attempt};
    for (size_t i = 0; i < data.len; i += 1000) {
        ProtobufCBinaryData piece = {data.len - i < 1000 ? data.len - i : 1000, data.data + i};
        assert_true(store_append_output(fixture->store, &output, STANDARD_OUTPUT, piece, NULL));
    }
    Hydra__V1__Outcome outcome = outcome_with_reason(HYDRA__V1__OUTCOME__KIND__EXITED, "");
    outcome.code = code;
    store_add_result(fixture->store, &output, &outcome, "node1", note, fixture);
    task_output_free(&output);
}

static void a_repeated_request_fails_alone_and_changes_nothing(void **state) {
    fixture *fixture = *state;
    submit(fixture, 1, "same");
    submit(fixture, 1, "same");
    submit(fixture, 2, "same");
    await(fixture, 3);
    assert_int_equal(fixture->codes[0], HYDRA_OK);
    assert_int_equal(fixture->codes[1], HYDRA_ALREADY_EXISTS);
    assert_int_equal(fixture->codes[2], HYDRA_OK);
    assert_int_equal(fixture->last_id, 2);
    Hydra__V1__Job job;
    assert_true(store_find_job(fixture->store, (request_key){1, "same"}, &job, NULL));
    assert_int_equal(job.id, 1);
}

static void only_a_tasks_first_result_is_recorded(void **state) {
    fixture *fixture = *state;
    int64_t id = add_job(fixture);
    add_result(fixture, (attempt_id){id, 2, 1}, 0, text_as_bytes("first"));
    add_result(fixture, (attempt_id){id, 2, 2}, 1, text_as_bytes("second attempt"));
    await(fixture, 2);

    Hydra__V1__Job job;
    assert_true(store_get_job(fixture->store, id, &job, NULL));
    assert_int_equal(job.task_count, 2);
    assert_int_equal(job.finished_count, 1);
    assert_int_equal(job.failed_count, 0);
    task_result result;
    assert_false(store_get_result(fixture->store, id, 1, true, &result, NULL));
    assert_true(store_get_result(fixture->store, id, 1, false, &result, NULL));
    assert_int_equal(result.output.attempt.task, 2);
    assert_string_equal(result.output.inline_data[STANDARD_OUTPUT], "first");
    task_result_free(&result);
}

static void what_was_accepted_is_there_after_reopening(void **state) {
    fixture *fixture = *state;
    int64_t id = add_job(fixture);
    uint8_t written[3 * INLINE_OUTPUT_MAX_BYTES];
    for (size_t i = 0; i < sizeof written; i++) {
        written[i] = (uint8_t)(i * 7);
    }
    add_result(fixture, (attempt_id){id, 2, 1}, 0, (ProtobufCBinaryData){sizeof written, written});
    store_note_attempt(fixture->store, (attempt_id){id, 1, 3});
    store_destroy(fixture->store);
    fixture->store = must(store_open(fixture->directory.text, fixture->loop, NULL));

    attempt_id last;
    char *entry = store_next_unfinished_task(fixture->store, id, 0, &last, NULL);
    assert_string_equal(entry, "\xff one");
    assert_int_equal(last.number, 3);
    free(entry);
    assert_null(store_next_unfinished_task(fixture->store, id, 1, &last, NULL));

    task_result result;
    uint8_t read[sizeof written];
    assert_true(store_get_result(fixture->store, id, 2, true, &result, NULL));
    assert_null(result.output.inline_data[STANDARD_OUTPUT]);
    assert_true(store_read_output(fixture->store, &result.output, STANDARD_OUTPUT, 0,
                                  (ProtobufCBinaryData){sizeof read, read}, NULL));
    assert_memory_equal(read, written, sizeof written);
    task_result_free(&result);
}

static void a_cancelled_job_records_nothing_more(void **state) {
    fixture *fixture = *state;
    int64_t id = add_job(fixture);
    store_cancel_job(fixture->store, id, note, fixture);
    add_result(fixture, (attempt_id){id, 1, 1}, 0, text_as_bytes("late"));
    await(fixture, 2);
    Hydra__V1__Job job;
    assert_true(store_get_job(fixture->store, id, &job, NULL));
    assert_int_equal(job.state, HYDRA__V1__JOB__STATE__CANCELLED);
    assert_int_equal(job.finished_count, 0);
    assert_false(store_next_unfinished_job(fixture->store, 0, &job, NULL));
}

static void a_result_that_cannot_be_written_is_tried_again(void **state) {
    fixture *fixture = *state;
    int64_t id = add_job(fixture);
    connection *other =
        connection_open(path_under(&fixture->directory, STORE_DATABASE_FILE).text, NULL);
    assert_true(connection_run_script(
        other, "CREATE TRIGGER jam BEFORE UPDATE ON jobs BEGIN SELECT RAISE(ROLLBACK, 'jam'); END",
        NULL));
    add_result(fixture, (attempt_id){id, 1, 1}, 0, text_as_bytes("kept"));
    store_cancel_job(fixture->store, id, note, fixture);
    await(fixture, 1);
    assert_int_not_equal(fixture->codes[0], HYDRA_OK);

    assert_true(connection_run_script(other, "DROP TRIGGER jam", NULL));
    connection_close(other);
    await(fixture, 1);
    assert_int_equal(fixture->codes[0], HYDRA_OK);
    Hydra__V1__Job job;
    assert_true(store_get_job(fixture->store, id, &job, NULL));
    assert_int_equal(job.finished_count, 1);
}

static void migrations_run_once_and_all_or_none(void **state) {
    fixture *fixture = *state;
    connection *connection = connection_open(path_under(&fixture->directory, "old.db").text, NULL);
    const char *scripts[] = {"CREATE TABLE t (a); INSERT INTO t VALUES (1)", NULL, NULL, NULL};
    assert_true(schema_migrate(connection, scripts, NULL));
    scripts[1] = "UPDATE t SET a = a + 1";
    scripts[2] = "not SQL";
    assert_false(schema_migrate(connection, scripts, NULL));
    scripts[2] = "ALTER TABLE t RENAME a TO b";
    assert_true(schema_migrate(connection, scripts, NULL));
    assert_true(schema_migrate(connection, scripts, NULL));
    sqlite3_stmt *row = connection_query(connection, "SELECT b FROM t", NULL, NULL);
    assert_int_equal(sqlite3_column_int(row, 0), 2);
    sqlite3_reset(row);

    scripts[2] = NULL;
    hydra_status status;
    assert_false(schema_migrate(connection, scripts, &status));
    assert_contains(status.message, "schema version 3");
    connection_close(connection);
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_repeated_request_fails_alone_and_changes_nothing),
        STORE_TEST(only_a_tasks_first_result_is_recorded),
        STORE_TEST(what_was_accepted_is_there_after_reopening),
        STORE_TEST(a_cancelled_job_records_nothing_more),
        STORE_TEST(a_result_that_cannot_be_written_is_tried_again),
        STORE_TEST(migrations_run_once_and_all_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
