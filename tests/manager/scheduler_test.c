/* The scheduler. */
#include "manager/scheduler/scheduler.h"
#include "tests/cluster/support.h"

static void tasks_spread_before_they_stack(void **state) {
    (void)state;
    scheduler_node nodes[] = {{4}, {0}, {4}, {4}};
    scheduler_job job = {.waiting_tasks = 3};
    placement placements[8];
    assert_int_equal(schedule(&(scheduler_view){nodes, 4, &job, 1}, placements, 8), 3);
    assert_int_equal(placements[0].node, 0);
    assert_int_equal(placements[1].node, 2);
    assert_int_equal(placements[2].node, 3);
}

static void a_new_job_catches_up_with_an_old_one(void **state) {
    (void)state;
    scheduler_node node = {3};
    scheduler_job jobs[] = {{100, 2}, {0, 0}, {100, 0}};
    placement placements[8];
    assert_int_equal(schedule(&(scheduler_view){&node, 1, jobs, 3}, placements, 8), 3);
    assert_int_equal(placements[0].job, 2);
    assert_int_equal(placements[1].job, 2);
    assert_int_equal(placements[2].job, 0);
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
    scheduler_view view = {nodes, NODE_COUNT, &job, 1};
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
        cmocka_unit_test(every_free_cpu_of_thousands_of_nodes_is_used_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
