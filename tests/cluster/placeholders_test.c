/* Placeholders, with the real shell for shell text. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/placeholders.h"
#include "cluster/program/process.h"
#include "tests/cluster/support.h"

#define AWKWARD "a  b'c\"d $(echo x) `echo y` \\ * {}"

static bool expand(const char *word, bool shell, const char *entry, word_list *list) {
    ProtobufCBinaryData argument = text_as_bytes(word);
    Hydra__V1__Process process = HYDRA__V1__PROCESS__INIT;
    process.arguments = &argument;
    process.n_arguments = 1;
    Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
    spec.process = &process;
    spec.shell = shell;
    spec.has_columns = true;
    spec.column_names = (ProtobufCBinaryData[]){text_as_bytes("first"), text_as_bytes("it's")};
    spec.n_column_names = 2;
    ProtobufCBinaryData columns[] = {text_as_bytes("one"), text_as_bytes(entry), {0}};
    return placeholders_expand(&spec, &(task_values){entry, 42, columns, 3}, list, NULL);
}

static void each_placeholder_takes_its_part_of_the_entry(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"dir/a.tar.gz", "dir/a.tar.gz|dir/a.tar|a.tar.gz|42|{x}"},
        {"v1.2/plain", "v1.2/plain|v1.2/plain|plain|42|{x}"},
        {"{#}\xff", "{#}\xff|{#}\xff|{#}\xff|42|{x}"},
        {"", "|||42|{x}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        word_list list = {0};
        assert_true(expand("{}|{.}|{/}|{#}|{x}", false, cases[i][0], &list));
        assert_int_equal(list.count, 1);
        assert_string_equal(list.words[0].data, cases[i][1]);
        word_list_free(&list);
    }
}

static void without_a_placeholder_the_entry_is_the_last_argument(void **state) {
    (void)state;
    word_list list = {0};
    assert_true(expand("wc", false, AWKWARD, &list));
    assert_int_equal(list.count, 2);
    assert_string_equal(list.words[1].data, AWKWARD);
    word_list_free(&list);
}

static void columns_are_named_by_number_or_header(void **state) {
    (void)state;
    word_list list = {0};
    assert_true(expand("{1}|{first}|{2}|{it's}|{3}|{0}|{firs}|{{1}}|{1", false, "two", &list));
    assert_string_equal(list.words[0].data, "one|one|two|two||{0}|{firs}|{one}|{1");
    assert_false(expand("{4}", false, "two", &list));
    word_list_free(&list);
}

static void a_value_in_a_glob_matches_only_itself(void **state) {
    (void)state;
    Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
    word_list list = {0};
    assert_true(placeholders_expand_glob(&spec, &(task_values){.entry = "a[1]*.in"},
                                         text_as_bytes("{.}.*"), &list, NULL));
    assert_string_equal(list.words[0].data, "a\\[1]\\*.*");
    word_list_free(&list);
}

static void run_in(const char *shell, const word_list *list, char *output, size_t output_size) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        char **arguments = allocate(list->count + 1, sizeof *arguments);
        for (size_t i = 0; i < list->count; i++) {
            arguments[i] = (char *)list->words[i].data;
        }
        dup2(ends[1], STDOUT_FILENO);
        execvp(shell, arguments);
        _exit(1);
    }
    close(ends[1]);
    FILE *stream = must(fdopen(ends[0], "r"));
    output[fread(output, 1, output_size - 1, stream)] = '\0';
    fclose(stream);
    waitpid(child, NULL, 0);
}

static void expect_in_each_shell(const char *script, const char *entry, const char *expected) {
    static const char *const shells[] = {"sh", "bash"};
    word_list list = {0};
    assert_true(expand(script, true, entry, &list));
    for (size_t i = 0; i < COUNT_OF(shells); i++) {
        char output[256];
        run_in(shells[i], &list, output, sizeof output);
        assert_string_equal(output, expected);
    }
    word_list_free(&list);
}

static void in_shell_text_a_value_stays_text_in_any_quotes(void **state) {
    (void)state;
    static const char *const scripts[] = {
        "printf '<%s>' {}",
        "printf '<%s>' '{}'",
        "printf '<%s>' {2}{3}",
        "printf '<%s>' '{it's}'",
        "printf '<%s>' \"{it's}\"",
        "((printf %s {} >/dev/null) ) && printf '<%s>' {}",
        "printf '<%s>' \"{}\"",
        "printf '<%s>'\n",
        "printf %s '<'{/}\">\"",
        "printf %s \"<$(printf %s {})>\"",
        "printf %s \"<`printf %s {.}`>\"",
        "# it's a comment\nprintf '<%s>' {}",
        ": \\' \"'\"; printf '<%s>' {}",
        "f() { printf '<%s>' {}; }; f other",
        "[ $(({#} + ${#})) = 42 ] && printf '<%s>' {}",
        ": $((1 << (2))) # it's\nprintf '<%s>' {}",
        "tr -d '\\n' <<END\n<{}>\nEND",
        "tr -d '\\n' <<END\n<$(printf %s {})>\nEND",
        "sed 's/^it.s .//' <<-END | tr -d '\\n'\n\tit's \"<{}>\n\tEND",
        ": <<'A B' <<\\C\nit's\nA B\n\"\nC\nprintf '<%s>' {}",
        "printf %s \"$(case a in a) printf '<%s>' {};; esac)\"",
        "printf %s \"$(case a in a) printf '<%s>' \"{}\";; esac)\"",
        ": <<END\nEND\nprintf '<%s>'",
        "printf '<%s>%.0s' {} \\;",
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        expect_in_each_shell(scripts[i], AWKWARD, "<" AWKWARD ">");
    }
}

static void arithmetic_takes_only_whole_numbers(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"4", "6\n"}, {"-4", "14\n"}, {"009", "1\n"},       {"00", "10\n"},
        {"", ""},     {"1+1", ""},    {"a[$(echo 1)]", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_in_each_shell("echo $(((10)-{}))", cases[i][0], cases[i][1]);
    }
}

static void bashs_arithmetic_command_evaluates_no_line(void **state) {
    (void)state;
    static const char *const scripts[] = {
        "exec 3>&1; (( {} > 1 )) && echo large",
        "exec 3>&1; if (((\"{2}\") > 1)); then echo large; fi",
        "exec 3>&1; for ((i = 1; i < {}; i++)); do echo large; done",
    };
    static const char *const cases[][2] = {{"2", "large\n"}, {"a[$(echo ran >&3)]", ""}};
    for (size_t i = 0; i < COUNT_OF(scripts) * COUNT_OF(cases); i++) {
        const char *const *each = cases[i % COUNT_OF(cases)];
        word_list list = {0};
        assert_true(expand(scripts[i / COUNT_OF(cases)], true, each[0], &list));
        char output[256];
        run_in("bash", &list, output, sizeof output);
        assert_string_equal(output, each[1]);
        word_list_free(&list);
    }
}

static void shell_text_that_would_run_or_lose_the_entry_is_refused(void **state) {
    (void)state;
    static const char *const scripts[] = {
        "wc;",
        "wc & ",
        "wc |\n",
        "wc && \\\n",
        "cat <<END\ntext\nEND",
        "cat <<'END'\n{}\nEND",
        "((((((((((((((((((((((((((((((((( echo {}",
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        word_list list = {0};
        assert_false(expand(scripts[i], true, "id", &list));
        word_list_free(&list);
    }
}

static void a_command_that_grows_too_large_is_refused(void **state) {
    (void)state;
    char *entry = allocate(ENTRY_MAX_BYTES + 1, 1);
    memset(entry, 'x', ENTRY_MAX_BYTES);
    word_list list = {0};
    assert_false(expand("{}{}{}{}{}{}{}{}{}{}{}{}{}{}{}{}{}{}{}{}{}", false, entry, &list));
    word_list_free(&list);
    free(entry);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_placeholder_takes_its_part_of_the_entry),
        cmocka_unit_test(without_a_placeholder_the_entry_is_the_last_argument),
        cmocka_unit_test(in_shell_text_a_value_stays_text_in_any_quotes),
        cmocka_unit_test(columns_are_named_by_number_or_header),
        cmocka_unit_test(a_value_in_a_glob_matches_only_itself),
        cmocka_unit_test(bashs_arithmetic_command_evaluates_no_line),
        cmocka_unit_test(arithmetic_takes_only_whole_numbers),
        cmocka_unit_test(shell_text_that_would_run_or_lose_the_entry_is_refused),
        cmocka_unit_test(a_command_that_grows_too_large_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
