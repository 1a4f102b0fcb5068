/* Gangs in the scheduler, driven by a model of a cluster. */
#include <string.h>

#include "manager/scheduler/scheduler.h"
#include "tests/cluster/support.h"

#define MOST_NODES 8
#define MOST_JOBS 8
#define MOST_RANKS 16
#define ENDLESS 1000000

typedef struct model_job {
    scheduler_job place;
    lane *lane;
    demand demand;
    int rank_count; /* or 0 */
    int64_t waiting;
    int running[MOST_NODES];
    rank_seat seats[MOST_RANKS];
} model_job;

static struct model {
    scheduler *scheduler;
    party *party;
    capacity nodes[MOST_NODES];
    int architectures[MOST_NODES];
    size_t node_count;
    model_job jobs[MOST_JOBS];
    size_t job_count;
    int64_t now_ms;
} model;

static int set_up(void **state) {
    (void)state;
    memset(&model, 0, sizeof model);
    model.scheduler = scheduler_create();
    model.party = party_create(model.scheduler);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    for (size_t i = 0; i < model.job_count; i++) {
        scheduler_queue(&model.jobs[i].place, NULL);
        lane_destroy(model.jobs[i].lane);
    }
    party_destroy(model.party);
    scheduler_destroy(model.scheduler);
    return 0;
}

static void set_node(size_t node, resources total) {
    model.nodes[node] = (capacity){.total = total, .free = total, .matching = {total.devices}};
    scheduler_set_capacity(model.scheduler, node, &model.nodes[node]);
}

static size_t add_node(int64_t cpus) {
    set_node(scheduler_add_node(model.scheduler), (resources){.cpus = cpus});
    return model.node_count++;
}

static bool admits(size_t node, const void *context) {
    (void)node, (void)context;
    return true;
}

static bool are_alike(size_t node, size_t other, const void *context) {
    (void)context;
    return model.architectures[node] == model.architectures[other];
}

static void requeue(model_job *job) {
    scheduler_queue(&job->place, job->waiting > 0 ? job->lane : NULL);
}

static model_job *add_job(demand demand, gang_shape shape, int64_t waiting) {
    model_job *job = &model.jobs[model.job_count++];
    job->place = (scheduler_job){.id = (int64_t)model.job_count, .owner = job};
    job->demand = demand;
    job->rank_count = shape.rank_count;
    job->waiting = waiting;
    job->lane = lane_create(model.party, &(lane_options){.demand = demand,
                                                         .weights = weights_of(NULL, NULL),
                                                         .admits = admits,
                                                         .gang = {shape, are_alike}});
    requeue(job);
    return job;
}

static model_job *add_gang(int rank_count) {
    return add_job((demand){.cpus = 1}, (gang_shape){rank_count, rank_count, false}, 1);
}

static model_job *add_tasks(int64_t count) {
    return add_job((demand){.cpus = 1}, (gang_shape){0}, count);
}

/* `count` is negative for tasks that end. */
static void account(model_job *job, size_t node, int count) {
    resources *left = &model.nodes[node].free;
    left->cpus -= count * job->demand.cpus;
    left->memory_bytes -= count * job->demand.memory_bytes;
    assert_true(left->cpus >= 0 && left->memory_bytes >= 0);
    scheduler_set_capacity(model.scheduler, node, &model.nodes[node]);
    job->running[node] += count;
    job->place.running_cpus += count * job->demand.cpus;
    requeue(job);
}

static void run_round(void) {
    scheduler_begin_round(model.scheduler, model.now_ms);
    for (placement made; scheduler_next(model.scheduler, &made);) {
        model_job *job = made.job->owner;
        job->waiting--;
        for (int rank = 0; rank < job->rank_count; rank++) {
            job->seats[rank] = made.seats[rank];
            account(job, made.seats[rank].node, 1);
        }
        if (job->rank_count == 0) {
            account(job, made.node, 1);
        }
    }
}

static void end_one(model_job *job, size_t node) {
    assert_true(job->running[node] > 0);
    account(job, node, -1);
    run_round();
}

static void end_all(model_job *job) {
    for (size_t node = 0; node < model.node_count; node++) {
        account(job, node, -job->running[node]);
    }
    run_round();
}

static void a_gang_takes_the_fewest_nodes_and_their_ranks_are_consecutive(void **state) {
    (void)state;
    add_node(1), add_node(4), add_node(1), add_node(3);
    model_job *gang = add_gang(6);
    run_round();
    for (int rank = 0; rank < 6; rank++) {
        assert_int_equal(gang->seats[rank].node, rank < 4 ? 1 : 3);
    }
}

static void every_limit_of_a_node_counts_and_no_device_is_shared(void **state) {
    (void)state;
    set_node(add_node(0), (resources){.cpus = 8, .memory_bytes = 100, .devices = 0xff});
    set_node(add_node(0), (resources){.cpus = 8, .memory_bytes = 25, .devices = 0xff});
    set_node(add_node(0), (resources){.cpus = 8, .memory_bytes = 100, .devices = 0x7});
    demand each = {.cpus = 1, .memory_bytes = 10, .device_count = 2};
    model_job *too_large = add_job(each, (gang_shape){7, 3, false}, 1);
    model_job *gang = add_job(each, (gang_shape){6, 3, false}, 1);
    run_round();
    assert_int_equal(too_large->waiting, 1);
    assert_memory_equal(gang->running, ((int[]){3, 2, 1}), 3 * sizeof(int));
    assert_int_equal(gang->seats[0].devices | gang->seats[1].devices | gang->seats[2].devices,
                     0x3f);
}

static void a_gang_keeps_to_one_architecture(void **state) {
    (void)state;
    model.architectures[add_node(3)] = 1;
    add_node(2), add_node(2);
    model_job *too_large = add_gang(5);
    model_job *gang = add_gang(4);
    run_round();
    assert_int_equal(too_large->waiting, 1);
    assert_memory_equal(gang->running, ((int[]){0, 2, 2}), 3 * sizeof(int));
}

static void a_gang_that_must_share_a_node_waits_for_one_that_is_large_enough(void **state) {
    (void)state;
    add_node(3), add_node(3);
    model_job *gang = add_job((demand){.cpus = 1}, (gang_shape){4, 4, true}, 1);
    run_round();
    assert_int_equal(gang->waiting, 1);
    size_t large = add_node(4);
    run_round();
    assert_int_equal(gang->running[large], 4);
}

static void small_tasks_do_not_starve_a_gang_and_keep_what_it_does_not_need(void **state) {
    (void)state;
    add_node(2), add_node(2), add_node(2);
    model_job *small = add_tasks(ENDLESS);
    run_round();
    model_job *gang = add_gang(3);
    for (size_t turn = 0; turn < 6; turn++) {
        end_one(small, turn % 3);
    }
    assert_int_equal(gang->place.running_cpus, 3);
    assert_int_equal(small->place.running_cpus, 3);
}

static void a_gang_that_cannot_fit_holds_nothing_back(void **state) {
    (void)state;
    add_node(2), add_node(2);
    model_job *gang = add_gang(5);
    model_job *small = add_tasks(ENDLESS);
    run_round();
    assert_int_equal(small->place.running_cpus, 4);
    assert_int_equal(gang->waiting, 1);
}

static void a_gang_lets_go_when_a_node_that_it_needs_leaves(void **state) {
    (void)state;
    add_node(2), add_node(2);
    model_job *small = add_tasks(ENDLESS);
    run_round();
    add_gang(4);
    end_one(small, 0);
    assert_int_equal(small->running[0], 1);
    set_node(1, (resources){0});
    run_round();
    assert_int_equal(small->running[0], 2);
}

static void a_gang_claims_another_node_when_one_stays_busy(void **state) {
    (void)state;
    add_node(2), add_node(2);
    model_job *small = add_tasks(ENDLESS);
    run_round();
    model_job *gang = add_job((demand){.cpus = 1}, (gang_shape){2, 2, true}, 1);
    end_one(small, 0);
    end_one(small, 1);
    assert_int_equal(small->running[1], 2);
    model.now_ms += CLAIM_PATIENCE_MS;
    end_one(small, 1);
    end_one(small, 1);
    assert_int_equal(gang->running[1], 2);
    assert_int_equal(small->running[0], 2);
}

static void two_gangs_that_need_the_same_nodes_run_in_turn(void **state) {
    (void)state;
    add_node(2), add_node(2), add_node(2);
    model_job *small = add_tasks(ENDLESS);
    run_round();
    model_job *first = add_gang(4);
    end_one(small, 0);
    model_job *second = add_gang(5);
    for (size_t node = 3; first->waiting > 0; node = (node + 2) % 3) {
        model.now_ms += CLAIM_PATIENCE_MS;
        assert_true(model.now_ms < 20 * CLAIM_PATIENCE_MS);
        if (small->running[node % 3] > 0) {
            end_one(small, node % 3);
        }
    }
    assert_int_equal(second->waiting, 1);
    end_all(small);
    end_all(first);
    assert_int_equal(second->place.running_cpus, 5);
}

static void end_at_random(model_job *job, unsigned *seed) {
    size_t node = (size_t)rand_r(seed) % model.node_count;
    if (job->rank_count > 0) {
        end_all(job);
    } else if (job->running[node] > 0) {
        end_one(job, node);
    }
}

static void every_gang_in_a_random_mix_runs_beside_endless_tasks(void **state) {
    for (unsigned first_seed = 1; first_seed <= 200; first_seed++) {
        unsigned seed = first_seed;
        tear_down(state), set_up(state);
        for (int i = 0; i < 4; i++) {
            add_node(2 + rand_r(&seed) % 3);
        }
        add_tasks(ENDLESS);
        add_job((demand){.cpus = 2}, (gang_shape){0}, ENDLESS);
        for (int step = 0; step < 3000; step++) {
            if (model.job_count < MOST_JOBS && rand_r(&seed) % 4 == 0) {
                add_gang(1 + rand_r(&seed) % 8);
            }
            model.now_ms += rand_r(&seed) % CLAIM_PATIENCE_MS;
            end_at_random(&model.jobs[(size_t)rand_r(&seed) % model.job_count], &seed);
        }
        for (size_t i = 2; i < model.job_count; i++) {
            assert_int_equal(model.jobs[i].waiting, 0);
        }
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_gang_takes_the_fewest_nodes_and_their_ranks_are_consecutive),
        TEST(every_limit_of_a_node_counts_and_no_device_is_shared),
        TEST(a_gang_keeps_to_one_architecture),
        TEST(a_gang_that_must_share_a_node_waits_for_one_that_is_large_enough),
        TEST(small_tasks_do_not_starve_a_gang_and_keep_what_it_does_not_need),
        TEST(a_gang_that_cannot_fit_holds_nothing_back),
        TEST(a_gang_lets_go_when_a_node_that_it_needs_leaves),
        TEST(a_gang_claims_another_node_when_one_stays_busy),
        TEST(two_gangs_that_need_the_same_nodes_run_in_turn),
        TEST(every_gang_in_a_random_mix_runs_beside_endless_tasks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
