/* Parsing command lines, and the rules that every entry of the command table keeps. */
#include "hydractl/command.h"
#include "tests/cluster/support.h"

#define MAX_WORDS 16

/* Splits `line` in place at its spaces. */
static bool parse(invocation *invocation, char *line, hydra_status *status) {
    char *words[MAX_WORDS] = {0};
    int count = 0;
    while ((words[count] = strsep(&line, " "))) {
        count++;
    }
    return invocation_parse(invocation, command_table, count, words, status);
}

static void flags_take_every_usual_form(void **state) {
    (void)state;
    char line[] = "hydractl --manager=m exec -bNwa -w b --nodes c -u 1.5 ls -l -- --help";
    invocation invocation;
    assert_true(parse(&invocation, line, NULL));
    assert_string_equal(flag_value(&invocation, "manager"), "m");
    assert_true(flag_given(&invocation, "merge") && flag_given(&invocation, "no-labels"));
    int position = 0;
    assert_string_equal(flag_next(&invocation, "nodes", &position), "a");
    assert_string_equal(flag_next(&invocation, "nodes", &position), "b");
    assert_string_equal(flag_value(&invocation, "nodes"), "c");
    int64_t timeout_ms = 0;
    assert_true(flag_seconds(&invocation, "timeout", &timeout_ms));
    assert_int_equal(timeout_ms, 1500);

    assert_false(flag_given(&invocation, "help"));
    assert_int_equal(invocation.argument_count, 4);
    assert_string_equal(invocation.arguments[2], "--");
    invocation_free(&invocation);
}

static void the_longest_command_name_wins(void **state) {
    (void)state;
    char line[] = "hydractl token revoke 7";
    invocation invocation;
    assert_true(parse(&invocation, line, NULL));
    assert_string_equal(invocation.command->name, "token revoke");
    assert_string_equal(invocation.arguments[0], "7");
    invocation_free(&invocation);
}

static void wrong_usage_is_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"hydractl stat", "unknown command \"stat\""},
        {"hydractl job", "\"job\" needs one of: list, info"},
        {"hydractl help", "try \"--help\""},
        {"hydractl cancel 1", "try \"job cancel\""},
        {"hydractl status --jso", "unknown flag --jso"},
        {"hydractl status --json=1", "takes no value"},
        {"hydractl exec -aw", "--nodes needs a value"},
        {"hydractl token revoke", "missing"},
        {"hydractl token lst", "unexpected argument \"lst\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *line = copy_text(cases[i][0]);
        invocation invocation;
        hydra_status status;
        assert_false(parse(&invocation, line, &status));
        assert_contains(status.message, cases[i][1]);
        invocation_free(&invocation);
        free(line);
    }
}

static void assert_no_clash(const flag *one, const flag *others) {
    for (; others->name; others++) {
        assert_string_not_equal(one->name, others->name);
        assert_true(!one->letter || one->letter != others->letter);
    }
}

static void every_command_has_an_example_one_body_and_distinct_flags(void **state) {
    (void)state;
    for (const command *const *next = command_table; *next; next++) {
        assert_contains((*next)->example, (*next)->name);
        assert_true(!(*next)->run != !(*next)->run_with_manager);
        for (const flag *flag = (*next)->flags; flag && flag->name; flag++) {
            assert_no_clash(flag, flag + 1);
            assert_no_clash(flag, global_flags);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_take_every_usual_form),
        cmocka_unit_test(the_longest_command_name_wins),
        cmocka_unit_test(wrong_usage_is_named),
        cmocka_unit_test(every_command_has_an_example_one_body_and_distinct_flags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
