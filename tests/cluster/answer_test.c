/* What a run is told of a worker's failures. */
#include "cluster/skeleton/answer.h"

#include "cluster/printable.h"
#include "hydra/v1/computation.pb-c.h"
#include "tests/cluster/support.h"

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
    assert_contains(answer.failure.message, expected);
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
        cmocka_unit_test(mistakes_in_types_and_replies_fail_the_item),
        cmocka_unit_test(last_words_are_whole_lines_and_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
