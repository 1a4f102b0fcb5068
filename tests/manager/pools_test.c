/* How much is borrowed and where, and what becomes of the nodes afterwards. */
#include "cluster/program/clock.h"
#include "manager/batch/demand.h"
#include "manager/nodes.h"
#include "manager/placing/dispatch.h"
#include "tests/cluster/support.h"

#define GIB (1LL << 30)
#define FIRST_POOL 1
#define BOTH_POOLS 3

static supply pool_of(int cpus, int room) {
    return (supply){.shape.total = {.cpus = cpus, .memory_bytes = 8 * GIB}, .room = room};
}

static backlog tasks_of(int64_t count, int cpus, uint32_t pools) {
    return (backlog){.demand.cpus = cpus, .count = count, .pools = pools};
}

static int count_wanted(backlog tasks, supply pool) {
    plan_allocations(&tasks, 1, &pool, 1);
    return pool.wanted_count;
}

static void tasks_that_will_start_soon_need_no_allocation(void **state) {
    (void)state;
    job_pace job = {.waiting_count = 100, .running_count = 4};
    assert_int_equal(count_uncovered(&job), 0);
    job.age_ms = FIRST_RESULT_PATIENCE_MS;
    assert_int_equal(count_uncovered(&job), 100);
    job.finished_count = 10;
    assert_int_equal(count_uncovered(&job), 0);
    job.total_wall_ms = 10 * 990;
    assert_int_equal(count_uncovered(&job), 60);
    job.running_count = 0;
    assert_int_equal(count_uncovered(&job), 100);
    assert_int_equal(count_uncovered(&(job_pace){.waiting_count = 1}), 1);
}

static void allocations_are_counted_by_the_scarcest_resource(void **state) {
    (void)state;
    assert_int_equal(count_wanted(tasks_of(0, 1, FIRST_POOL), pool_of(4, 10)), 0);
    assert_int_equal(count_wanted(tasks_of(9, 1, FIRST_POOL), pool_of(4, 10)), 3);
    assert_int_equal(count_wanted(tasks_of(4, 3, FIRST_POOL), pool_of(4, 10)), 4);
    assert_int_equal(count_wanted(tasks_of(4, 5, FIRST_POOL), pool_of(4, 10)), 0);
    assert_int_equal(count_wanted(tasks_of(4, 1, 0), pool_of(4, 10)), 0);
    assert_int_equal(count_wanted(tasks_of(10000000, 1, FIRST_POOL), pool_of(4, 10)), 10);

    backlog hungry = tasks_of(4, 1, FIRST_POOL);
    hungry.demand.memory_bytes = 3 * GIB;
    assert_int_equal(count_wanted(hungry, pool_of(4, 10)), 2);

    backlog with_gpu = tasks_of(3, 1, FIRST_POOL);
    with_gpu.demand.device_count = 1;
    supply gpus = pool_of(4, 10);
    assert_int_equal(count_wanted(with_gpu, gpus), 0);
    gpus.shape.total.devices = gpus.shape.matching[ANY_GPU] = 1;
    assert_int_equal(count_wanted(with_gpu, gpus), 3);
}

static void narrow_tasks_fill_what_wide_ones_leave(void **state) {
    (void)state;
    backlog tasks[] = {tasks_of(2, 3, FIRST_POOL), tasks_of(2, 1, FIRST_POOL)};
    supply pool = pool_of(4, 10);
    plan_allocations(tasks, COUNT_OF(tasks), &pool, 1);
    assert_int_equal(pool.wanted_count, 2);
}

static void the_pool_with_idle_cpus_is_asked_first(void **state) {
    (void)state;
    backlog tasks = tasks_of(16, 1, BOTH_POOLS);
    supply pools[] = {pool_of(4, 10), pool_of(4, 3)};
    pools[0].idle_cpus = 4;
    pools[1].idle_cpus = 8;
    plan_allocations(&tasks, 1, pools, COUNT_OF(pools));
    assert_int_equal(pools[0].wanted_count, 1);
    assert_int_equal(pools[1].wanted_count, 3);
}

static void queued_allocations_cover_tasks_until_their_queue_stalls(void **state) {
    (void)state;
    supply pools[] = {pool_of(4, 10), pool_of(4, 10)};
    pools[0].pending_count = 3;
    pools[1].idle_cpus = 4;
    backlog tasks = tasks_of(8, 1, BOTH_POOLS);
    plan_allocations(&tasks, 1, pools, COUNT_OF(pools));
    assert_int_equal(pools[0].wanted_count, 2);
    assert_int_equal(pools[1].wanted_count, 0);

    pools[0].is_stalled = true;
    tasks.count = 8;
    plan_allocations(&tasks, 1, pools, COUNT_OF(pools));
    assert_int_equal(pools[0].wanted_count, 1);
    assert_int_equal(pools[1].wanted_count, 1);
}

static void a_borrowed_node_makes_way_once_it_has_rested(void **state) {
    (void)state;
    manager manager = {.loop.base = event_base_new()};
    dispatch_start(&manager);
    node *dedicated = nodes_add(&manager, &(credential){.id = 1});
    node *first = nodes_add(&manager, &(credential){.id = 2, .allocation = 1});
    node_remove(dedicated);
    node_remove(first);
    dispatch_catch_up(&manager);
    assert_ptr_not_equal(nodes_add(&manager, &(credential){.id = 3, .allocation = 2}), first);

    dedicated->removed_ms = first->removed_ms = monotonic_ms() - NODE_REST_MS;
    assert_ptr_equal(nodes_add(&manager, &(credential){.id = 4, .allocation = 3}), first);
    assert_ptr_equal(nodes_find(&manager, 4), first);
    assert_ptr_equal(manager.dispatch->nodes[first->standing.number], first);
    assert_null(nodes_find(&manager, 2));
    assert_int_equal(manager.node_count, 3);
    assert_int_equal(manager.removed_node_count, 1);
    nodes_free(&manager);
    dispatch_destroy(manager.dispatch);
    event_base_free(manager.loop.base);
}

static void clients_machines_do_not_pile_up(void **state) {
    (void)state;
    hydra_loop *loop = must(hydra_loop_create(NULL));
    manager manager = {.loop.base = event_base_new(),
                       .store = must(store_open(scratch_directory().text, loop, NULL))};
    dispatch_start(&manager);
    for (int64_t job = 1; job <= 3; job++) {
        node *borrowed = nodes_add(&manager, &(credential){.id = 2 * job, .allocation = job});
        node *clients = nodes_add(&manager, &(credential){.id = 2 * job + 1, .job = job});
        assert_int_equal(manager.node_count, 2);
        assert_int_equal(clients->only_job, job);
        assert_ptr_equal(manager.dispatch->nodes[borrowed->standing.number], borrowed);
        node_remove(borrowed);
        node_remove(clients);
        dispatch_catch_up(&manager);
        borrowed->removed_ms = clients->removed_ms = monotonic_ms() - NODE_REST_MS;
    }
    nodes_free(&manager);
    dispatch_destroy(manager.dispatch);
    event_base_free(manager.loop.base);
    store_destroy(manager.store);
    hydra_loop_destroy(loop);
}

static void a_limit_on_ranks_for_each_node_takes_more_allocations(void **state) {
    (void)state;
    backlog ranks = tasks_of(6, 1, FIRST_POOL);
    ranks.most_per_node = 2;
    supply pool = {.shape.total.cpus = 8, .room = 10};
    plan_allocations(&ranks, 1, &pool, 1);
    assert_int_equal(pool.wanted_count, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_that_will_start_soon_need_no_allocation),
        cmocka_unit_test(allocations_are_counted_by_the_scarcest_resource),
        cmocka_unit_test(narrow_tasks_fill_what_wide_ones_leave),
        cmocka_unit_test(the_pool_with_idle_cpus_is_asked_first),
        cmocka_unit_test(queued_allocations_cover_tasks_until_their_queue_stalls),
        cmocka_unit_test(a_borrowed_node_makes_way_once_it_has_rested),
        cmocka_unit_test(clients_machines_do_not_pile_up),
        cmocka_unit_test(a_limit_on_ranks_for_each_node_takes_more_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
