/* Placeholders, with the real shell for shell text. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/process.h"
#include "manager/placeholders.h"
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
    return placeholders_expand(&spec, entry, 42, list, NULL);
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

static void run_words(const word_list *list, char *output, size_t output_size) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        char **arguments = allocate(list->count + 1, sizeof *arguments);
        for (size_t i = 0; i < list->count; i++) {
            arguments[i] = (char *)list->words[i].data;
        }
        dup2(ends[1], STDOUT_FILENO);
        execvp("sh", arguments);
        _exit(1);
    }
    close(ends[1]);
    FILE *stream = must(fdopen(ends[0], "r"));
    output[fread(output, 1, output_size - 1, stream)] = '\0';
    fclose(stream);
    waitpid(child, NULL, 0);
}

static void in_shell_text_a_value_stays_text_in_any_quotes(void **state) {
    (void)state;
    static const char *const scripts[] = {
        "printf '<%s>' {}",
        "printf '<%s>' '{}'",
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
        word_list list = {0};
        assert_true(expand(scripts[i], true, AWKWARD, &list));
        char output[256];
        run_words(&list, output, sizeof output);
        assert_string_equal(output, "<" AWKWARD ">");
        word_list_free(&list);
    }
}

static void arithmetic_takes_only_whole_numbers(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"4", "6\n"}, {"-4", "14\n"}, {"009", "1\n"},       {"00", "10\n"},
        {"", ""},     {"1+1", ""},    {"a[$(echo 1)]", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        word_list list = {0};
        assert_true(expand("echo $(((10)-{}))", true, cases[i][0], &list));
        char output[256];
        run_words(&list, output, sizeof output);
        assert_string_equal(output, cases[i][1]);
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
        cmocka_unit_test(arithmetic_takes_only_whole_numbers),
        cmocka_unit_test(shell_text_that_would_run_or_lose_the_entry_is_refused),
        cmocka_unit_test(a_command_that_grows_too_large_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
