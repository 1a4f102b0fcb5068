/* Node sets. */
#include <hydra/nodeset.h>
#include <stdio.h>

#include "tests/cluster/support.h"

static hydra_nodeset *parse(const char *pattern) {
    hydra_nodeset *set = must(hydra_nodeset_create());
    assert_true(hydra_nodeset_add(set, pattern, NULL));
    return set;
}

static void assert_folds_to(const hydra_nodeset *set, const char *expected) {
    char *folded = hydra_nodeset_fold(set);
    assert_string_equal(folded, expected);
    free(folded);
}

static void ranges_expand_in_order(void **state) {
    (void)state;
    static const char *const expected[] = {"gpu1",   "gpu4",   "gpu7",   "head",
                                           "node08", "node09", "node10", "node12"};
    hydra_nodeset *set = parse("node[12,08-10], head\tgpu[1-8/3],node09");
    assert_int_equal(hydra_nodeset_count(set), COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_string_equal(hydra_nodeset_name(set, i), expected[i]);
        assert_true(hydra_nodeset_contains(set, expected[i]));
    }
    assert_null(hydra_nodeset_name(set, COUNT_OF(expected)));
    assert_false(hydra_nodeset_contains(set, "node8"));
    hydra_nodeset_destroy(set);
}

static void folding_keeps_padding_and_suffixes(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", ""},
        {"node1", "node1"},
        {"node10,node9,node8", "node[8-10]"},
        {"node[01-09,12]", "node[01-09,12]"},
        {"node01,node007,node02,node008", "node[01-02,007-008]"},
        {"node,node1,node2", "node,node[1-2]"},
        {"a1-ib,a2-ib,a3", "a3,a[1-2]-ib"},
        {"r[1-2]n[1-2]", "r1n[1-2],r2n[1-2]"},
        {"10.0.0.[1-3]", "10.0.0.[1-3]"},
        {"n99999999999999999999", "n99999999999999999999"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        hydra_nodeset *set = parse(cases[i][0]);
        assert_folds_to(set, cases[i][1]);
        hydra_nodeset_destroy(set);
    }
}

static void any_folded_set_expands_to_itself(void **state) {
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < 200; round++) {
        hydra_nodeset *set = parse("");
        for (int i = 0; i < 60; i++) {
            char name[HYDRA_NODE_NAME_SIZE];
            int width = rand_r(&seed) % 4;
            snprintf(name, sizeof name, "n%0*d", width, rand_r(&seed) % 15 + (i % 2 ? 92 : 0));
            assert_true(hydra_nodeset_add(set, name, NULL));
        }
        char *folded = hydra_nodeset_fold(set);
        hydra_nodeset *again = parse(folded);
        assert_int_equal(hydra_nodeset_count(again), hydra_nodeset_count(set));
        for (size_t i = 0; i < hydra_nodeset_count(set); i++) {
            assert_string_equal(hydra_nodeset_name(again, i), hydra_nodeset_name(set, i));
        }
        free(folded);
        hydra_nodeset_destroy(again);
        hydra_nodeset_destroy(set);
    }
}

static void removing_takes_only_the_named(void **state) {
    (void)state;
    hydra_nodeset *set = parse("node[1-9]");
    assert_true(hydra_nodeset_remove(set, "node[3-4,9,20],node01", NULL));
    assert_folds_to(set, "node[1-2,5-8]");
    hydra_nodeset_destroy(set);
}

static void a_bad_pattern_changes_nothing(void **state) {
    (void)state;
    static const char *const patterns[] = {
        "ok,node[1-3",
        "node1]",
        "node[]",
        "node[1,]",
        "node[3-1]",
        "node[001-5]",
        "node[a-c]",
        "node[1-4/0]",
        "node[[1]]",
        "-node",
        "no/de",
        "n[1-999999999999999999]",
        "n[1-9999999999999999999]",
        "n[1-1000]x[1-1000]",
        "a123456789b123456789c123456789d123456789e123456789f123456789g12[1]",
    };
    hydra_nodeset *set = parse("kept");
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        hydra_status status;
        assert_false(hydra_nodeset_add(set, patterns[i], &status));
        assert_int_equal(status.code, HYDRA_INVALID_ARGUMENT);
        assert_folds_to(set, "kept");
    }
    hydra_nodeset_destroy(set);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_expand_in_order),
        cmocka_unit_test(folding_keeps_padding_and_suffixes),
        cmocka_unit_test(any_folded_set_expands_to_itself),
        cmocka_unit_test(removing_takes_only_the_named),
        cmocka_unit_test(a_bad_pattern_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
