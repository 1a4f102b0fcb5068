/* The proof that an attempt was given to a node, how its guest runs, and an array's tasks. */
#include "manager/array.h"
#include "manager/attempt.h"
#include "manager/placing/dispatch.h"
#include "manager/store/saves.h"
#include "tests/cluster/support.h"

static void a_key_holds_only_for_its_own_node_task_and_cluster(void **state) {
    (void)state;
    static manager ours = {.authority.vouching_key.bytes = {1}};
    static manager theirs = {.authority.vouching_key.bytes = {2}};
    static node owner = {.manager = &ours, .id = 1};
    static node other = {.manager = &ours, .id = 2};
    static node foreigner = {.manager = &theirs, .id = 1};
    ours.loop.base = event_base_new();
    dispatch_start(&ours);
    Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
    job *job = job_create(&ours, &(job_record){.id = 1, .task_count = 2, .released_through = 2},
                          copy_message(&spec.base), true);
    hydra_status status;
    task *task = job_take_task(job, &status);
    Hydra__V1__AttemptKey key = HYDRA__V1__ATTEMPT_KEY__INIT;
    key.id = 1;
    key.job = key.task = 1;
    key = attempt_create(task, &owner, &key)->key;

    assert_true(attempt_key_is_genuine(&key, &owner));
    assert_false(attempt_key_is_genuine(&key, &other));
    assert_false(attempt_key_is_genuine(&key, &foreigner));
    key.task = 2;
    assert_false(attempt_key_is_genuine(&key, &owner));
    key.task = 1;
    key.proof.len = 0;
    assert_false(attempt_key_is_genuine(&key, &owner));
    ours.stopping = true;
    job_end(job);
    dispatch_destroy(ours.dispatch);
    event_base_free(ours.loop.base);
}

static void a_guest_that_was_emulated_is_not_said_to_use_kvm_after_a_move(void **state) {
    (void)state;
    Hydra__V1__Emulator emulator = HYDRA__V1__EMULATOR__INIT;
    emulator.architecture = "x86_64";
    emulator.has_kvm = true;
    Hydra__V1__Report report = HYDRA__V1__REPORT__INIT;
    report.emulators = (Hydra__V1__Emulator *[]){&emulator};
    report.n_emulators = 1;
    Hydra__V1__Image image = HYDRA__V1__IMAGE__INIT;
    image.architecture = emulator.architecture;
    Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
    spec.image = &image;
    task task = {.job = &(job){.spec = &spec}};
    attempt attempt = {.task = &task, .node = &(node){.report = &report}};

    assert_int_equal(attempt_acceleration(&attempt), HYDRA__V1__ACCELERATION__KVM);
    task.save = &(saved_guest){.is_emulated = false};
    assert_int_equal(attempt_acceleration(&attempt), HYDRA__V1__ACCELERATION__KVM);
    task.save->is_emulated = true;
    assert_int_equal(attempt_acceleration(&attempt), HYDRA__V1__ACCELERATION__EMULATION);
}

static Hydra__V1__IndexRange range(int64_t first, int64_t last, int64_t step) {
    Hydra__V1__IndexRange made = HYDRA__V1__INDEX_RANGE__INIT;
    made.first = first;
    made.last = last;
    made.step = step;
    return made;
}

static void an_arrays_tasks_follow_its_ranges(void **state) {
    (void)state;
    Hydra__V1__IndexRange first = range(0, 1, 0);
    Hydra__V1__IndexRange second = range(10, 21, 5);
    Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
    spec.array = (Hydra__V1__IndexRange *[]){&first, &second};
    spec.n_array = 2;
    int64_t count;
    assert_true(array_count_tasks(&spec, &count, NULL));
    const int64_t expected[] = {0, 1, 10, 15, 20};
    assert_int_equal(count, COUNT_OF(expected));
    for (int64_t task = 1; task <= count; task++) {
        assert_int_equal(array_task_id(&spec, task), expected[task - 1]);
    }

    hydra_status status;
    second = range(1, 5, 1);
    assert_false(array_count_tasks(&spec, &count, &status));
    assert_contains(status.message, "come after the one before it");
    second = range(2, 10000000, 1);
    assert_false(array_count_tasks(&spec, &count, &status));
    assert_contains(status.message, "has 10000001 tasks");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_holds_only_for_its_own_node_task_and_cluster),
        cmocka_unit_test(a_guest_that_was_emulated_is_not_said_to_use_kvm_after_a_move),
        cmocka_unit_test(an_arrays_tasks_follow_its_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
