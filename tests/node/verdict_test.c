/* Each rank's outcome, from its crew's. */
#include <signal.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "node/ranks/verdict.h"
#include "tests/cluster/support.h"

#define KIND(name) HYDRA__V1__OUTCOME__KIND__##name

static rank_ending ranks[3];

/* Ranks 4 to 6, of which the first has succeeded and the launcher has said no more. */
static int set_up(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        ranks[i] = (rank_ending){.rank = 4 + (int)i};
    }
    ranks[0].outcome.kind = KIND(EXITED);
    return 0;
}

static void reach(slot_outcome slot, int culprit, const char *end_reason) {
    verdict_reach(&(crew_ending){&slot, ranks, COUNT_OF(ranks), culprit, end_reason});
}

static void assert_rank(size_t position, Hydra__V1__Outcome__Kind kind, const char *reason) {
    assert_int_equal(ranks[position].outcome.kind, kind);
    assert_string_equal(ranks[position].outcome.reason, reason);
}

static void the_first_failure_is_the_only_one(void **state) {
    (void)state;
    ranks[1].outcome = (slot_outcome){.kind = KIND(SIGNALLED), .code = SIGPIPE};
    ranks[2].outcome = (slot_outcome){.kind = KIND(EXITED), .code = 3};
    reach((slot_outcome){.kind = KIND(TIMED_OUT)}, 2, "told to end");
    assert_true(rank_ending_is_success(&ranks[0]));
    assert_rank(1, KIND(ENDED_WITH_GANG), "ended because rank 6 failed: exited with status 3");
    assert_int_equal(ranks[2].outcome.code, 3);
}

static void a_crew_that_is_told_to_end_blames_nobody(void **state) {
    (void)state;
    reach((slot_outcome){.kind = KIND(SIGNALLED), .code = SIGKILL}, NO_CULPRIT, "told to end");
    assert_true(rank_ending_is_success(&ranks[0]));
    assert_rank(1, KIND(ENDED_WITH_GANG), "told to end");
    assert_rank(2, KIND(ENDED_WITH_GANG), "told to end");
}

static void all_unfinished_ranks_time_out(void **state) {
    (void)state;
    ranks[1].outcome.kind = KIND(ENDED_WITH_GANG);
    reach((slot_outcome){.kind = KIND(TIMED_OUT)}, NO_CULPRIT, NULL);
    assert_true(rank_ending_is_success(&ranks[0]));
    assert_rank(1, KIND(TIMED_OUT), "");
    assert_rank(2, KIND(TIMED_OUT), "");
}

static void a_rank_that_the_kernel_kills_for_memory_is_said_to_be(void **state) {
    (void)state;
    ranks[2].outcome = (slot_outcome){.kind = KIND(SIGNALLED), .code = SIGKILL};
    reach((slot_outcome){.kind = KIND(OUT_OF_MEMORY), .peak_memory_bytes = 99}, 2, NULL);
    assert_int_equal(ranks[1].outcome.kind, KIND(ENDED_WITH_GANG));
    assert_int_equal(ranks[2].outcome.kind, KIND(OUT_OF_MEMORY));
    assert_int_equal(ranks[2].outcome.peak_memory_bytes, 99);
}

static void a_launcher_that_dies_leaves_the_outcome_unknown(void **state) {
    (void)state;
    reach((slot_outcome){.kind = KIND(SIGNALLED), .code = SIGKILL}, NO_CULPRIT, NULL);
    assert_rank(1, KIND(UNKNOWN), "its launcher failed: killed by signal 9 (Killed)");
    assert_int_equal(ranks[2].outcome.kind, KIND(ENDED_WITH_GANG));
}

static void missing_output_fails_the_lowest_rank(void **state) {
    (void)state;
    ranks[1].outcome.kind = ranks[2].outcome.kind = KIND(EXITED);
    reach((slot_outcome){.kind = KIND(OUTPUT_MISSING), .reason = "no file"}, NO_CULPRIT, NULL);
    assert_rank(0, KIND(OUTPUT_MISSING), "no file");
    assert_true(rank_ending_is_success(&ranks[1]));
}

static void a_launcher_can_neither_hide_time_nor_invent_it(void **state) {
    (void)state;
    ranks[0].outcome.cpu_ms = -5;
    ranks[1].outcome.cpu_ms = 30;
    reach((slot_outcome){.kind = KIND(TIMED_OUT), .cpu_ms = 100, .wall_ms = 7}, NO_CULPRIT, NULL);
    assert_int_equal(ranks[0].outcome.cpu_ms, 70);
    assert_int_equal(ranks[1].outcome.cpu_ms, 30);
    assert_int_equal(ranks[2].outcome.wall_ms, 7);

    ranks[2].outcome.cpu_ms = ranks[2].outcome.peak_memory_bytes = INT64_MAX;
    reach((slot_outcome){.kind = KIND(TIMED_OUT), .cpu_ms = 110}, NO_CULPRIT, NULL);
    assert_int_equal(ranks[2].outcome.cpu_ms, 10);
    assert_int_equal(ranks[2].outcome.peak_memory_bytes, 0);
}

static void a_launcher_cannot_blame_the_node(void **state) {
    (void)state;
    Hydra__V1__Outcome told = outcome_with_reason(KIND(NODE_FAULT), "\033[2J");
    assert_false(rank_ending_take(&ranks[1], &told));
    assert_false(rank_ending_take(&ranks[1], NULL));
    told.kind = KIND(ABORTED);
    assert_true(rank_ending_take(&ranks[1], &told));
    assert_rank(1, KIND(ABORTED), "\\x1b[2J");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_first_failure_is_the_only_one, set_up),
        cmocka_unit_test_setup(a_crew_that_is_told_to_end_blames_nobody, set_up),
        cmocka_unit_test_setup(all_unfinished_ranks_time_out, set_up),
        cmocka_unit_test_setup(a_rank_that_the_kernel_kills_for_memory_is_said_to_be, set_up),
        cmocka_unit_test_setup(a_launcher_that_dies_leaves_the_outcome_unknown, set_up),
        cmocka_unit_test_setup(missing_output_fails_the_lowest_rank, set_up),
        cmocka_unit_test_setup(a_launcher_can_neither_hide_time_nor_invent_it, set_up),
        cmocka_unit_test_setup(a_launcher_cannot_blame_the_node, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
