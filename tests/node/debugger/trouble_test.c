/* Ranks that crash or cannot be debugged, and a gdb that is missing or dies. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/node/debugger/rig.h"

static path write_script(const char *name, const char *body) {
    path directory = scratch_directory();
    path script = path_under(&directory, name);
    FILE *file = fopen(script.text, "we");
    assert_non_null(file);
    fprintf(file, "#!/bin/sh\n%s\n", body);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(chmod(script.text, 0700), 0);
    return script;
}

static pid_t find_tracer(pid_t process) {
    char text[200];
    snprintf(text, sizeof text, "/proc/%d/status", process);
    FILE *file = fopen(text, "re");
    assert_non_null(file);
    while (fgets(text, sizeof text, file) && !strstr(text, "TracerPid:")) {
    }
    fclose(file);
    pid_t tracer = (pid_t)strtol(text + strlen("TracerPid:"), NULL, 10);
    assert_true(tracer > 0);
    return tracer;
}

/* Starts the ranks' gdbs from that directory alone. */
static report give_with_path(const char *directory, Hydra__V1__RankOrder order) {
    char *usual = copy_text(getenv("PATH"));
    setenv("PATH", directory, true);
    report report = give(order);
    setenv("PATH", usual, true);
    free(usual);
    return report;
}

static void a_fault_holds_the_rank_once_though_a_handler_raises_it_again(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "fault");
    report crashed = act(ACTION(RUN));
    assert_at(crashed, CRASHED, "faults");
    assert_string_equal(crashed->status->detail, "SIGSEGV, Segmentation fault");
    assert_contains(evaluate("mode")->variables[0]->value, "\"fault\"");
    assert_problem(act(ACTION(NEXT)), "it has crashed");
    assert_at(act(ACTION(PAUSE)), CRASHED, "faults");
    assert_string_equal(act(ACTION(RUN))->status->detail, "signal 11");
}

static void abort_is_shown_where_it_was_called(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "abort");
    assert_at(act(ACTION(RUN)), CRASHED, "aborts");
    assert_contains(evaluate("mode")->variables[0]->value, "\"abort\"");
    assert_string_equal(act(ACTION(RUN))->status->detail, "signal 6");
}

static void an_overflowed_stack_is_cut_short(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "recurse");
    assert_int_equal(act(ACTION(RUN))->status->state, STATE(CRASHED));
    assert_int_equal(give(order_of(KIND(STACK)))->n_frames, 100);
}

static void mpi_abort_holds_the_rank(void **state) {
    (void)state;
    assert_at(rig_debug(1, MPI_SUBJECT, "abort"), PAUSED, "starts");
    assert_at(act(ACTION(STEP)), PAUSED, "started");
    report crashed = act(ACTION(RUN));
    assert_at(crashed, CRASHED, "aborts");
    assert_string_equal(crashed->status->detail, "called MPI_Abort");
    assert_string_equal(act(ACTION(RUN))->status->detail, "status 3");
}

static void a_fault_holds_a_rank_before_mpis_own_handler(void **state) {
    (void)state;
    rig_debug(1, MPI_SUBJECT, "fault");
    assert_at(act(ACTION(RUN)), CRASHED, "faults");
    assert_string_equal(act(ACTION(RUN))->status->detail, "signal 11");
}

static void only_a_fatal_mpi_error_holds_the_rank(void **state) {
    (void)state;
    rig_debug(1, MPI_SUBJECT, "error");
    run_to("is forgiven");
    assert_at(act(ACTION(NEXT)), PAUSED, "flushes");
    report crashed = act(ACTION(RUN));
    assert_at(crashed, CRASHED, "is fatal");
    assert_contains(crashed->status->detail, "fatal MPI error");
    assert_int_equal(act(ACTION(RUN))->status->state, STATE(FAILED));
}

static void a_rank_whose_main_thread_has_ended_can_be_paused(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "orphan");
    run_to("spins");
    act_without_waiting(ACTION(RUN));
    await_stack_at("spins");
    assert_at(act(ACTION(PAUSE)), PAUSED, "spins");
}

static void a_program_without_debug_information_says_so(void **state) {
    (void)state;
    const char *advice = "subject_without_lines has no debug information: compile it with -g";
    report started = rig_debug(1, SUBJECT "_without_lines", "plain");
    assert_int_equal(started->status->state, STATE(PAUSED));
    assert_string_equal(started->status->detail, advice);
    assert_problem(act(ACTION(NEXT)), advice);
    assert_problem(break_at("subject.c", 10, "", ""), advice);
    assert_problem(evaluate("rank"), advice);
    assert_problem(give(order_of(KIND(LOCALS))), advice);
    assert_problem(give(order_of(KIND(LIST_SOURCES))), advice);

    break_at("", 0, "twice", "");
    assert_int_equal(act(ACTION(RUN))->status->state, STATE(AT_BREAKPOINT));
    const Hydra__V1__Frame *frame = give(order_of(KIND(STACK)))->frames[0];
    assert_string_equal(frame->place->function, "twice");
    assert_contains(frame->library, "subject_without_lines");
    assert_int_equal(act(ACTION(RUN))->status->state, STATE(EXITED));
}

static void a_script_says_so_and_is_followed_through_exec(void **state) {
    (void)state;
    path script = write_script("wrapper", "exec " SUBJECT " \"$@\"");
    report started = rig_debug(1, script.text, "plain");
    assert_contains(started->status->detail, "the command is a script");
    assert_problem(break_at("subject.c", 10, "", ""), "the command is a script");
    assert_at(act(ACTION(RUN)), PAUSED, "first");
    run_to("last");
}

static void a_plain_jobs_stack_is_that_of_its_scripts_command(void **state) {
    (void)state;
    if (access("/proc/thread-self/children", R_OK) != 0 ||
        (geteuid() != 0 && access("/proc/sys/kernel/yama", F_OK) == 0)) {
        rig_launch(false, 0, SUBJECT, "");
        skip();
    }
    path script = write_script("wrapper", SUBJECT " \"$@\"; exit");
    rig_launch(false, 1, script.text, "read");
    await_stack_at("reads");
}

static void a_held_rank_that_is_killed_is_seen_to_end(void **state) {
    (void)state;
    rig_debug(1, SUBJECT, "spin");
    run_to("spins");
    kill(rig.processes[0], SIGKILL);
    assert_string_equal(await_end()->status->detail, "signal 9");
    assert_string_equal(rig.lost_reason, "");
}

static void a_rank_is_lost_with_its_gdb(void **state) {
    (void)state;
    rig_debug(2, SUBJECT, "read");
    kill(find_tracer(rig.processes[0]), SIGKILL);
    assert_int_equal(await_end()->status->state, STATE(FAILED));
    assert_contains(rig.lost_reason, "gdb ended unexpectedly");
    assert_at(rig.reports->reports[1], PAUSED, "first");
}

static void a_missing_gdb_loses_a_debugged_rank(void **state) {
    (void)state;
    rig_launch(true, 1, SUBJECT, "read");
    give_with_path(scratch_directory().text, order_of(KIND(LOOK)));
    assert_int_equal(await_end()->status->state, STATE(FAILED));
    assert_contains(rig.lost_reason, "gdb is not installed on this node");
}

static void a_missing_or_broken_gdb_does_no_harm_to_a_plain_job(void **state) {
    (void)state;
    rig_launch(false, 1, SUBJECT, "read");
    assert_problem(give_with_path(scratch_directory().text, order_of(KIND(STACK))),
                   "gdb is not installed on this node");

    path directory = write_script("gdb", "echo 'libpython is missing' >&2; read -r command");
    *strrchr(directory.text, '/') = '\0';
    assert_problem(give_with_path(directory.text, order_of(KIND(STACK))), "libpython is missing");

    directory = write_script("gdb", "read -r command; printf '^done,a=\"'; "
                                    "head -c 9000000 /dev/zero | tr '\\0' x; echo '\"'; read -r a");
    *strrchr(directory.text, '/') = '\0';
    assert_problem(give_with_path(directory.text, order_of(KIND(STACK))), "too large");

    await_stack_at("reads");
    assert_string_equal(rig.lost_reason, "");
    assert_int_equal(write(rig.input, "x", 1), 1);
    assert_int_equal(await_stop()->status->state, STATE(EXITED));
}

static void orders_for_unknown_ranks_or_of_unknown_kinds_are_answered(void **state) {
    (void)state;
    rig_launch(false, 1, SUBJECT, "read");
    assert_problem(give(order_of(KIND(TRAFFIC))), "does not know this kind");
    Hydra__V1__RankOrder order = order_of(KIND(STACK));
    order.ranks = (int32_t[]){5, -1, 1 << 30};
    order.n_ranks = 3;
    give(order);
    for (size_t i = 0; i < order.n_ranks; i++) {
        assert_problem(rig.reports->reports[i], "has not started");
    }
}

static void destroying_the_debugger_answers_its_orders(void **state) {
    (void)state;
    rig_launch(true, 2, SUBJECT, "read");
    give(order_of(KIND(LOOK)));
    Hydra__V1__RankReports *reports = NULL;
    Hydra__V1__RankOrder order = order_of(KIND(STACK));
    debugger_order(rig.debugger, &order, keep_reports, &reports);
    debugger_destroy(rig.debugger);
    rig.debugger = NULL;
    assert_non_null(reports);
    assert_problem(reports->reports[1], "the job is ending");
    hydra_message_free(reports);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_fault_holds_the_rank_once_though_a_handler_raises_it_again),
        RIG_TEST(abort_is_shown_where_it_was_called),
        RIG_TEST(an_overflowed_stack_is_cut_short),
        RIG_TEST(mpi_abort_holds_the_rank),
        RIG_TEST(a_fault_holds_a_rank_before_mpis_own_handler),
        RIG_TEST(only_a_fatal_mpi_error_holds_the_rank),
        RIG_TEST(a_rank_whose_main_thread_has_ended_can_be_paused),
        RIG_TEST(a_program_without_debug_information_says_so),
        RIG_TEST(a_script_says_so_and_is_followed_through_exec),
        RIG_TEST(a_plain_jobs_stack_is_that_of_its_scripts_command),
        RIG_TEST(a_held_rank_that_is_killed_is_seen_to_end),
        RIG_TEST(a_rank_is_lost_with_its_gdb),
        RIG_TEST(a_missing_gdb_loses_a_debugged_rank),
        RIG_TEST(a_missing_or_broken_gdb_does_no_harm_to_a_plain_job),
        RIG_TEST(orders_for_unknown_ranks_or_of_unknown_kinds_are_answered),
        RIG_TEST(destroying_the_debugger_answers_its_orders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
