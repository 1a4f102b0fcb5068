/* The owner's load, and the CPUs that it withdraws. */
#include "node/monitor/thresholds.h"

#include "node/probes/probes.h"
#include "tests/node/fake_tree.h"

typedef struct step {
    double load;
    int withdrawn_cpus;
} step;

/* Of three CPUs, the first goes above 0.75, the second above 1.75 and the third above 2.75. They
 * come back below 0.25, 1.25 and 2.25. */
static void follow(const step *steps, size_t count) {
    thresholds thresholds = {.upper = 0.75, .lower = 0.25, .cpus = 3, .load = NAN};
    for (size_t i = 0; i < count; i++) {
        thresholds_check(&thresholds, steps[i].load);
        if (thresholds.withdrawn_cpus != steps[i].withdrawn_cpus) {
            fail_msg("step %zu leaves %d CPUs withdrawn", i, thresholds.withdrawn_cpus);
        }
    }
}

static void cpus_go_and_return_one_at_a_time(void **state) {
    (void)state;
    static const step steps[] = {
        {8, 0}, {8, 1}, {8, 2}, {8, 3}, {8, 3}, /* the first check has none before it */
        {0, 3}, {0, 2}, {0, 1}, {0, 0}, {0, 0},
    };
    follow(steps, COUNT_OF(steps));
}

static void a_steady_load_takes_only_what_it_needs(void **state) {
    (void)state;
    static const step steps[] = {
        {2, 0}, {2, 1}, {2, 2}, {2, 2}, {2, 2}, /* 2 is over 1.75, but under 2.75 */
        {1, 2}, {1, 1}, {1, 1}, {1, 1},         /* 1 is under 1.25, but over 0.25 */
    };
    follow(steps, COUNT_OF(steps));
}

static void a_load_that_wavers_round_a_threshold_changes_nothing(void **state) {
    (void)state;
    static const step steps[] = {
        {0.75, 0}, {0.75, 0}, {0.8, 0}, {0.8, 1}, {0.7, 1},  {0.7, 1},
        {0.8, 1},  {0.8, 1},  {0.3, 1}, {0.3, 1}, {0.25, 1}, {0.25, 1},
    };
    follow(steps, COUNT_OF(steps));
}

static void one_spike_or_lull_changes_nothing(void **state) {
    (void)state;
    static const step steps[] = {{0, 0}, {3, 0}, {0, 0}, {1, 0}, {1, 1}, {0, 1}, {1, 1}, {0, 1}};
    follow(steps, COUNT_OF(steps));
}

static void put_process(const path *root, const char *name, int id, int parent, int own_ticks,
                        int children_ticks) {
    char *file = format_text("proc/%s/stat", name);
    char *text = format_text("%d (a) R 1\n) S %d 0 0 0 -1 0 0 0 0 0 %d 0 0 %d 20 0\n", id, parent,
                             own_ticks, children_ticks);
    put(root, file, text);
    free(text);
    free(file);
}

static void the_nodes_own_tasks_are_not_its_owners_load(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, "proc/stat", "cpu  1000 0 0 1000 0 0 0 0\ncpu0\ncpu1\ncpu2\ncpu3\n");
    put_process(&root, "self", 50, 1, 10, 0);
    put_process(&root, "50", 50, 1, 10, 0);
    put_process(&root, "60", 60, 50, 0, 0);
    put_process(&root, "7", 7, 60, 100, 0);
    put_process(&root, "90", 90, 1, 500, 0);
    owner_load load = {0};
    probe_owner_load(root.text, &load);
    assert_true(isnan(load.cpus));

    /*
     * 800 ticks pass on 4 CPUs, so 200 on each. 600 are busy. The node takes 10, its running task
     * 200, and tasks that have ended 90. That leaves 300 for the owner: 300 / 200 = 1.5 CPUs.
     */
    put(&root, "proc/stat", "cpu  1500 0 100 1200 0 0 0 0\ncpu0\ncpu1\ncpu2\ncpu3\n");
    put_process(&root, "50", 50, 1, 20, 0);
    put_process(&root, "60", 60, 50, 0, 90);
    put_process(&root, "7", 7, 60, 300, 0);
    put_process(&root, "90", 90, 1, 800, 0);
    probe_owner_load(root.text, &load);
    assert_near(load.cpus, 1.5);

    probe_owner_load(root.text, &load);
    assert_true(isnan(load.cpus));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpus_go_and_return_one_at_a_time),
        cmocka_unit_test(a_steady_load_takes_only_what_it_needs),
        cmocka_unit_test(a_load_that_wavers_round_a_threshold_changes_nothing),
        cmocka_unit_test(one_spike_or_lull_changes_nothing),
        cmocka_unit_test(the_nodes_own_tasks_are_not_its_owners_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
