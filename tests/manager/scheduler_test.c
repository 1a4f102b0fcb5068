/* The scheduler, driven by a model of a cluster. */
#include "manager/scheduler/scheduler.h"
#include "tests/cluster/support.h"

#define MOST_NODES 2000
#define MOST_JOBS 8
#define GIB (1LL << 30)
#define TEMPERATURE HYDRA__V1__WEIGHT__PARAMETER__TEMPERATURE

typedef struct model_job {
    scheduler_job place;
    lane *lane;
    demand demand;
    int64_t waiting;
    int64_t started;
    int only_node; /* from 1, or 0 for any */
} model_job;

typedef struct model {
    scheduler *scheduler;
    party *parties[2];
    size_t next_party; /* that of the next job */
    capacity nodes[MOST_NODES];
    model_job jobs[MOST_JOBS];
    size_t job_count;
    int64_t now_ms;
    placement started[4 * MOST_NODES]; /* in the last round */
} model;

static long admission_count;

static int set_up(void **state) {
    model *made = allocate(1, sizeof *made);
    made->scheduler = scheduler_create();
    made->parties[0] = party_create(made->scheduler);
    made->parties[1] = party_create(made->scheduler);
    *state = made;
    return 0;
}

static int tear_down(void **state) {
    model *model = *state;
    for (size_t i = 0; i < model->job_count; i++) {
        scheduler_queue(&model->jobs[i].place, NULL);
        lane_destroy(model->jobs[i].lane);
    }
    party_destroy(model->parties[0]);
    party_destroy(model->parties[1]);
    scheduler_destroy(model->scheduler);
    free(model);
    return 0;
}

/* Its devices are OpenCL GPUs, but for those in `cpu_devices`. */
static size_t add_node_with(model *model, resources total, device_set cpu_devices) {
    size_t node = scheduler_add_node(model->scheduler);
    device_set gpus = total.devices & ~cpu_devices;
    model->nodes[node] = (capacity){total, total, {gpus, gpus, cpu_devices, total.devices}, false};
    scheduler_set_capacity(model->scheduler, node, &model->nodes[node]);
    return node;
}

static size_t add_node(model *model, int64_t cpus) {
    return add_node_with(model, (resources){.cpus = cpus}, 0);
}

static void set_temperature_points(model *model, size_t node, uint8_t points) {
    scheduler_set_grades(model->scheduler, node, &(grades){.points[TEMPERATURE] = points});
}

static bool admits(size_t node, const void *context) {
    const model_job *job = context;
    admission_count++;
    return job->only_node == 0 || (size_t)job->only_node == node + 1;
}

static void requeue(model_job *job) {
    scheduler_queue(&job->place, job->waiting > 0 ? job->lane : NULL);
}

static model_job *add_weighted_job(model *model, demand demand, int64_t tasks, weights weights) {
    model_job *job = &model->jobs[model->job_count++];
    job->place = (scheduler_job){.id = (int64_t)model->job_count, .owner = job};
    job->demand = demand;
    job->waiting = tasks;
    job->lane = lane_create(
        model->parties[model->next_party],
        &(lane_options){.demand = demand, .weights = weights, .admits = admits, .context = job});
    requeue(job);
    return job;
}

static model_job *add_job(model *model, demand demand, int64_t tasks) {
    return add_weighted_job(model, demand, tasks, weights_of(NULL, NULL));
}

static void set_priority(model_job *job, int32_t priority) {
    job->place.priority = priority;
    requeue(job);
}

/* `sign` is 1 when the task starts, and -1 when it ends. */
static void account(model *model, placement task, int64_t sign) {
    model_job *job = task.job->owner;
    resources *left = &model->nodes[task.node].free;
    left->cpus -= sign * job->demand.cpus;
    left->memory_bytes -= sign * job->demand.memory_bytes;
    left->disk_bytes -= sign * job->demand.disk_bytes;
    assert_int_equal(left->devices & task.devices, sign > 0 ? task.devices : 0);
    left->devices ^= task.devices;
    assert_true(left->cpus >= 0 && left->memory_bytes >= 0 && left->disk_bytes >= 0);
    scheduler_set_capacity(model->scheduler, task.node, &model->nodes[task.node]);
    job->place.running_cpus += sign * job->demand.cpus;
    job->waiting -= sign > 0;
    job->started += sign > 0;
    requeue(job);
}

static size_t run_round(model *model) {
    size_t count = 0;
    scheduler_begin_round(model->scheduler, model->now_ms);
    while (scheduler_next(model->scheduler, &model->started[count])) {
        account(model, model->started[count++], 1);
    }
    return count;
}

static void end_task(model *model, model_job *job, size_t node) {
    account(model, (placement){&job->place, node, 0, NULL}, -1);
}

#define ONE_CPU ((demand){.cpus = 1})

/* ---- The order of nodes and jobs ---- */

static void among_equals_tasks_spread_before_they_stack(void **state) {
    model *model = *state;
    const int64_t cpus[] = {4, 0, 4, 4};
    for (size_t i = 0; i < COUNT_OF(cpus); i++) {
        add_node(model, cpus[i]);
    }
    add_job(model, ONE_CPU, 3);
    assert_int_equal(run_round(model), 3);
    assert_int_equal(model->started[0].node, 0);
    assert_int_equal(model->started[1].node, 2);
    assert_int_equal(model->started[2].node, 3);
}

static void the_best_qos_fills_first_but_first_free_ignores_it(void **state) {
    model *model = *state;
    set_temperature_points(model, add_node(model, 8), 2);
    set_temperature_points(model, add_node(model, 2), 10);
    set_temperature_points(model, add_node(model, 9), 6);
    add_weighted_job(model, ONE_CPU, 2, (weights){0});
    assert_int_equal(run_round(model), 2);
    assert_int_equal(model->started[0].node, 0);
    assert_int_equal(model->started[1].node, 0);
    add_job(model, ONE_CPU, 3);
    assert_int_equal(run_round(model), 3);
    assert_int_equal(model->started[0].node, 1);
    assert_int_equal(model->started[1].node, 1);
    assert_int_equal(model->started[2].node, 2);
}

static void a_new_job_catches_up_with_an_old_one(void **state) {
    model *model = *state;
    add_node(model, 2);
    model_job *older = add_job(model, ONE_CPU, 100);
    run_round(model);
    model_job *newer = add_job(model, ONE_CPU, 100);
    add_node(model, 3);
    assert_int_equal(run_round(model), 3);
    assert_int_equal(older->started, 3);
    assert_int_equal(newer->started, 2);
}

static void a_higher_priority_goes_first_however_much_it_runs(void **state) {
    model *model = *state;
    add_node(model, 3);
    model_job *plain = add_job(model, ONE_CPU, 9);
    model_job *urgent = add_job(model, ONE_CPU, 2);
    urgent->place.running_cpus = 50;
    set_priority(urgent, 1);
    assert_int_equal(run_round(model), 3);
    assert_ptr_equal(model->started[2].job, &plain->place);
    assert_int_equal(urgent->started, 2);
}

static void the_lighter_party_goes_first_whatever_the_other_prefers(void **state) {
    model *model = *state;
    add_node(model, 1);
    model_job *eager = add_job(model, ONE_CPU, 9);
    eager->place.preference = 1000;
    requeue(eager);
    model->next_party = 1;
    model_job *modest = add_job(model, ONE_CPU, 9);
    party_set_burden(model->parties[0], 0.1);
    run_round(model);
    assert_int_equal(modest->started, 1);
    end_task(model, modest, 0);
    party_set_burden(model->parties[1], 0.2);
    run_round(model);
    assert_int_equal(eager->started, 1);
}

static void a_choosy_job_leaves_the_other_nodes_to_the_next(void **state) {
    model *model = *state;
    add_node(model, 2);
    add_node(model, 1);
    model_job *choosy = add_job(model, ONE_CPU, 9);
    choosy->only_node = 2;
    set_priority(choosy, 1);
    model_job *plain = add_job(model, ONE_CPU, 9);
    assert_int_equal(run_round(model), 3);
    assert_int_equal(model->started[0].node, 1);
    assert_int_equal(plain->started, 2);
}

static void jobs_in_one_lane_go_oldest_first(void **state) {
    model *model = *state;
    enum {
        JOB_COUNT = 1000
    };
    static scheduler_job jobs[JOB_COUNT];
    add_node(model, 1);
    lane *lane = add_job(model, ONE_CPU, 0)->lane;
    for (int i = 0; i < JOB_COUNT; i++) {
        jobs[i].id = i * 7 % JOB_COUNT;
        scheduler_queue(&jobs[i], lane);
    }
    for (int i = 0; i < JOB_COUNT; i++) {
        scheduler_queue(&jobs[i], jobs[i].id % 2 ? NULL : lane);
    }
    scheduler_begin_round(model->scheduler, 0);
    placement next;
    for (int id = 0; id < JOB_COUNT; id += 2) {
        assert_true(scheduler_next(model->scheduler, &next));
        assert_int_equal(next.job->id, id);
        scheduler_queue(next.job, NULL);
    }
    assert_false(scheduler_next(model->scheduler, &next));
}

/* ---- Resources ---- */

static void memory_and_disk_limit_how_many_share_a_node(void **state) {
    model *model = *state;
    add_node_with(model, (resources){16, 10 * GIB, 5 * GIB, 0}, 0);
    model_job *hungry = add_job(model, (demand){.cpus = 1, .memory_bytes = 4 * GIB}, 9);
    model_job *bulky = add_job(model, (demand){.cpus = 1, .disk_bytes = 2 * GIB}, 9);
    model_job *huge = add_job(model, (demand){.cpus = 1, .memory_bytes = 11 * GIB}, 1);
    model_job *plain = add_job(model, ONE_CPU, 99);
    run_round(model);
    assert_int_equal(hungry->started, 2);
    assert_int_equal(bulky->started, 2);
    assert_int_equal(huge->started, 0);
    assert_int_equal(plain->started, 12);
}

static void any_device_means_each_gpu_once_and_then_a_cpu(void **state) {
    model *model = *state;
    set_temperature_points(model, add_node_with(model, (resources){.cpus = 8, .devices = 1}, 1),
                           10);
    set_temperature_points(model, add_node_with(model, (resources){.cpus = 8, .devices = 7}, 1), 2);
    add_job(model, (demand){.cpus = 1, .device_count = 1, .device_filter = OPENCL_ANY}, 9);
    assert_int_equal(run_round(model), 4);
    const size_t nodes[] = {1, 1, 0, 1};
    const device_set devices[] = {2, 4, 1, 1};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        assert_int_equal(model->started[i].node, nodes[i]);
        assert_int_equal(model->started[i].devices, devices[i]);
    }
}

/* ---- Claims ---- */

static void a_wide_task_is_not_starved_by_an_older_endless_job(void **state) {
    model *model = *state;
    add_node(model, 4);
    model_job *narrow = add_job(model, ONE_CPU, INT64_MAX);
    run_round(model);
    model_job *wide = add_job(model, (demand){.cpus = 4}, 2);
    for (int ended = 1; ended <= 4; ended++) {
        end_task(model, narrow, 0);
        assert_int_equal(run_round(model), ended == 4);
    }
    assert_int_equal(wide->started, 1);

    /* They take turns, and the narrow job gets the whole node for its turn. */
    end_task(model, wide, 0);
    assert_int_equal(run_round(model), 4);
    for (int ended = 1; ended <= 4; ended++) {
        end_task(model, narrow, 0);
        run_round(model);
    }
    assert_int_equal(wide->started, 2);
}

static void nor_by_as_many_older_jobs_as_there_are_cpus(void **state) {
    model *model = *state;
    add_node(model, 2);
    model_job *narrow[] = {add_job(model, ONE_CPU, INT64_MAX), add_job(model, ONE_CPU, INT64_MAX)};
    run_round(model);
    model_job *wide = add_job(model, (demand){.cpus = 2}, 1);
    for (int i = 0; i < 4 && wide->started == 0; i++) {
        end_task(model, narrow[narrow[i % 2]->place.running_cpus > 0 ? i % 2 : 1 - i % 2], 0);
        run_round(model);
    }
    assert_int_equal(wide->started, 1);
}

static void a_claim_ends_with_its_job_and_yields_to_a_higher_priority(void **state) {
    model *model = *state;
    add_node(model, 4);
    add_job(model, ONE_CPU, 1);
    run_round(model);
    model_job *wide = add_job(model, (demand){.cpus = 4}, 1);
    model_job *narrow = add_job(model, ONE_CPU, 9);
    assert_int_equal(run_round(model), 0);
    assert_ptr_equal(scheduler_claimant(model->scheduler, 0, narrow->lane), &wide->place);
    set_priority(add_job(model, ONE_CPU, 1), 1);
    assert_int_equal(run_round(model), 1);
    wide->waiting = 0;
    requeue(wide);
    assert_int_equal(run_round(model), 2);
}

static void a_claim_ends_when_its_node_becomes_too_small(void **state) {
    model *model = *state;
    add_node(model, 4);
    model_job *narrow = add_job(model, ONE_CPU, 9);
    run_round(model);
    add_job(model, (demand){.cpus = 4}, 1);
    end_task(model, narrow, 0);
    assert_int_equal(run_round(model), 0);
    model->nodes[0].total.cpus--;
    model->nodes[0].free.cpus--;
    end_task(model, narrow, 0);
    assert_int_equal(run_round(model), 1);
}

static void a_wide_task_claims_another_node_when_the_first_stays_busy(void **state) {
    model *model = *state;
    add_node(model, 2);
    add_node(model, 2);
    model_job *narrow = add_job(model, ONE_CPU, INT64_MAX);
    run_round(model);
    model_job *wide = add_job(model, (demand){.cpus = 2}, 1);
    end_task(model, narrow, 0);
    assert_int_equal(run_round(model), 0);
    end_task(model, narrow, 1);
    assert_int_equal(run_round(model), 1);

    model->now_ms += CLAIM_PATIENCE_MS;
    end_task(model, narrow, 1);
    assert_int_equal(run_round(model), 0);
    end_task(model, narrow, 1);
    assert_int_equal(run_round(model), 2);
    assert_int_equal(wide->started, 1);
}

static void no_cpu_idles_for_a_task_that_waits_for_a_gpu(void **state) {
    model *model = *state;
    add_node_with(model, (resources){.cpus = 4, .devices = 3}, 0);
    model_job *single = add_job(model, (demand){.cpus = 1, .device_count = 1}, 1);
    run_round(model);
    placement first = model->started[0];
    model_job *pair = add_job(model, (demand){.cpus = 1, .device_count = 2}, 1);
    model_job *plain = add_job(model, ONE_CPU, 2);
    single->waiting = 9;
    requeue(single);
    run_round(model);
    assert_int_equal(plain->started, 2);
    assert_int_equal(single->started, 1);
    account(model, first, -1);
    run_round(model);
    assert_int_equal(pair->started, 1);
}

/* The wide task holds the CPUs back only until the first job's second task takes its memory. */
static void cpus_that_a_claim_lets_go_of_are_used_in_the_same_round(void **state) {
    model *model = *state;
    add_node_with(model, (resources){.cpus = 4, .memory_bytes = 8 * GIB}, 0);
    add_job(model, (demand){.cpus = 1, .memory_bytes = 3 * GIB}, 2);
    add_job(model, (demand){.cpus = 4, .memory_bytes = 4 * GIB}, 1);
    model_job *plain = add_job(model, ONE_CPU, 1);
    assert_int_equal(run_round(model), 3);
    assert_int_equal(plain->started, 1);
}

/* ---- Many nodes ---- */

static void every_free_cpu_of_thousands_of_nodes_is_used_once(void **state) {
    model *model = *state;
    add_job(model, ONE_CPU, INT64_MAX);
    for (int i = 0; i < MOST_NODES; i++) {
        add_node(model, i % 5);
    }
    assert_int_equal(run_round(model), 2 * MOST_NODES);
}

static void a_job_that_fits_nowhere_asks_about_each_node_once(void **state) {
    model *model = *state;
    for (int i = 0; i < MOST_NODES; i++) {
        add_node(model, 1);
    }
    model_job *job = add_job(model, ONE_CPU, 1);
    job->only_node = -1;
    admission_count = 0;
    assert_int_equal(run_round(model) + run_round(model), 0);
    assert_int_equal(admission_count, MOST_NODES);
    job->only_node = MOST_NODES;
    scheduler_reconsider(model->scheduler);
    assert_int_equal(run_round(model), 1);
}

static uint32_t draw(uint32_t *seed, uint32_t bound) {
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 8) % bound;
}

/* account() checks that no node is overfilled and no device is shared. */
static void a_random_mix_of_jobs_always_finishes(void **state) {
    model *model = *state;
    uint32_t seed = 1;
    add_node_with(model, (resources){8, 8 * GIB, 0, 7}, 0);
    add_node_with(model, (resources){4, 8 * GIB, 0, 1}, 0);
    add_node_with(model, (resources){2, 2 * GIB, 0, 0}, 0);
    for (int trial = 0; trial < 300; trial++) {
        int64_t left = 0;
        for (int i = 0; i < MOST_JOBS; i++) {
            demand demand = {1 + draw(&seed, 8), draw(&seed, 9) * GIB, 0, (int)draw(&seed, 4), 0};
            demand = i % 2 ? demand : (struct demand){.cpus = 1 + draw(&seed, 2)};
            model->next_party = draw(&seed, 2);
            model_job *job = add_job(model, demand, 1 + draw(&seed, 10));
            job->place.preference = (int32_t)draw(&seed, 2);
            set_priority(job, (int32_t)draw(&seed, 2));
            left += job->waiting;
        }
        placement running[16];
        for (size_t count = 0; left > 0; left--) {
            size_t started = run_round(model);
            memcpy(running + count, model->started, started * sizeof *running);
            count += started;
            assert_true(count > 0);
            size_t ending = draw(&seed, (uint32_t)count);
            account(model, running[ending], -1);
            running[ending] = running[--count];
            party_set_burden(model->parties[draw(&seed, 2)], draw(&seed, 3));
            model->now_ms += draw(&seed, CLAIM_PATIENCE_MS);
        }
        while (model->job_count > 0) {
            lane_destroy(model->jobs[--model->job_count].lane);
        }
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(among_equals_tasks_spread_before_they_stack),
        TEST(the_best_qos_fills_first_but_first_free_ignores_it),
        TEST(a_new_job_catches_up_with_an_old_one),
        TEST(a_higher_priority_goes_first_however_much_it_runs),
        TEST(the_lighter_party_goes_first_whatever_the_other_prefers),
        TEST(a_choosy_job_leaves_the_other_nodes_to_the_next),
        TEST(jobs_in_one_lane_go_oldest_first),
        TEST(memory_and_disk_limit_how_many_share_a_node),
        TEST(any_device_means_each_gpu_once_and_then_a_cpu),
        TEST(a_wide_task_is_not_starved_by_an_older_endless_job),
        TEST(nor_by_as_many_older_jobs_as_there_are_cpus),
        TEST(a_claim_ends_with_its_job_and_yields_to_a_higher_priority),
        TEST(a_claim_ends_when_its_node_becomes_too_small),
        TEST(a_wide_task_claims_another_node_when_the_first_stays_busy),
        TEST(no_cpu_idles_for_a_task_that_waits_for_a_gpu),
        TEST(cpus_that_a_claim_lets_go_of_are_used_in_the_same_round),
        TEST(every_free_cpu_of_thousands_of_nodes_is_used_once),
        TEST(a_job_that_fits_nowhere_asks_about_each_node_once),
        TEST(a_random_mix_of_jobs_always_finishes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
