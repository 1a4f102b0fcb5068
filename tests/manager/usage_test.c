/* What the store counts for pools and guests, and how long it needs an image's archive. */
#include <stdio.h>

#include "cluster/program/process.h"
#include "manager/store/images.h"
#include "manager/store/results.h"
#include "tests/cluster/support.h"

#define ADMINISTRATOR 1
#define STRANGER 2
#define CPUS 2

typedef struct fixture {
    hydra_loop *loop;
    store *store;
    hydra_code code;
    int64_t id;
    image_record image;
} fixture;

static void note(const hydra_status *status, int64_t id, void *context) {
    fixture *fixture = context;
    fixture->code = status->code;
    fixture->id = id;
    hydra_loop_stop(fixture->loop);
}

static void expect(fixture *fixture, hydra_code code) {
    hydra_loop_run(fixture->loop);
    assert_int_equal(fixture->code, code);
}

static int set_up(void **state) {
    fixture *fixture = allocate(1, sizeof *fixture);
    fixture->loop = must(hydra_loop_create(NULL));
    fixture->store = must(store_open(scratch_directory().text, fixture->loop, NULL));
    fixture->image = (image_record){
        .owner = ADMINISTRATOR, .name = "small", .architecture = "x86_64", .digest = {"d1"}};
    store_add_image(fixture->store, &fixture->image, note, fixture);
    expect(fixture, HYDRA_OK);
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

static int64_t submit(fixture *fixture, int64_t task_count, hydra_code code) {
    Hydra__V1__Image image = image_record_describe(&fixture->image);
    Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
    spec.image = &image;
    job_record job = {.task_count = task_count, .sealed = true, .cpus = CPUS};
    store_add_job(fixture->store, &job, &spec, (request_key){ADMINISTRATOR, ""}, note, fixture);
    expect(fixture, code);
    return fixture->id;
}

static void finish(fixture *fixture, task_output attempt, int exit_status, spending spent) {
    Hydra__V1__Outcome outcome = outcome_with_reason(HYDRA__V1__OUTCOME__KIND__EXITED, "");
    outcome.code = exit_status;
    outcome.acceleration =
        spent.pool ? HYDRA__V1__ACCELERATION__EMULATION : HYDRA__V1__ACCELERATION__KVM;
    task_result result = {.output = attempt, .outcome = &outcome, .node = "n", .spent = spent};
    store_add_result(fixture->store, &result, note, fixture);
    expect(fixture, HYDRA_OK);
}

static task_output attempt_at(int64_t job, int64_t task, uint64_t id) {
    return (task_output){.job = job, .task = task, .attempt_id = id};
}

static void assert_pool_has(fixture *fixture, int64_t tasks, int64_t wall_ms, int64_t cpu_ms) {
    message_list rows = {0};
    assert_true(store_list_pool_usage(fixture->store, &(record_filter){0}, &rows, NULL));
    assert_int_equal(rows.count, 1);
    const Hydra__V1__Usage__PoolRow *row = rows.items[0];
    assert_string_equal(row->pool, "slurm");
    assert_int_equal(row->jobs, 1);
    assert_int_equal(row->tasks, tasks);
    assert_int_equal(row->held_cpu_ms, CPUS * wall_ms);
    assert_int_equal(row->used_cpu_ms, cpu_ms);
    message_list_free(&rows);
}

static void a_pool_counts_each_attempt_once(void **state) {
    fixture *fixture = *state;
    int64_t job = submit(fixture, 3, HYDRA_OK);
    store_note_spending(fixture->store, job, 1, (spending){100, 10, "slurm"});
    store_note_spending(fixture->store, job, 1, (spending){300, 30, "slurm"});
    store_note_spending(fixture->store, job, 2, (spending){400, 0, "slurm"});
    finish(fixture, attempt_at(job, 1, 2), 0, (spending){1000, 500, "slurm"});
    finish(fixture, attempt_at(job, 1, 3), 0, (spending){9999, 9999, "slurm"});
    finish(fixture, attempt_at(job, 2, 4), 0, (spending){7000, 7000, NULL});
    assert_pool_has(fixture, 1, 1300, 530);

    store_cancel_job(fixture->store, job, "[[5,50,\"slurm\"],[6,60]]", note, fixture);
    expect(fixture, HYDRA_OK);
    assert_pool_has(fixture, 1, 1350, 530);
    job_record record;
    assert_true(store_get_job(fixture->store, job, &record, NULL));
    assert_int_equal(record.finished_count, 2);
    assert_int_equal(record.emulated_count, 1);
    assert_int_equal(record.kvm_count, 1);
}

static void usage_adds_up_over_retries_and_outlives_its_job(void **state) {
    fixture *fixture = *state;
    int64_t job = submit(fixture, 1, HYDRA_OK);
    finish(fixture, attempt_at(job, 1, 1), 1, (spending){100, 10, "slurm"});
    store_retry_job(fixture->store, job, "", "", note, fixture);
    expect(fixture, HYDRA_OK);
    finish(fixture, attempt_at(job, 1, 2), 0, (spending){200, 20, "slurm"});
    store_forget_job(fixture->store, job, note, fixture);
    expect(fixture, HYDRA_OK);
    while (store_sweep(fixture->store, note, fixture)) {
        expect(fixture, HYDRA_OK);
    }
    assert_pool_has(fixture, 2, 300, 30);

    message_list rows = {0};
    const record_filter others[] = {{.viewer = STRANGER}, {.until_ms = 1}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_true(store_list_pool_usage(fixture->store, &others[i], &rows, NULL));
        assert_true(store_list_image_usage(fixture->store, &others[i], &rows, NULL));
    }
    assert_true(store_list_image_usage(fixture->store, &(record_filter){0}, &rows, NULL));
    assert_int_equal(rows.count, 1);
    const Hydra__V1__Usage__ImageRow *row = rows.items[0];
    assert_string_equal(row->image, "small");
    assert_int_equal(row->held_cpu_ms, CPUS * 300);
    message_list_free(&rows);
}

static bool is_needed(fixture *fixture) {
    bool is_used;
    assert_true(store_archive_is_used(fixture->store, ADMINISTRATOR, "d1", &is_used, NULL));
    return is_used;
}

static void an_archive_is_needed_until_no_job_could_run_it(void **state) {
    fixture *fixture = *state;
    assert_true(is_needed(fixture));
    int64_t job = submit(fixture, 1, HYDRA_OK);
    store_remove_image(fixture->store, &fixture->image, note, fixture);
    expect(fixture, HYDRA_FAILED_PRECONDITION);

    finish(fixture, attempt_at(job, 1, 1), 1, (spending){0});
    store_remove_image(fixture->store, &fixture->image, note, fixture);
    expect(fixture, HYDRA_OK);
    assert_true(is_needed(fixture));
    submit(fixture, 1, HYDRA_NOT_FOUND);

    store_retry_job(fixture->store, job, "", "", note, fixture);
    expect(fixture, HYDRA_OK);
    assert_true(is_needed(fixture));
    finish(fixture, attempt_at(job, 1, 2), 0, (spending){0});
    assert_false(is_needed(fixture));
}

static void a_user_has_a_limit_of_images(void **state) {
    fixture *fixture = *state;
    for (int count = 2; count <= MOST_IMAGES_PER_USER + 1; count++) {
        snprintf(fixture->image.name, sizeof fixture->image.name, "image-%d", count);
        store_add_image(fixture->store, &fixture->image, note, fixture);
        expect(fixture, count <= MOST_IMAGES_PER_USER ? HYDRA_OK : HYDRA_RESOURCE_EXHAUSTED);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_pool_counts_each_attempt_once),
        TEST(usage_adds_up_over_retries_and_outlives_its_job),
        TEST(an_archive_is_needed_until_no_job_could_run_it),
        TEST(a_user_has_a_limit_of_images),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
