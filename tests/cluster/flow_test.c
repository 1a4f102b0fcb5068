/* A run's accounting of its items, with workers played by the test. */
#include <stdlib.h>

#include "cluster/skeleton/overdue.h"
#include "tests/cluster/support.h"

#define ROOMY_BYTES (64 * 1024 * 1024)
#define QUICK_US 1
#define SLOW_US US_PER_SECOND

#define NEW_WORKER ((workload){.node = "node1", .horsepower = 1})

static void begin(flow *flow, size_t max_queued_bytes) {
    hy_flow_init(flow);
    flow->max_queued_bytes = max_queued_bytes;
}

static const batch *assign(flow *flow, workload *worker) {
    return hy_flow_assign(flow, worker, 0);
}

static void meet(flow *flow, size_t stage_count, bool reduces, int32_t max_workers) {
    Hydra__V1__Introduction__Stage plain = HYDRA__V1__INTRODUCTION__STAGE__INIT;
    Hydra__V1__Introduction__Stage last = plain;
    last.reduces = reduces;
    last.max_workers = max_workers;
    Hydra__V1__Introduction__Stage *stages[] = {&plain, &plain, &last};
    Hydra__V1__Introduction introduction = HYDRA__V1__INTRODUCTION__INIT;
    introduction.stages = stages + 3 - stage_count;
    introduction.n_stages = stage_count;
    assert_true(hy_flow_meet(flow, &introduction, NULL));
}

/* Each item is a count, of 1. */
static void add_items(flow *flow, size_t count) {
    for (size_t i = 0; i < count; i++) {
        item *added = calloc(1, sizeof *added);
        assert_true(hy_item_set(added, ITEM_DATA, &(int64_t){1}, sizeof(int64_t)));
        hy_flow_add(flow, added);
    }
}

static void answer_some(flow *flow, workload *worker, size_t count, int64_t us_per_item) {
    static ProtobufCBinaryData results[BATCH_MAX_ITEMS];
    bool reduces = flow->stages[hy_workload_batch(worker, 0)->stage].reduces;
    int64_t value = reduces ? (int64_t)count : 1;
    Hydra__V1__BatchAnswer answer = HYDRA__V1__BATCH_ANSWER__INIT;
    answer.done_count = (int32_t)count;
    answer.busy_us = us_per_item * (int64_t)count;
    answer.results = results;
    while (answer.n_results < (reduces ? 1 : count)) {
        results[answer.n_results++] = (ProtobufCBinaryData){sizeof value, (uint8_t *)&value};
    }
    assert_true(hy_flow_answer(flow, worker, &answer, 0, NULL));
}

/* Returns the sum of the results that were due. */
static int64_t take_results(flow *flow) {
    int64_t sum = 0;
    for (item *taken; (taken = hy_flow_take_result(flow)); hy_item_free(taken)) {
        assert_true(!flow->keeps_order || taken->index == flow->taken_count - 1);
        assert_int_not_equal(taken->content, ITEM_FAILURE);
        sum += taken->content == ITEM_DATA ? *(int64_t *)taken->bytes.data : 0;
    }
    return sum;
}

static void batches_grow_for_quick_items_and_stay_single_for_slow_ones(void **state) {
    (void)state;
    flow flow;
    begin(&flow, ROOMY_BYTES);
    meet(&flow, 1, false, 0);
    add_items(&flow, 20000);
    workload quick = NEW_WORKER;
    workload slow = NEW_WORKER;
    static const size_t sizes[] = {1, 4, 16, 64, 256, 1024, 4096, 4096};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_int_equal(assign(&flow, &quick)->count, sizes[i]);
        answer_some(&flow, &quick, sizes[i], QUICK_US);
        assert_int_equal(assign(&flow, &slow)->count, 1);
        assert_null(assign(&flow, &slow));
        answer_some(&flow, &slow, 1, SLOW_US);
    }
    assert_non_null(assign(&flow, &quick));
    assert_non_null(assign(&flow, &quick));
    assert_null(assign(&flow, &quick));
    assert_null(hy_flow_recover(&flow, &quick, LOSS_BLAMELESS));
    hy_flow_free(&flow);
}

static void ordered_results_wait_in_bounded_memory_for_a_straggler(void **state) {
    (void)state;
    flow flow;
    begin(&flow, 10 * (sizeof(item) + sizeof(int64_t)));
    flow.keeps_order = true;
    meet(&flow, 1, false, 0);
    add_items(&flow, 100);
    assert_true(hy_flow_is_full(&flow));
    workload straggler = NEW_WORKER;
    workload other = NEW_WORKER;
    assert_non_null(assign(&flow, &straggler));
    while (assign(&flow, &other)) {
        answer_some(&flow, &other, 1, SLOW_US);
    }
    assert_int_equal(flow.results.count, 10);
    assert_false(hy_flow_has_result(&flow));

    assert_null(hy_flow_recover(&flow, &straggler, LOSS_OF_NODE));
    assert_int_equal(assign(&flow, &other)->items->index, 0);
    answer_some(&flow, &other, 1, SLOW_US);
    assert_int_equal(take_results(&flow), 11);
    hy_flow_free(&flow);
}

static void a_stage_takes_no_more_workers_than_it_allows(void **state) {
    (void)state;
    flow flow;
    begin(&flow, ROOMY_BYTES);
    meet(&flow, 1, false, 2);
    add_items(&flow, 3);
    workload workers[] = {NEW_WORKER, NEW_WORKER, NEW_WORKER};
    assert_non_null(assign(&flow, &workers[0]));
    assert_non_null(assign(&flow, &workers[1]));
    assert_null(assign(&flow, &workers[2]));
    answer_some(&flow, &workers[0], 1, SLOW_US);
    assert_non_null(assign(&flow, &workers[2]));
    answer_some(&flow, &workers[1], 1, SLOW_US);
    answer_some(&flow, &workers[2], 1, SLOW_US);
    assert_int_equal(take_results(&flow), 3);
}

static void only_an_item_that_is_alone_is_blamed(void **state) {
    (void)state;
    flow flow;
    begin(&flow, ROOMY_BYTES);
    meet(&flow, 1, false, 0);
    add_items(&flow, 5);
    workload worker = NEW_WORKER;
    hy_pace_note(&flow.stages[0].pace, &worker.paces[0], 1, 5, QUICK_US);
    assert_int_equal(assign(&flow, &worker)->count, 5);
    assert_null(hy_flow_recover(&flow, &worker, LOSS_OF_WORKER));
    for (int deaths = 1; deaths <= ITEM_MAX_DEATHS; deaths++) {
        assert_int_equal(assign(&flow, &worker)->count, 1);
        assert_null(hy_flow_recover(&flow, &worker, LOSS_BLAMELESS));
        assert_int_equal(assign(&flow, &worker)->items->index, 0);
        assert_null(assign(&flow, &worker));
        item *culprit = hy_flow_recover(&flow, &worker, LOSS_OF_WORKER);
        assert_int_equal(culprit != NULL, deaths == ITEM_MAX_DEATHS);
        hy_item_free(culprit);
    }
    assert_int_equal(hy_flow_waiting_count(&flow), 4);
    hy_flow_free(&flow);
}

static void an_answer_that_does_not_fit_is_refused(void **state) {
    (void)state;
    flow flow;
    begin(&flow, ROOMY_BYTES);
    meet(&flow, 1, false, 0);
    add_items(&flow, 1);
    workload worker = NEW_WORKER;
    Hydra__V1__BatchAnswer answer = HYDRA__V1__BATCH_ANSWER__INIT;
    assert_false(hy_flow_answer(&flow, &worker, &answer, 0, NULL));
    assert_non_null(assign(&flow, &worker));
    for (answer.done_count = -1; answer.done_count <= 2; answer.done_count++) {
        assert_false(hy_flow_answer(&flow, &worker, &answer, 0, NULL));
    }
    assert_null(hy_flow_recover(&flow, &worker, LOSS_BLAMELESS));
    assert_int_equal(hy_flow_waiting_count(&flow), 1);
    hy_flow_free(&flow);
}

/* ---- Unequal workers ---- */

/* Returns the size of the batch. */
static size_t do_batch(flow *flow, workload *worker, int64_t us_per_item) {
    size_t count = assign(flow, worker)->count;
    answer_some(flow, worker, count, us_per_item);
    return count;
}

static void check_settled_sizes(const double horsepowers[2], const int64_t us_per_item[2],
                                const size_t expected[2]) {
    flow flow;
    begin(&flow, ROOMY_BYTES);
    meet(&flow, 1, false, 0);
    add_items(&flow, 100000);
    workload workers[] = {{.horsepower = horsepowers[0]}, {.horsepower = horsepowers[1]}};
    size_t sizes[2];
    for (int turn = 0; turn < 200; turn++) {
        sizes[turn % 2] = do_batch(&flow, &workers[turn % 2], us_per_item[turn % 2]);
    }
    assert_in_range(sizes[0], expected[0] - expected[0] / 8, expected[0] + expected[0] / 8);
    assert_in_range(sizes[1], expected[1] - expected[1] / 8, expected[1] + expected[1] / 8);
    hy_flow_free(&flow);
}

static void batch_sizes_follow_horsepower_as_far_as_it_is_credible(void **state) {
    (void)state;
    /* An item is 1,000 us of work, so 20 ms holds 20 of them for each unit of horsepower. */
    check_settled_sizes((double[]){1, 4}, (int64_t[]){1000, 250}, (size_t[]){20, 80});
    /* Equal in fact: an item seems to be (200 + 600) / 2 us of work, so 50 for each unit. */
    check_settled_sizes((double[]){1, 3}, (int64_t[]){200, 200}, (size_t[]){50, 150});
    /*
     * The factors are the wrong way round. They give 20,000 / 250,050 items for each unit, but no
     * batch is under 5 ms: 5,000 / 100 items.
     */
    check_settled_sizes((double[]){1, 100}, (int64_t[]){100, 5000}, (size_t[]){50, 8});
}

typedef struct runner {
    workload workload;
    int64_t us_per_item;
    int64_t busy_until_us;
} runner;

static void start_next(runner *runner, int64_t now_us) {
    int64_t count = (int64_t)hy_workload_batch(&runner->workload, 0)->count;
    runner->busy_until_us = now_us + count * runner->us_per_item;
}

/* Plays a run on workers with the speeds 1, 2 and 4, and returns how long it takes. */
static int64_t simulate(size_t item_count, int64_t fastest_us, int64_t step_us) {
    flow flow;
    begin(&flow, ROOMY_BYTES);
    meet(&flow, 1, false, 0);
    add_items(&flow, item_count);
    flow.is_closing = true;
    runner runners[] = {{NEW_WORKER, 4 * fastest_us, 0},
                        {NEW_WORKER, 2 * fastest_us, 0},
                        {NEW_WORKER, fastest_us, 0}};
    int64_t now_us = -step_us;
    while (flow.results.count < item_count) {
        now_us += step_us;
        for (runner *each = runners; each < runners + 3; each++) {
            workload *worker = &each->workload;
            if (worker->batch_count > 0 && each->busy_until_us <= now_us) {
                answer_some(&flow, worker, hy_workload_batch(worker, 0)->count, each->us_per_item);
                start_next(each, now_us);
            }
            if (hy_flow_assign(&flow, worker, now_us) && worker->batch_count == 1) {
                start_next(each, now_us);
            }
        }
    }
    hy_flow_free(&flow);
    return now_us;
}

/* Together they do 7 items in the time that the fastest takes for 4. */
static void the_end_does_not_wait_for_a_slow_worker(void **state) {
    (void)state;
    /* Batches of 47 ms would leave the slowest up to 94 ms behind. */
    for (size_t count = 7000; count < 7700; count += 70) {
        int64_t ideal_us = (int64_t)count / 7 * 4 * 100;
        assert_in_range(simulate(count, 100, 100), ideal_us, ideal_us + 5 * US_PER_MS);
    }
    /* After 28 items all are free. The slowest is asked first, and would take 4 s for the 29th. */
    assert_int_equal(simulate(28, SLOW_US, SLOW_US), 16 * SLOW_US);
    assert_in_range(simulate(29, SLOW_US, SLOW_US), 17 * SLOW_US, 18 * SLOW_US);
}

static void a_slow_worker_takes_the_last_item_if_the_fast_one_is_stuck(void **state) {
    (void)state;
    flow flow;
    begin(&flow, ROOMY_BYTES);
    meet(&flow, 1, false, 0);
    add_items(&flow, 6);
    workload fast = NEW_WORKER;
    workload slow = NEW_WORKER;
    for (int i = 0; i < 2; i++) {
        do_batch(&flow, &fast, SLOW_US);
        do_batch(&flow, &slow, 10 * SLOW_US);
    }
    flow.is_closing = true;
    assert_non_null(assign(&flow, &fast));
    assert_null(hy_flow_assign(&flow, &slow, 1));
    assert_null(hy_flow_assign(&flow, &slow, 10 * SLOW_US));
    assert_non_null(hy_flow_assign(&flow, &slow, 10 * SLOW_US + 1));
    answer_some(&flow, &fast, 1, SLOW_US);
    answer_some(&flow, &slow, 1, SLOW_US);
    assert_int_equal(take_results(&flow), 6);
}

static void ranks_stay_dense(void **state) {
    (void)state;
    flow flow;
    begin(&flow, ROOMY_BYTES);
    workload workers[4] = {0};
    for (size_t i = 0; i < 4; i++) {
        hy_flow_join(&flow, &workers[i]);
    }
    hy_flow_leave(&flow, &workers[1]);
    assert_int_equal(flow.worker_count, 3);
    hy_flow_join(&flow, &workers[1]);
    static const size_t ranks[] = {0, 3, 1, 2};
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(workers[i].rank, ranks[i]);
    }
}

/* ---- Overdue batches ---- */

static void an_overdue_batch_is_repeated_twice_and_the_first_answer_counts(void **state) {
    (void)state;
    flow flow;
    begin(&flow, ROOMY_BYTES);
    meet(&flow, 1, true, 0);
    add_items(&flow, 2);
    workload workers[] = {NEW_WORKER, {.node = "node2", .horsepower = 1}, NEW_WORKER};
    for (size_t i = 0; i < 3; i++) {
        hy_flow_join(&flow, &workers[i]);
    }
    assign(&flow, &workers[0]);
    batch *late = hy_workload_batch(&workers[0], 0);
    assert_false(hy_overdue_wants_copy(&flow, late, INT64_MAX));
    flow.overdue_ms = HYDRA_OVERDUE_AUTOMATIC;
    assert_false(hy_overdue_wants_copy(&flow, late, INT64_MAX));

    /* An item takes 1 s, so it is overdue after 2.1 s. */
    const int64_t allowed_us = 2100 * US_PER_MS;
    do_batch(&flow, &workers[1], SLOW_US);
    assert_false(hy_overdue_is_on_node(late, "node2"));
    for (int64_t turn = 1; turn < BATCH_MAX_COPIES; turn++) {
        assert_false(hy_overdue_wants_copy(&flow, late, turn * allowed_us - 1));
        assert_true(hy_overdue_wants_copy(&flow, late, turn * allowed_us + turn));
        const batch *copy = hy_flow_assign_copy(&flow, &workers[turn], late, turn * allowed_us);
        assert_false(hy_overdue_wants_copy(&flow, copy, INT64_MAX));
    }
    assert_true(hy_overdue_is_on_node(late, "node2"));
    assert_false(hy_overdue_wants_copy(&flow, late, INT64_MAX));

    answer_some(&flow, &workers[1], 1, SLOW_US);
    assert_false(hy_overdue_is_hopeless(&workers[0], 9 * SLOW_US));
    assert_true(hy_overdue_is_hopeless(&workers[0], 10 * SLOW_US));
    answer_some(&flow, &workers[0], 1, SLOW_US);
    assert_false(hy_overdue_is_hopeless(&workers[0], INT64_MAX));
    assert_null(hy_flow_recover(&flow, &workers[2], LOSS_OF_WORKER));
    assert_int_equal(hy_flow_waiting_count(&flow), 0);
    assert_int_equal(take_results(&flow), 2);
}

/* ---- All at once ---- */

#define RANDOM_WORKERS 4

static void copy_at_random(flow *flow, workload *worker, workload *other, unsigned *seed) {
    if (worker->batch_count == 0 && other->batch_count > 0) {
        batch *late = hy_workload_batch(other, (size_t)rand_r(seed) % other->batch_count);
        if (hy_overdue_wants_copy(flow, late, INT64_MAX)) {
            hy_flow_assign_copy(flow, worker, late, 0);
        }
    }
}

static void act_at_random(flow *flow, workload *workers, unsigned *seed) {
    workload *worker = &workers[rand_r(seed) % RANDOM_WORKERS];
    int choice = rand_r(seed) % 100;
    if (choice < 20) {
        copy_at_random(flow, worker, &workers[rand_r(seed) % RANDOM_WORKERS], seed);
    } else if (choice < 50) {
        assign(flow, worker);
    } else if (choice == 50) {
        assert_null(hy_flow_recover(flow, worker, LOSS_OF_NODE));
        hy_flow_leave(flow, worker);
        hy_flow_join(flow, worker);
    } else if (worker->batch_count > 0) {
        size_t count = hy_workload_batch(worker, 0)->count;
        answer_some(flow, worker, choice < 60 ? 1 + (size_t)rand_r(seed) % count : count, QUICK_US);
    }
}

static void each_item_counts_once_through_losses_copies_and_partial_answers(void **state) {
    (void)state;
    enum {
        ITEMS = 3000,
        MOST_STEPS = 10000000
    };
    for (unsigned trial = 0; trial < 48; trial++) {
        unsigned seed = trial;
        flow flow;
        begin(&flow, trial % 24 < 12 ? 1 : 20000);
        flow.keeps_order = trial % 2;
        flow.overdue_ms = trial / 24;
        meet(&flow, 1 + trial % 3, trial / 2 % 2, 0);
        workload workers[RANDOM_WORKERS];
        for (size_t i = 0; i < RANDOM_WORKERS; i++) {
            workers[i] = NEW_WORKER;
            hy_flow_join(&flow, &workers[i]);
        }
        int64_t sum = 0;
        for (int step = 0; flow.taken_count < ITEMS; step++) {
            assert_true(step < MOST_STEPS);
            while (flow.added_count < ITEMS && !hy_flow_is_full(&flow)) {
                add_items(&flow, 1);
            }
            flow.is_closing = flow.added_count == ITEMS;
            act_at_random(&flow, workers, &seed);
            sum += take_results(&flow);
        }
        assert_int_equal(sum, ITEMS);
        assert_int_equal(hy_flow_waiting_count(&flow), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_grow_for_quick_items_and_stay_single_for_slow_ones),
        cmocka_unit_test(ordered_results_wait_in_bounded_memory_for_a_straggler),
        cmocka_unit_test(a_stage_takes_no_more_workers_than_it_allows),
        cmocka_unit_test(only_an_item_that_is_alone_is_blamed),
        cmocka_unit_test(an_answer_that_does_not_fit_is_refused),
        cmocka_unit_test(batch_sizes_follow_horsepower_as_far_as_it_is_credible),
        cmocka_unit_test(the_end_does_not_wait_for_a_slow_worker),
        cmocka_unit_test(a_slow_worker_takes_the_last_item_if_the_fast_one_is_stuck),
        cmocka_unit_test(ranks_stay_dense),
        cmocka_unit_test(an_overdue_batch_is_repeated_twice_and_the_first_answer_counts),
        cmocka_unit_test(each_item_counts_once_through_losses_copies_and_partial_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
