/* The store, with its real thread and files. */
#include <stdio.h>
#include <unistd.h>

#include "cluster/program/process.h"
#include "manager/store/private.h"
#include "manager/store/reservations.h"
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
    store_add_job(fixture->store, &(job_record){0}, &spec, (request_key){owner, request_id}, note,
                  fixture);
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

static void append(fixture *fixture, task_output *output, ProtobufCBinaryData data) {
    for (size_t i = 0; i < data.len; i += 1000) {
        ProtobufCBinaryData piece = {data.len - i < 1000 ? data.len - i : 1000, data.data + i};
        assert_true(store_append_output(fixture->store, output, STANDARD_OUTPUT, piece, NULL));
    }
}

static void add_result(fixture *fixture, int64_t job, int64_t task, int code,
                       ProtobufCBinaryData data) {
    static uint64_t last_attempt_id;
    Hydra__V1__Outcome outcome = outcome_with_reason(HYDRA__V1__OUTCOME__KIND__EXITED, "");
    outcome.code = code;
    task_result result = {.output = {.job = job, .task = task, .attempt_id = ++last_attempt_id},
                          .attempt = 1,
                          .outcome = &outcome,
                          .node = "node1"};
    append(fixture, &result.output, data);
    store_add_result(fixture->store, &result, note, fixture);
    task_output_free(&result.output);
}

static void reopen(fixture *fixture) {
    store_destroy(fixture->store);
    fixture->store = must(store_open(fixture->directory.text, fixture->loop, NULL));
}

static ProtobufCBinaryData large_output(void) {
    static uint8_t bytes[3 * INLINE_OUTPUT_MAX_BYTES];
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (uint8_t)(i * 7);
    }
    return (ProtobufCBinaryData){sizeof bytes, bytes};
}

static void assert_is_large_output(fixture *fixture, const task_output *output) {
    ProtobufCBinaryData read =
        store_read_last_output(fixture->store, output, STANDARD_OUTPUT, 2 * large_output().len);
    assert_int_equal(read.len, large_output().len);
    assert_memory_equal(read.data, large_output().data, read.len);
    free(read.data);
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
    job_record job;
    assert_true(store_find_job(fixture->store, (request_key){1, "same"}, &job, NULL));
    assert_int_equal(job.id, 1);
}

static void only_a_tasks_first_result_is_recorded(void **state) {
    fixture *fixture = *state;
    int64_t id = add_job(fixture);
    add_result(fixture, id, 2, 0, text_as_bytes("first"));
    add_result(fixture, id, 2, 1, text_as_bytes("second attempt"));
    await(fixture, 2);

    job_record job;
    assert_true(store_get_job(fixture->store, id, &job, NULL));
    assert_int_equal(job.task_count, 2);
    assert_int_equal(job.finished_count, 1);
    assert_int_equal(job.failed_count, 0);
    task_result result;
    assert_true(store_next_result(fixture->store, id, BY_SEQUENCE, 0, &result, NULL));
    assert_int_equal(result.output.task, 2);
    assert_string_equal(result.output.inline_data[STANDARD_OUTPUT], "first");
    task_result_free(&result);
}

static void what_was_accepted_is_there_after_reopening(void **state) {
    fixture *fixture = *state;
    int64_t id = add_job(fixture);
    add_result(fixture, id, 2, 0, large_output());
    store_save_setbacks(fixture->store, id, 1, &(setbacks){.attempts = 3, .losses = 2});
    reopen(fixture);

    hydra_status status;
    task_entry entry;
    setbacks found;
    assert_true(store_get_entry(fixture->store, id, 1, &entry, &status));
    assert_string_equal(entry.text, "\xff one");
    task_entry_free(&entry);
    assert_true(store_get_setbacks(fixture->store, id, 1, &found, &status));
    assert_int_equal(found.attempts, 3);
    assert_int_equal(found.losses, 2);
    int64_t last;
    assert_true(store_find_finished_run(fixture->store, id, 1, &last, &status));
    assert_int_equal(last, 0);
    assert_true(store_find_finished_run(fixture->store, id, 2, &last, &status));
    assert_int_equal(last, 2);

    task_result result;
    assert_true(store_next_result(fixture->store, id, BY_TASK, 0, &result, NULL));
    assert_is_large_output(fixture, &result.output);
    task_result_free(&result);
}

static void partial_output_is_taken_up_unless_the_machine_has_restarted(void **state) {
    fixture *fixture = *state;
    task_output output = {.job = 1, .task = 1, .attempt_id = UINT64_MAX};
    append(fixture, &output, large_output());
    task_output_free(&output);
    reopen(fixture);
    store_resume_output(fixture->store, &output);
    assert_is_large_output(fixture, &output);

    path earlier_boot = path_under(&fixture->directory, "partial/0-1");
    assert_int_equal(rename(fixture->store->partial_directory.text, earlier_boot.text), 0);
    reopen(fixture);
    store_resume_output(fixture->store, &output);
    assert_int_equal(output.size_bytes[STANDARD_OUTPUT], 0);
    assert_int_equal(access(earlier_boot.text, F_OK), -1);
}

static void a_repeated_retry_drops_no_newer_failure(void **state) {
    fixture *fixture = *state;
    int64_t id = add_job(fixture);
    add_result(fixture, id, 1, 1, text_as_bytes("failed"));
    store_retry_job(fixture->store, id, "", "same", note, fixture);
    add_result(fixture, id, 1, 1, text_as_bytes("failed again"));
    store_retry_job(fixture->store, id, "", "same", note, fixture);
    await(fixture, 4);
    assert_int_equal(fixture->codes[3], HYDRA_ALREADY_EXISTS);
    task_result result;
    assert_true(store_next_result(fixture->store, id, FAILURES_BY_TASK, 0, &result, NULL));
    assert_int_equal(result.sequence, 2);
    task_result_free(&result);
}

static void a_job_that_a_retry_revives_first_keeps_its_output(void **state) {
    fixture *fixture = *state;
    int64_t id = add_job(fixture);
    add_result(fixture, id, 1, 0, large_output());
    add_result(fixture, id, 2, 1, text_as_bytes("failed"));
    await(fixture, 2);
    store_retry_job(fixture->store, id, "", "", note, fixture);
    store_forget_job(fixture->store, id, note, fixture);
    await(fixture, 2);
    task_result result;
    assert_true(store_next_result(fixture->store, id, BY_TASK, 0, &result, NULL));
    assert_is_large_output(fixture, &result.output);
    task_result_free(&result);
}

static void a_forgotten_job_is_swept_away_whole(void **state) {
    fixture *fixture = *state;
    int64_t id = add_job(fixture);
    add_result(fixture, id, 1, 0, large_output());
    add_result(fixture, id, 2, 0, large_output());
    store_forget_job(fixture->store, id, note, fixture);
    await(fixture, 3);
    job_record job;
    assert_false(store_get_job(fixture->store, id, &job, NULL));
    for (int i = 0; i < 10 && store_sweep(fixture->store, note, fixture); i++) {
        await(fixture, 1);
    }
    int64_t count;
    assert_true(store_read_integer(
        fixture->store,
        "SELECT (SELECT count(*) FROM jobs) + (SELECT count(*) FROM job_specs) + "
        "(SELECT count(*) FROM entries) + (SELECT count(*) FROM results)",
        NULL, &count, NULL));
    assert_int_equal(count, 0);
    assert_int_equal(access(path_under(&fixture->directory, "output/1").text, F_OK), -1);
}

static void a_cancelled_job_records_nothing_more(void **state) {
    fixture *fixture = *state;
    int64_t id = add_job(fixture);
    store_cancel_job(fixture->store, id, "", note, fixture);
    add_result(fixture, id, 1, 0, text_as_bytes("late"));
    await(fixture, 2);
    job_record job;
    assert_true(store_get_job(fixture->store, id, &job, NULL));
    assert_int_equal(job_record_state(&job), HYDRA__V1__JOB__STATE__CANCELLED);
    assert_int_equal(job.finished_count, 0);
    assert_false(store_next_active_job(fixture->store, 0, &job, NULL));
}

static void a_result_that_cannot_be_written_is_tried_again(void **state) {
    fixture *fixture = *state;
    int64_t id = add_job(fixture);
    connection *other =
        connection_open(path_under(&fixture->directory, STORE_DATABASE_FILE).text, NULL);
    assert_true(connection_run_script(
        other, "CREATE TRIGGER jam BEFORE UPDATE ON jobs BEGIN SELECT RAISE(ROLLBACK, 'jam'); END",
        NULL));
    add_result(fixture, id, 1, 0, text_as_bytes("kept"));
    store_cancel_job(fixture->store, id, "", note, fixture);
    await(fixture, 1);
    assert_int_not_equal(fixture->codes[0], HYDRA_OK);

    assert_true(connection_run_script(other, "DROP TRIGGER jam", NULL));
    connection_close(other);
    await(fixture, 1);
    assert_int_equal(fixture->codes[0], HYDRA_OK);
    job_record job;
    assert_true(store_get_job(fixture->store, id, &job, NULL));
    assert_int_equal(job.finished_count, 1);
}

#define MANY_IDS "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "

/* As many as are remembered. Callers space their ids far apart, as restores do. */
static void add_many(fixture *fixture, const char *sql) {
    store_write(fixture->store, sql, SQL_VALUES(sql_integer(REMEMBERED_REQUESTS)), note, fixture);
    await(fixture, 1);
    assert_int_equal(fixture->codes[0], HYDRA_OK);
}

static int64_t read_number(fixture *fixture, const char *sql) {
    int64_t number;
    assert_true(store_read_integer(fixture->store, sql, NULL, &number, NULL));
    return number;
}

static hydra_code add_exec(fixture *fixture, const char *id, const detached_exec *detached) {
    store_add_exec(fixture->store, (request_key){1, id}, detached, note, fixture);
    await(fixture, 1);
    return fixture->codes[0];
}

static void old_execs_are_forgotten_unless_they_were_detached(void **state) {
    fixture *fixture = *state;
    add_exec(fixture, "detached", &(detached_exec){.nodes = "node1", .command = "true"});
    add_exec(fixture, "old", NULL);
    add_many(fixture, MANY_IDS "INSERT INTO execs (id, owner, request_id, created_ms) "
                               "SELECT i * 1000000, 1, i, 0 FROM n");
    assert_int_equal(add_exec(fixture, "new", NULL), HYDRA_OK);
    assert_int_equal(fixture->last_id, read_number(fixture, "SELECT max(id) FROM execs"));
    assert_int_equal(read_number(fixture, "SELECT count(*) FROM execs"), REMEMBERED_REQUESTS + 1);
    assert_int_equal(add_exec(fixture, "2", NULL), HYDRA_ALREADY_EXISTS);
    assert_int_equal(add_exec(fixture, "detached", NULL), HYDRA_ALREADY_EXISTS);
    assert_int_equal(add_exec(fixture, "old", NULL), HYDRA_OK);
}

static int64_t add_reservation(fixture *fixture, int64_t end_ms) {
    Hydra__V1__Reservation reservation = HYDRA__V1__RESERVATION__INIT;
    reservation.end_ms = end_ms;
    store_add_reservation(fixture->store, &reservation, 1, (request_key){1, ""}, note, fixture);
    await(fixture, 1);
    return fixture->last_id;
}

static bool has_reservation(fixture *fixture, int64_t id) {
    int64_t user;
    Hydra__V1__Reservation *found = store_get_reservation(fixture->store, id, &user, NULL);
    bool is_found = found != NULL;
    hydra_message_free(found);
    return is_found;
}

static void old_reservations_are_forgotten_once_they_are_over(void **state) {
    fixture *fixture = *state;
    int64_t coming = add_reservation(fixture, INT64_MAX);
    int64_t over = add_reservation(fixture, 1);
    assert_true(has_reservation(fixture, over));
    add_many(fixture, MANY_IDS "INSERT INTO reservations (id, user, end_ms, maker, reservation) "
                               "SELECT i * 1000000, 1, 0, 1, x'' FROM n");
    assert_true(has_reservation(fixture, add_reservation(fixture, 1)));
    assert_true(has_reservation(fixture, coming));
    assert_false(has_reservation(fixture, over));
    assert_int_equal(read_number(fixture, "SELECT count(*) FROM reservations"),
                     REMEMBERED_REQUESTS + 1);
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
        STORE_TEST(partial_output_is_taken_up_unless_the_machine_has_restarted),
        STORE_TEST(a_repeated_retry_drops_no_newer_failure),
        STORE_TEST(a_job_that_a_retry_revives_first_keeps_its_output),
        STORE_TEST(a_forgotten_job_is_swept_away_whole),
        STORE_TEST(a_cancelled_job_records_nothing_more),
        STORE_TEST(a_result_that_cannot_be_written_is_tried_again),
        STORE_TEST(old_execs_are_forgotten_unless_they_were_detached),
        STORE_TEST(old_reservations_are_forgotten_once_they_are_over),
        STORE_TEST(migrations_run_once_and_all_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
