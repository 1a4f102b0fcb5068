/* The scheduler. */
#include "manager/scheduler/scheduler.h"
#include "tests/cluster/support.h"

static void tasks_spread_before_they_stack(void **state) {
    (void)state;
    scheduler_node nodes[] = {{4}, {0}, {4}, {4}};
    scheduler_job job = {.waiting_tasks = 3};
    placement placements[8];
    assert_int_equal(schedule(&(scheduler_view){nodes, 4, &job, 1, NULL, NULL}, placements, 8), 3);
    assert_int_equal(placements[0].node, 0);
    assert_int_equal(placements[1].node, 2);
    assert_int_equal(placements[2].node, 3);
}

static void a_new_job_catches_up_with_an_old_one(void **state) {
    (void)state;
    scheduler_node node = {3};
    scheduler_job jobs[] = {
        {.waiting_tasks = 100, .running_tasks = 2}, {0}, {.waiting_tasks = 100}};
    placement placements[8];
    assert_int_equal(schedule(&(scheduler_view){&node, 1, jobs, 3, NULL, NULL}, placements, 8), 3);
    assert_int_equal(placements[0].job, 2);
    assert_int_equal(placements[1].job, 2);
    assert_int_equal(placements[2].job, 0);
}

static void a_higher_priority_goes_first_however_much_it_runs(void **state) {
    (void)state;
    scheduler_node node = {3};
    scheduler_job jobs[] = {{.waiting_tasks = 9},
                            {.waiting_tasks = 2, .running_tasks = 50, .priority = 1}};
    placement placements[8];
    assert_int_equal(schedule(&(scheduler_view){&node, 1, jobs, 2, NULL, NULL}, placements, 8), 3);
    assert_int_equal(placements[0].job, 1);
    assert_int_equal(placements[1].job, 1);
    assert_int_equal(placements[2].job, 0);
}

static bool is_second_node(size_t job, size_t node, const void *context) {
    (void)job, (void)context;
    return node == 1;
}

static void a_choosy_job_leaves_the_other_nodes_to_the_next(void **state) {
    (void)state;
    scheduler_node nodes[] = {{2}, {1}};
    scheduler_job jobs[] = {{.waiting_tasks = 9, .priority = 1, .is_choosy = true},
                            {.waiting_tasks = 9}};
    placement placements[8];
    assert_int_equal(
        schedule(&(scheduler_view){nodes, 2, jobs, 2, is_second_node, NULL}, placements, 8), 3);
    const placement expected[] = {{0, 1}, {1, 0}, {1, 0}};
    assert_memory_equal(placements, expected, sizeof expected);
}

static void every_free_cpu_of_thousands_of_nodes_is_used_once(void **state) {
    (void)state;
    enum {
        NODE_COUNT = 2000,
        CAPACITY = 256
    };
    static scheduler_node nodes[NODE_COUNT];
    static int placed[NODE_COUNT];
    for (int i = 0; i < NODE_COUNT; i++) {
        nodes[i].free_cpus = i % 5 - 1; /* a node that came back smaller is below zero */
    }
    scheduler_job job = {.waiting_tasks = INT64_MAX};
    scheduler_view view = {nodes, NODE_COUNT, &job, 1, NULL, NULL};
    placement placements[CAPACITY];
    for (size_t count; (count = schedule(&view, placements, CAPACITY)) > 0;) {
        for (size_t i = 0; i < count; i++) {
            placed[placements[i].node]++;
        }
    }
    for (int i = 0; i < NODE_COUNT; i++) {
        assert_int_equal(placed[i], i % 5 > 0 ? i % 5 - 1 : 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_spread_before_they_stack),
        cmocka_unit_test(a_new_job_catches_up_with_an_old_one),
        cmocka_unit_test(a_higher_priority_goes_first_however_much_it_runs),
        cmocka_unit_test(a_choosy_job_leaves_the_other_nodes_to_the_next),
        cmocka_unit_test(every_free_cpu_of_thousands_of_nodes_is_used_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
