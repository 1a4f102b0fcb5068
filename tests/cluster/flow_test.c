/* A run's accounting of its items, with workers played by the test. */
#include <stdlib.h>
#include <string.h>

#include "cluster/printable.h"
#include "cluster/skeleton/answer.h"
#include "cluster/skeleton/flow.h"
#include "hydra/v1/computation.pb-c.h"
#include "tests/cluster/support.h"

#define ROOMY_BYTES (64 * 1024 * 1024)
#define QUICK_US 1
#define SLOW_US US_PER_SECOND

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
    bool reduces = flow->stages[worker->batches[0].stage].reduces;
    int64_t value = reduces ? (int64_t)count : 1;
    Hydra__V1__BatchAnswer answer = HYDRA__V1__BATCH_ANSWER__INIT;
    answer.done_count = (int32_t)count;
    answer.busy_us = us_per_item * (int64_t)count;
    answer.results = results;
    while (answer.n_results < (reduces ? 1 : count)) {
        results[answer.n_results++] = (ProtobufCBinaryData){sizeof value, (uint8_t *)&value};
    }
    assert_true(hy_flow_answer(flow, worker, &answer, "node1", NULL));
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
    flow flow = {.max_queued_bytes = ROOMY_BYTES};
    meet(&flow, 1, false, 0);
    add_items(&flow, 20000);
    workload quick = {0};
    workload slow = {0};
    static const size_t sizes[] = {1, 4, 16, 64, 256, 1024, 4096, 4096};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        assert_int_equal(hy_flow_assign(&flow, &quick)->count, sizes[i]);
        answer_some(&flow, &quick, sizes[i], QUICK_US);
        assert_int_equal(hy_flow_assign(&flow, &slow)->count, 1);
        assert_null(hy_flow_assign(&flow, &slow));
        answer_some(&flow, &slow, 1, SLOW_US);
    }
    assert_non_null(hy_flow_assign(&flow, &quick));
    assert_non_null(hy_flow_assign(&flow, &quick));
    assert_null(hy_flow_assign(&flow, &quick));
    assert_null(hy_flow_recover(&flow, &quick, LOSS_OF_MANAGER));
    hy_flow_free(&flow);
}

static void ordered_results_wait_in_bounded_memory_for_a_straggler(void **state) {
    (void)state;
    flow flow = {.keeps_order = true, .max_queued_bytes = 10 * (sizeof(item) + sizeof(int64_t))};
    meet(&flow, 1, false, 0);
    add_items(&flow, 100);
    assert_true(hy_flow_is_full(&flow));
    workload straggler = {0};
    workload other = {0};
    assert_non_null(hy_flow_assign(&flow, &straggler));
    while (hy_flow_assign(&flow, &other)) {
        answer_some(&flow, &other, 1, SLOW_US);
    }
    assert_int_equal(flow.results.count, 10);
    assert_false(hy_flow_has_result(&flow));

    assert_null(hy_flow_recover(&flow, &straggler, LOSS_OF_NODE));
    assert_int_equal(hy_flow_assign(&flow, &other)->items->index, 0);
    answer_some(&flow, &other, 1, SLOW_US);
    assert_int_equal(take_results(&flow), 11);
    hy_flow_free(&flow);
}

static void a_stage_takes_no_more_workers_than_it_allows(void **state) {
    (void)state;
    flow flow = {.max_queued_bytes = ROOMY_BYTES};
    meet(&flow, 1, false, 2);
    add_items(&flow, 3);
    workload workers[3] = {0};
    assert_non_null(hy_flow_assign(&flow, &workers[0]));
    assert_non_null(hy_flow_assign(&flow, &workers[1]));
    assert_null(hy_flow_assign(&flow, &workers[2]));
    answer_some(&flow, &workers[0], 1, SLOW_US);
    assert_non_null(hy_flow_assign(&flow, &workers[2]));
    answer_some(&flow, &workers[1], 1, SLOW_US);
    answer_some(&flow, &workers[2], 1, SLOW_US);
    assert_int_equal(take_results(&flow), 3);
}

static void only_an_item_that_is_alone_is_blamed(void **state) {
    (void)state;
    flow flow = {.max_queued_bytes = ROOMY_BYTES};
    meet(&flow, 1, false, 0);
    add_items(&flow, 5);
    workload worker = {.paces = {{.batch_items = 5, .is_quick = true}}};
    assert_int_equal(hy_flow_assign(&flow, &worker)->count, 5);
    assert_null(hy_flow_recover(&flow, &worker, LOSS_OF_WORKER));
    for (int deaths = 1; deaths <= ITEM_MAX_DEATHS; deaths++) {
        assert_int_equal(hy_flow_assign(&flow, &worker)->count, 1);
        assert_null(hy_flow_recover(&flow, &worker, LOSS_OF_MANAGER));
        assert_int_equal(hy_flow_assign(&flow, &worker)->items->index, 0);
        assert_null(hy_flow_assign(&flow, &worker));
        item *culprit = hy_flow_recover(&flow, &worker, LOSS_OF_WORKER);
        assert_int_equal(culprit != NULL, deaths == ITEM_MAX_DEATHS);
        hy_item_free(culprit);
    }
    assert_int_equal(hy_flow_waiting_count(&flow), 4);
    hy_flow_free(&flow);
}

static void an_answer_that_does_not_fit_is_refused(void **state) {
    (void)state;
    flow flow = {.max_queued_bytes = ROOMY_BYTES};
    meet(&flow, 1, false, 0);
    add_items(&flow, 1);
    workload worker = {0};
    Hydra__V1__BatchAnswer answer = HYDRA__V1__BATCH_ANSWER__INIT;
    assert_false(hy_flow_answer(&flow, &worker, &answer, "node1", NULL));
    assert_non_null(hy_flow_assign(&flow, &worker));
    for (answer.done_count = -1; answer.done_count <= 2; answer.done_count++) {
        assert_false(hy_flow_answer(&flow, &worker, &answer, "node1", NULL));
    }
    assert_null(hy_flow_recover(&flow, &worker, LOSS_OF_MANAGER));
    assert_int_equal(hy_flow_waiting_count(&flow), 1);
    hy_flow_free(&flow);
}

static void act_at_random(flow *flow, workload *worker, unsigned *seed) {
    int choice = rand_r(seed) % 100;
    if (choice < 50) {
        hy_flow_assign(flow, worker);
    } else if (choice == 50) {
        assert_null(hy_flow_recover(flow, worker, LOSS_OF_NODE));
        *worker = (workload){0};
    } else if (worker->batch_count > 0) {
        size_t count = worker->batches[0].count;
        answer_some(flow, worker, choice < 60 ? 1 + (size_t)rand_r(seed) % count : count, QUICK_US);
    }
}

static void each_item_counts_once_through_losses_and_partial_answers(void **state) {
    (void)state;
    enum {
        ITEMS = 3000,
        WORKERS = 4,
        MOST_STEPS = 10000000
    };
    for (unsigned trial = 0; trial < 24; trial++) {
        unsigned seed = trial;
        flow flow = {.keeps_order = trial % 2, .max_queued_bytes = trial < 12 ? 1 : 20000};
        meet(&flow, 1 + trial % 3, trial / 2 % 2, 0);
        workload workers[WORKERS] = {0};
        int64_t sum = 0;
        for (int step = 0; flow.taken_count < ITEMS; step++) {
            assert_true(step < MOST_STEPS);
            while (flow.added_count < ITEMS && !hy_flow_is_full(&flow)) {
                add_items(&flow, 1);
            }
            act_at_random(&flow, &workers[rand_r(&seed) % WORKERS], &seed);
            sum += take_results(&flow);
        }
        assert_int_equal(sum, ITEMS);
        assert_int_equal(hy_flow_waiting_count(&flow), 0);
    }
}

/* ---- The worker's side ---- */

static void echo(hydra_item *item, const void *input, void *context) {
    (void)context;
    hydra_item_reply(item, input);
}

static void echo_twice(hydra_item *item, const void *input, void *context) {
    echo(item, input, context);
    echo(item, input, context);
}

static void check_failure(hydra_stage stage, char *item_type, char *result_type, const char *input,
                          const char *expected) {
    static answer answer;
    Hydra__V1__Batch batch = HYDRA__V1__BATCH__INIT;
    batch.items = &(ProtobufCBinaryData){strlen(input), (uint8_t *)input};
    batch.indexes = &(int64_t){0};
    batch.n_items = batch.n_indexes = 1;
    batch.item_type = item_type;
    batch.result_type = result_type;
    assert_true(
        hy_answer_batch(&answer, &(stage_list){.stages = {stage}, .count = 1}, &batch, NULL));
    assert_int_equal(answer.message.done_count, 0);
    assert_int_equal(answer.message.n_results, 0);
    assert_non_null(strstr(answer.failure.message, expected));
    hy_answer_clear(&answer);
}

static void mistakes_in_types_and_replies_fail_the_item(void **state) {
    (void)state;
    hydra_stage stage = {.handle = echo, .input_type = &hydra__v1__job__descriptor};
    check_failure(stage, "lab.Frame", "", "",
                  "it is a lab.Frame, and the worker takes a hydra.v1.Job");
    check_failure(stage, "", "lab.Frame", "", "is a hydra.v1.Job, where a lab.Frame is expected");
    check_failure(stage, "", "", "\xff", "cannot decode");
    check_failure((hydra_stage){.handle = echo_twice}, "", "", "", "replied twice");
}

static void last_words_are_whole_lines_and_harmless(void **state) {
    (void)state;
    char output[] = "a long first line\n\033[1m\xc3\xa9\xff\nend\n\n";
    char text[16];
    hy_printable_tail((ProtobufCBinaryData){strlen(output), (uint8_t *)output}, text, sizeof text);
    assert_string_equal(text, "?[1m\xc3\xa9?\nend");
    hy_printable_tail((ProtobufCBinaryData){17, (uint8_t *)output}, text, sizeof text);
    assert_string_equal(text, "long first line");
    hy_printable_tail((ProtobufCBinaryData){0}, text, sizeof text);
    assert_string_equal(text, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_grow_for_quick_items_and_stay_single_for_slow_ones),
        cmocka_unit_test(ordered_results_wait_in_bounded_memory_for_a_straggler),
        cmocka_unit_test(a_stage_takes_no_more_workers_than_it_allows),
        cmocka_unit_test(only_an_item_that_is_alone_is_blamed),
        cmocka_unit_test(an_answer_that_does_not_fit_is_refused),
        cmocka_unit_test(each_item_counts_once_through_losses_and_partial_answers),
        cmocka_unit_test(mistakes_in_types_and_replies_fail_the_item),
        cmocka_unit_test(last_words_are_whole_lines_and_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
