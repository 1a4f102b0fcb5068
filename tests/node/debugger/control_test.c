/* Running, pausing, stepping and breakpoints. */
#include <unistd.h>

#include "tests/node/debugger/rig.h"

static void ranks_start_at_main_and_run_to_their_end(void **state) {
    (void)state;
    report first = rig_debug(2, SUBJECT, "signals");
    assert_at(first, PAUSED, "first");
    assert_at(rig.reports->reports[1], PAUSED, "first");
    assert_string_equal(first->status->place->function, "main");
    assert_int_equal(first->status->stop_count, 1);
    assert_int_equal(first->n_breakpoints, 0);

    assert_int_equal(act(ACTION(RUN))->status->state, STATE(EXITED));
    assert_string_equal(rig.reports->reports[1]->status->detail, "status 0");
    assert_string_equal(act(ACTION(RUN))->problem, "");
    assert_problem(act(ACTION(STEP)), "it has ended");
    assert_problem(evaluate("rank"), "it has ended");
}

static void orders_wait_for_a_rank_that_is_starting(void **state) {
    (void)state;
    rig_launch(true, 1, SUBJECT, "plain");
    assert_int_equal(give(order_of(KIND(LOOK)))->status->state, STATE(STARTING));
    assert_string_equal(break_at("", 0, "twice", "")->problem, "");
    assert_at(act(ACTION(RUN)), AT_BREAKPOINT, "in twice");
}

static void one_rank_steps_while_the_other_stays(void **state) {
    (void)state;
    rig_debug(2, SUBJECT, "plain");
    Hydra__V1__RankOrder order = order_of(KIND(ACT));
    order.ranks++;
    order.n_ranks = 1;
    order.action = ACTION(NEXT);
    order.wait_ms = LONG_WAIT_MS;
    report moved = give(order);
    assert_int_equal(moved->status->rank, 1);
    assert_int_equal(moved->status->stop_count, 2);
    assert_at(moved, PAUSED, "second");
    assert_at(await_stop(), PAUSED, "first");
}

static void steps_enter_only_the_users_functions(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "plain");
    assert_at(act(ACTION(STEP)), PAUSED, "second");
    assert_problem(act(ACTION(FINISH)), "outermost function");
    run_to("calls twice");
    assert_at(act(ACTION(STEP)), PAUSED, "in twice");
    report returned = act(ACTION(FINISH));
    assert_at(returned, PAUSED, "calls twice");
    assert_string_equal(returned->status->detail, "returned 0");
    assert_at(act(ACTION(NEXT)), PAUSED, "sorts");

    run_to("in compare");
    assert_at(act(ACTION(FINISH)), PAUSED, "after sorting");
    run_to("calls foreign");
    assert_at(act(ACTION(STEP)), PAUSED, "after foreign");
    run_to("last");
    act(ACTION(NEXT));
    assert_int_equal(act(ACTION(STEP))->status->state, STATE(EXITED));
}

static void a_step_outlasts_a_look_at_the_stack_and_a_new_breakpoint(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "read");
    int64_t stop_count = run_to("waits")->status->stop_count;
    act_without_waiting(ACTION(NEXT));
    report held = await_stack_at("reads");
    assert_int_equal(held->status->state, STATE(RUNNING));
    assert_null(held->status->place);
    assert_string_equal(break_at("", 0, "twice", "")->problem, "");
    assert_problem(act(ACTION(NEXT)), "it is running");
    assert_problem(evaluate("rank"), "it is running");
    assert_problem(give(order_of(KIND(LOCALS))), "it is running");

    assert_int_equal(write(rig.input, "x", 1), 1);
    report arrived = await_stop();
    assert_at(arrived, PAUSED, "last");
    assert_int_equal(arrived->status->stop_count, stop_count + 1);
}

static void a_rank_paused_in_a_library_steps_in_its_own_source(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "read");
    break_at("", 0, "read", "");
    assert_at(act(ACTION(RUN)), AT_BREAKPOINT, "reads");
    assert_contains(await_stack_at("reads")->frames[0]->library, "libc.so");
    assert_int_equal(write(rig.input, "x", 1), 1);
    report stepped = act(ACTION(NEXT));
    assert_string_equal(stepped->status->place->function, "wait_for_input");
    assert_true(stepped->status->place->line > line_of("reads"));
}

static void run_takes_over_from_a_step_that_waits(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "read");
    run_to("waits");
    act_without_waiting(ACTION(NEXT));
    act_without_waiting(ACTION(RUN));
    assert_int_equal(write(rig.input, "x", 1), 1);
    assert_int_equal(await_stop()->status->state, STATE(EXITED));
}

static void pause_shows_the_main_thread_even_with_signals_blocked(void **state) {
    (void)state;
    rig_debug(2, SUBJECT, "spin");
    run_to("spins");
    for (int i = 0; i < 20; i++) {
        assert_int_equal(act_without_waiting(ACTION(RUN))->status->state, STATE(RUNNING));
        assert_at(act_without_waiting(ACTION(PAUSE)), PAUSED, "spins");
        assert_at(rig.reports->reports[1], PAUSED, "spins");
    }
    evaluate("is_released = 1");
    assert_int_equal(act(ACTION(RUN))->status->state, STATE(EXITED));
}

static void a_pause_that_meets_a_breakpoint_does_not_stop_the_rank_twice(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "plain");
    break_at("subject.c", line_of("in loop"), "", "");
    for (int i = 0; i < 3; i++) {
        act_without_waiting(ACTION(RUN));
        act(ACTION(PAUSE));
    }
    give(order_of(KIND(CLEAR_BREAKPOINT)));
    assert_int_equal(act(ACTION(RUN))->status->state, STATE(EXITED));
}

static void a_wait_ends_in_time_and_other_orders_pass_it(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "read");
    Hydra__V1__RankOrder order = order_of(KIND(ACT));
    order.action = ACTION(RUN);
    order.wait_ms = 10;
    assert_int_equal(give(order)->status->state, STATE(RUNNING));

    Hydra__V1__RankReports *waited = NULL;
    order.wait_ms = LONG_WAIT_MS;
    debugger_order(rig.debugger, &order, keep_reports, &waited);
    await_stack_at("reads");
    act(ACTION(PAUSE));
    while (!waited) {
        event_base_loop(rig.base, EVLOOP_ONCE);
    }
    assert_at(waited->reports[0], PAUSED, "reads");
    hydra_message_free(waited);
}

static void a_breakpoint_has_a_condition_and_counts_its_hits(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "plain");
    int line = line_of("in loop");
    break_at("subject.c", line, "", "");
    break_at("subject.c", line, "", "i >= 2 && text[0] != '\"'");
    act(ACTION(RUN));
    assert_string_equal(evaluate("i")->variables[0]->value, "2");
    act(ACTION(RUN));
    report again = break_at("subject.c", line, "", "i >= 2 && text[0] != '\"'");
    assert_int_equal(again->n_breakpoints, 1);
    assert_int_equal(again->breakpoints[0]->hit_count, 2);
    assert_string_equal(again->breakpoints[0]->location->file, "subject.c");
    assert_string_equal(again->breakpoints[0]->place->file, again->status->place->file);
}

static void a_breakpoint_is_cleared_as_it_was_set_or_as_it_is_shown(void **state) {
    (void)state;
    char *file = copy_text(rig_debug(1, SUBJECT, "plain")->status->place->file);
    break_at("", 0, "twice", "");
    break_at("", 0, "compare", "");
    assert_int_equal(break_at(file, line_of("last"), "", "")->n_breakpoints, 3);

    Hydra__V1__Location location = HYDRA__V1__LOCATION__INIT;
    Hydra__V1__RankOrder order = order_of(KIND(CLEAR_BREAKPOINT));
    order.location = &location;
    location.function = "compare";
    assert_int_equal(give(order)->n_breakpoints, 2);
    assert_string_equal(give(order)->problem, "");
    location.function = "";
    location.file = file;
    location.line = line_of("in twice");
    assert_int_equal(give(order)->n_breakpoints, 1);
    assert_at(act(ACTION(RUN)), AT_BREAKPOINT, "last");
    free(file);
}

static void breakpoints_that_cannot_be_set_say_why(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "plain");
    assert_problem(break_at("subject.c", 9999, "", ""), "No line 9999");
    assert_problem(break_at("other.c", 1, "", ""), "other.c");
    assert_problem(break_at("", 0, "thrice", ""), "thrice");
    assert_problem(break_at("", 0, "twice", "nothing > 1"), "nothing");
    assert_problem(break_at("subject.c", 0, "", ""), "needs a file and a line");
    assert_int_equal(await_stop()->n_breakpoints, 0);

    for (int line = 1; line <= 50; line++) {
        break_at("subject.c", line, "", "");
        break_at("debugger/subject.c", line, "", "");
    }
    assert_problem(break_at("", 0, "twice", ""), "100 breakpoints");
    assert_string_equal(break_at("subject.c", 1, "", "0")->problem, "");
    assert_int_equal(give(order_of(KIND(CLEAR_BREAKPOINT)))->n_breakpoints, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(ranks_start_at_main_and_run_to_their_end),
        RIG_TEST(orders_wait_for_a_rank_that_is_starting),
        RIG_TEST(one_rank_steps_while_the_other_stays),
        RIG_TEST(steps_enter_only_the_users_functions),
        RIG_TEST(a_step_outlasts_a_look_at_the_stack_and_a_new_breakpoint),
        RIG_TEST(a_rank_paused_in_a_library_steps_in_its_own_source),
        RIG_TEST(run_takes_over_from_a_step_that_waits),
        RIG_TEST(pause_shows_the_main_thread_even_with_signals_blocked),
        RIG_TEST(a_pause_that_meets_a_breakpoint_does_not_stop_the_rank_twice),
        RIG_TEST(a_wait_ends_in_time_and_other_orders_pass_it),
        RIG_TEST(a_breakpoint_has_a_condition_and_counts_its_hits),
        RIG_TEST(a_breakpoint_is_cleared_as_it_was_set_or_as_it_is_shown),
        RIG_TEST(breakpoints_that_cannot_be_set_say_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
