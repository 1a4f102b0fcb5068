/* Stacks, variables and source, and what users' text cannot do. */
#include <stdio.h>
#include <unistd.h>

#include "tests/node/debugger/rig.h"

static const Hydra__V1__Variable *find_variable(report report, const char *name) {
    for (size_t i = 0; i < report->n_variables; i++) {
        if (strcmp(report->variables[i]->name, name) == 0) {
            return report->variables[i];
        }
    }
    return NULL;
}

static report read_source(const char *file) {
    Hydra__V1__Location location = HYDRA__V1__LOCATION__INIT;
    location.file = (char *)file;
    Hydra__V1__RankOrder order = order_of(KIND(READ_SOURCE));
    order.location = &location;
    return give(order);
}

static void an_expression_has_each_ranks_value_and_may_assign(void **state) {
    (void)state;
    rig_debug(2, SUBJECT, "plain");
    run_to("sorts");
    assert_string_equal(evaluate("doubled + 1")->variables[0]->value, "1");
    assert_string_equal(rig.reports->reports[1]->variables[0]->value, "3");
    assert_string_equal(evaluate("-numbers[0]")->variables[0]->value, "-3");
    assert_problem(evaluate("nothing"), "No symbol \"nothing\"");
    assert_problem(evaluate("*(int *)0"), "Cannot access memory");
    assert_problem(evaluate("*numbers@100000000"), "max-value-size");
    evaluate("doubled += 7");
    report ended = act(ACTION(RUN));
    assert_int_equal(ended->status->state, STATE(FAILED));
    assert_string_equal(ended->status->detail, "status 7");
}

static void locals_and_registers_are_those_of_the_chosen_frame(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "plain");
    run_to("in twice");
    Hydra__V1__RankOrder order = order_of(KIND(LOCALS));
    assert_string_equal(find_variable(give(order), "number")->type, "int");
    hydra__v1__rank_order__set_frame(&order, 1);
    report outer = give(order);
    assert_null(find_variable(outer, "number"));
    assert_string_equal(find_variable(outer, "numbers")->type, "int [3]");
    assert_string_equal(find_variable(outer, "numbers")->value, "{3, 1, 2}");
    assert_contains(find_variable(outer, "text")->value, "\"caf\xc3\xa9 \\\"\\377\\n\"");
    hydra__v1__rank_order__set_frame(&order, 2);
    assert_problem(give(order), "there is no frame 2");

    char address[32];
    snprintf(address, sizeof address, "%#lx", give(order_of(KIND(STACK)))->frames[0]->address);
    report registers = give(order_of(KIND(REGISTERS)));
    const Hydra__V1__Variable *counter = find_variable(registers, "rip");
    assert_string_equal((counter ? counter : find_variable(registers, "pc"))->value, address);
    assert_true(registers->n_variables < 100);
}

static void a_stack_tells_the_users_frames_from_libraries(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "plain");
    run_to("in compare");
    report stack = give(order_of(KIND(STACK)));
    const Hydra__V1__Frame *outermost = stack->frames[stack->n_frames - 1];
    assert_string_equal(stack->frames[0]->place->function, "compare");
    assert_string_equal(stack->frames[0]->library, "");
    assert_contains(stack->frames[1]->library, "libc.so");
    assert_string_equal(outermost->library, "");
    assert_int_equal(outermost->place->line, line_of("sorts"));
}

static void ranks_that_are_not_debugged_show_their_stacks_and_go_on(void **state) {
    (void)state;
    rig_launch(false, 10, SUBJECT, "read");
    assert_problem(act(ACTION(PAUSE)), "does not run under gdb");
    await_stack_at("reads");
    for (int rank = 0; rank < rig.rank_count; rank++) {
        assert_int_equal(rig.reports->reports[rank]->status->state, STATE(RUNNING));
        assert_true(rig.reports->reports[rank]->n_frames > 0);
    }
    assert_int_equal(write(rig.input, "0123456789", 10), 10);
    await_stop();
    for (int rank = 0; rank < rig.rank_count; rank++) {
        assert_int_equal(rig.reports->reports[rank]->status->state, STATE(EXITED));
    }
}

static void a_plain_rank_with_threads_shows_its_main_one_each_time(void **state) {
    (void)state;
    rig_launch(false, 1, SUBJECT, "spin");
    await_stack_at("spins");
    for (int i = 0; i < 3; i++) {
        assert_string_equal(own_frame(give(order_of(KIND(STACK))))->place->function, "spin");
    }
}

static void only_the_programs_own_source_can_be_read(void **state) {
    (void)state;
    char *file = copy_text(rig_debug(1, SUBJECT, "read")->status->place->file);
    act_without_waiting(ACTION(RUN));
    report listed = give(order_of(KIND(LIST_SOURCES)));
    assert_int_equal(listed->n_sources, 1);
    assert_string_equal(listed->sources[0], file);
    assert_int_equal(file[0], '/');

    ProtobufCBinaryData text = read_source(file)->source;
    assert_non_null(memmem(text.data, text.len, "/* last */\n}\n", strlen("/* last */\n}\n")));
    assert_int_equal(read_source("subject.c")->source.len, text.len);
    const char *const others[] = {HERE "mpi_subject.c", "ject.c", "../debugger/mpi_subject.c",
                                  "/usr/include/stdio.h"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_problem(read_source(others[i]), "not one of the program's source files");
        assert_int_equal(rig.reports->reports[0]->source.len, 0);
    }
    free(file);
}

/* If any of these got through, it would set the variable, or move or end the rank. */
static void text_never_becomes_a_second_command(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "plain");
    const char *const texts[] = {
        "1\nset var is_released = 1",
        "1\r-exec-next",
        "1\\nset var is_released = 1",
        "1\\012-exec-next",
        "1\" \"is_released = 1",
        "1; set var is_released = 1",
        "1\\",
        "--frame 7 1",
        "-t main",
        "main if is_released = 1",
        "1 thread 1",
        "$_shell(\"true\")",
        "$_gdb_setting(\"confirm\")",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = texts[i];
        bool is_refused =
            break_at(text, 1, "", "")->problem[0] && break_at("", 0, text, "")->problem[0] &&
            break_at("", 0, "twice", text)->problem[0] && read_source(text)->problem[0];
        /* To gdb, an expression ends where a breakpoint's keyword begins. */
        if (!is_refused ||
            (!evaluate(text)->problem[0] && !strstr(text, " if ") && !strstr(text, " thread "))) {
            fail_msg("%s was accepted", text);
        }
    }
    assert_problem(break_at("", 0, "*(is_released = 1)", ""), "not defined");
    assert_problem(evaluate("twice(1)"), "may not call a function");
    char long_text[1026] = {0};
    assert_problem(evaluate(memset(long_text, '1', sizeof long_text - 1)), "longer than 1024");

    report after = evaluate("is_released");
    assert_string_equal(after->variables[0]->value, "0");
    assert_int_equal(after->n_breakpoints, 0);
    assert_at(after, PAUSED, "first");
}

static void a_condition_cannot_call_a_function(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "plain");
    break_at("subject.c", line_of("last"), "", "twice(1) == 0");
    report stopped = act(ACTION(RUN));
    assert_at(stopped, AT_BREAKPOINT, "last");
    assert_contains(stopped->status->detail, "its condition failed: Cannot call functions");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_expression_has_each_ranks_value_and_may_assign),
        RIG_TEST(locals_and_registers_are_those_of_the_chosen_frame),
        RIG_TEST(a_stack_tells_the_users_frames_from_libraries),
        RIG_TEST(ranks_that_are_not_debugged_show_their_stacks_and_go_on),
        RIG_TEST(a_plain_rank_with_threads_shows_its_main_one_each_time),
        RIG_TEST(only_the_programs_own_source_can_be_read),
        RIG_TEST(text_never_becomes_a_second_command),
        RIG_TEST(a_condition_cannot_call_a_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
