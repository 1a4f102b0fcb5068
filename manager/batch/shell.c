/* The way by which commands reach a batch system: through a shell, behind the pool's prefix. */
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/batch/private.h"

#define COMMAND_TIME_LIMIT_MS (60 * MS_PER_SECOND)
#define MOST_OUTPUT_BYTES ((size_t)16 * 1024 * 1024)
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

/* ---- Words for a shell ---- */

void write_quoted(FILE *stream, const char *word) {
    if (word[0] && !word[strspn(word, PLAIN_CHARACTERS)]) {
        fputs(word, stream);
        return;
    }
    fputc('\'', stream);
    for (; *word; word++) {
        if (*word == '\'') {
            fputs("'\\'", stream);
        }
        fputc(*word, stream);
    }
    fputc('\'', stream);
}

char *quote_words(char *const *words, size_t count) {
    char *text;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));
    for (size_t i = 0; i < count; i++) {
        fputs(i > 0 ? " " : "", stream);
        write_quoted(stream, words[i]);
    }
    fclose(stream);
    return must(text);
}

/* ---- Running a command ---- */

/*
 * A shell reads again the words that follow ssh, and none reads those that follow env or sudo. So
 * the prefix is given only the name of a shell, which reads the command from its standard input.
 */
static char *as_shell_input(const batch_command *command) {
    char *words = quote_words(command->argv, command->argc);
    const char *input = command->input;
    char *text = !input || !input[0]
                     ? format_text("exec %s </dev/null", words)
                     : format_text("exec %s <<'END_OF_HYDRA_INPUT'\n%s%sEND_OF_HYDRA_INPUT", words,
                                   input, input[strlen(input) - 1] == '\n' ? "" : "\n");
    free(words);
    return text;
}

site_program *start_command(manager *manager, const Hydra__V1__PoolSettings *settings,
                            batch_command command, site_answer_callback *answered, void *context,
                            hydra_status *status) {
    char **arguments = allocate(settings->n_prefix + 2, sizeof *arguments);
    for (size_t i = 0; i < settings->n_prefix; i++) {
        arguments[i] = settings->prefix[i];
    }
    arguments[settings->n_prefix] = "/bin/sh";
    char *input = as_shell_input(&command);
    site_order order = {.file = arguments[0],
                        .arguments = arguments,
                        .input = input,
                        /* A batch system may copy the environment into the job. */
                        .variables = (const char *[]){"HYDRA_TOKEN=", NULL},
                        .time_limit_ms = COMMAND_TIME_LIMIT_MS,
                        .most_output_bytes = MOST_OUTPUT_BYTES,
                        .answered = answered,
                        .context = context};
    site_program *program = site_program_start(manager->loop.base, &order, status);
    if (!program) {
        hydra_status_set(status, status->code, "%.200s: %s", arguments[0], status->message);
    }
    hy_secret_free(input);
    batch_command_free(&command);
    free(arguments);
    return program;
}

batch_reply reply_of(const site_answer *answer) {
    return (batch_reply){answer->exit_status, answer->output, answer->errors};
}
