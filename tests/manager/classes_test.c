/* Classification, against answers worked out in the comments. */
#include "manager/scheduler/classes.h"

#include <hydra/json.h>

#include "hydra/v1/computation.hydra.h"
#include "hydra/v1/placement.hydra.h"
#include "tests/cluster/support.h"

#define GIB (1LL << 30)

/* The JSON has single quotes, which are easier to read here. */
static void *parse(const ProtobufCMessageDescriptor *type, const char *text) {
    char *json = copy_text(text);
    for (char *quote; (quote = strchr(json, '\''));) {
        *quote = '"';
    }
    hydra_status status;
    const hydra_proto_file *files[] = {&hydra_v1_placement_proto, &hydra_v1_computation_proto};
    hydra_schema *schema = hydra_schema_create(files, COUNT_OF(files), &status);
    void *message = hydra_json_to_message(schema, type, json, strlen(json), NULL, &status);
    if (!message) {
        fail_msg("%s", status.message);
    }
    hydra_schema_destroy(schema);
    free(json);
    return message;
}

static void assert_class(const Hydra__V1__Rules *rules, const char *requirements,
                         const char *expected) {
    char *json = format_text("{'requirements': {%s}}", requirements);
    Hydra__V1__JobSpec *spec = parse(&hydra__v1__job_spec__descriptor, json);
    int found = classify(rules, spec);
    assert_string_equal(found == NO_CLASS ? "" : rules->classes[found]->name, expected);
    hydra_message_free(spec);
    free(json);
}

static void a_mandatory_range_must_be_met_and_an_optional_one_not_broken(void **state) {
    (void)state;
    Hydra__V1__Rules *rules =
        parse(&hydra__v1__rules__descriptor,
              "{'classes': [{'name': 'mid', 'conditions': ["
              "{'characteristic': 'MEMORY', 'least': 0, 'most': 200, 'rank': 1},"
              "{'characteristic': 'CPUS', 'least': 2, 'most': 4, 'rank': 1},"
              "{'characteristic': 'ARCHITECTURE', 'words': ['x86_64'], 'isOptional': true,"
              " 'rank': 1}]}]}");
    assert_true(rules_check(rules, NULL));
    assert_class(rules, "'cpus': 2, 'memoryBytes': 200", "mid");
    assert_class(rules, "'cpus': 4, 'memoryBytes': 1, 'architecture': 'amd64'", "mid");
    assert_class(rules, "'cpus': 4, 'memoryBytes': 1, 'architecture': 'aarch64'", "");
    assert_class(rules, "'cpus': 5, 'memoryBytes': 1", "");
    assert_class(rules, "'cpus': 2, 'memoryBytes': 201", "");
    assert_class(rules, "'cpus': 2", "");
    assert_class(rules, "'memoryBytes': 1", "");
    hydra_message_free(rules);
}

/*
 * Every job matches `a`, `b` and `c`. Only what it states counts:
 *
 *   the job states    a            b            c            winner
 *   nothing           rank 1, 1    rank 1, 1    rank 1, 1    by history
 *   memory            rank 1, 1    rank 1, 9    rank 1, 1    b, by weight
 *   memory and disk   rank 2, 1    rank 1, 9    rank 1, 1    a, by rank
 *
 * The histories are a (0+1)/(0+2) = 0.5, b (1+1)/(3+2) = 0.4 and c (2+1)/(3+2) = 0.6.
 */
static void ties_go_by_rank_then_weight_then_history(void **state) {
    (void)state;
#define ANY_CPUS "{'characteristic': 'CPUS', 'rank': 1, 'weight': 1}"
    Hydra__V1__Rules *rules =
        parse(&hydra__v1__rules__descriptor,
              "{'classes': ["
              "{'name': 'a', 'conditions': [" ANY_CPUS ","
              " {'characteristic': 'DISK', 'isOptional': true, 'rank': 2}]},"
              "{'name': 'b', 'endedJobs': 3, 'succeededJobs': 1, 'conditions': [" ANY_CPUS ","
              " {'characteristic': 'MEMORY', 'isOptional': true, 'rank': 1, 'weight': 8}]},"
              "{'name': 'c', 'endedJobs': 3, 'succeededJobs': 2, 'conditions': [" ANY_CPUS "]}]}");
    assert_class(rules, "", "c");
    assert_class(rules, "'memoryBytes': 1", "b");
    assert_class(rules, "'memoryBytes': 1, 'diskBytes': 1", "a");
    rules->classes[2]->ended_jobs = 4; /* 0.5, as a's, which came first */
    assert_class(rules, "", "a");
    hydra_message_free(rules);
}

static void an_opencl_gpu_counts_as_a_gpu(void **state) {
    (void)state;
    Hydra__V1__Rules *rules = parse(&hydra__v1__rules__descriptor,
                                    "{'classes': [{'name': 'gpu', 'conditions': ["
                                    "{'characteristic': 'GPUS', 'least': 1, 'rank': 1}]}]}");
    assert_class(rules, "'device': 'GPU'", "gpu");
    assert_class(rules, "'gpus': 3", "gpu");
    assert_class(rules, "'device': 'ANY'", "");
    hydra_message_free(rules);
}

static void memory_reaches_every_subgroup_up_to_its_own(void **state) {
    (void)state;
    Hydra__V1__Rules *rules =
        parse(&hydra__v1__rules__descriptor, "{'subgroups': [{'name': 'low'},"
                                             "{'name': 'high', 'leastMemoryBytes': 1073741824}]}");
    assert_int_equal(count_subgroups_reached(rules, GIB - 1), 1);
    assert_int_equal(count_subgroups_reached(rules, GIB), 2);
    hydra_message_free(rules);
}

static void malformed_classes_are_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{'characteristic': 'CPUS', 'rank': 1, 'isOptional': true}", "needs a mandatory"},
        {ANY_CPUS "," ANY_CPUS, "two conditions"},
        {"{'characteristic': 77, 'rank': 1}", "must name a characteristic"},
        {"{'characteristic': 'CPUS', 'least': 3, 'most': 2, 'rank': 1}", "not end before"},
        {"{'characteristic': 'OS', 'rank': 1}", "takes words"},
        {"{'characteristic': 'DEVICE', 'words': ['tpu'], 'rank': 1}", "cpu, gpu or any"},
        {"{'characteristic': 'CPUS'}", "a rank is from 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *json = format_text("{'classes': [{'name': 'odd', 'conditions': [%s]}]}", cases[i][0]);
        Hydra__V1__Rules *rules = parse(&hydra__v1__rules__descriptor, json);
        hydra_status status;
        assert_false(rules_check(rules, &status));
        assert_contains(status.message, "class odd: ");
        assert_contains(status.message, cases[i][1]);
        hydra_message_free(rules);
        free(json);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mandatory_range_must_be_met_and_an_optional_one_not_broken),
        cmocka_unit_test(ties_go_by_rank_then_weight_then_history),
        cmocka_unit_test(an_opencl_gpu_counts_as_a_gpu),
        cmocka_unit_test(memory_reaches_every_subgroup_up_to_its_own),
        cmocka_unit_test(malformed_classes_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
