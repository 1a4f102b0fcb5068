/* The script that starts a borrowed node, and the way by which commands reach a batch system. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/batch/private.h"

#define COMMAND_TIME_LIMIT_MS (60 * MS_PER_SECOND)
#define MOST_OUTPUT_BYTES ((size_t)16 * 1024 * 1024)

#define NAME_PREFIX "hydra-%.8s-"
#define SHOWN_LOG_BYTES "600"
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

/* Most clusters share the home directory between their machines, so the log can be read there. */
#define FIND_LOG "log=${HOME:-$(getent passwd \"$(id -u)\" | cut -d: -f6)}/.%s.log\n"

/* ---- Names ---- */

batch_name batch_name_of(const manager *manager, int64_t allocation) {
    batch_name name;
    snprintf(name.text, sizeof name.text, NAME_PREFIX "%" PRId64, manager->authority.cluster_id,
             allocation);
    return name;
}

int64_t batch_name_parse(const manager *manager, const char *name) {
    const char *dash = strrchr(name, '-');
    int64_t id = dash ? strtoll(dash + 1, NULL, 10) : 0;
    return id > 0 && !strcmp(name, batch_name_of(manager, id).text) ? id : 0;
}

void node_name_of(const Hydra__V1__PoolSettings *settings, int64_t allocation,
                  char name[HYDRA_NODE_NAME_SIZE]) {
    snprintf(name, HYDRA_NODE_NAME_SIZE, "%s-%" PRId64, settings->name, allocation);
}

/* ---- Words for a shell ---- */

static void write_word(FILE *stream, const char *word) {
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
        write_word(stream, words[i]);
    }
    fclose(stream);
    return must(text);
}

/* ---- The script ---- */

batch_request request_of(const Hydra__V1__PoolSettings *settings) {
    return (batch_request){
        .cpus = (uint32_t)settings->cpus,
        .gpus = (uint32_t)settings->gpus,
        .memory_bytes = (uint64_t)settings->memory_bytes,
        .time_limit_seconds =
            (uint64_t)(settings->time_limit_ms + MS_PER_SECOND - 1) / MS_PER_SECOND,
        .extra_arguments = settings->arguments,
        .extra_argument_count = settings->n_arguments,
    };
}

static void write_flag(FILE *stream, const char *name, const char *value) {
    fprintf(stream, " \\\n    --%s ", name);
    write_word(stream, value);
}

/* All of it but the token. For free(). */
static char *write_script(const Hydra__V1__PoolSettings *settings, const char *job_name,
                          const char *node_name) {
    char *text;
    size_t size;
    FILE *stream = must(open_memstream(&text, &size));
    fprintf(stream, FIND_LOG, job_name);
    fputs("if (umask 077 && : >\"$log\") 2>/dev/null; then exec 2>>\"$log\"; else log=; fi\n"
          "unset HYDRA_MANAGER HYDRA_TOKEN\n",
          stream);
    if (settings->scratch_directory[0]) {
        fputs("export TMPDIR=", stream);
        write_word(stream, settings->scratch_directory);
        fputc('\n', stream);
    }
    fputs("exec ", stream);
    write_word(stream, settings->node_program);
    batch_request asked = request_of(settings);
    fprintf(stream,
            " --name %s --label pool=%s --start-log \"$log\" \\\n"
            "    --borrowed \"$granted_cpus/%" PRIu32 " $granted_gpus/%" PRIu32
            " $granted_memory_mib/%" PRIu64 " $granted_seconds/%" PRIu64 " %" PRId64 "\"",
            node_name, settings->name, asked.cpus, asked.gpus, asked.memory_bytes >> 20,
            asked.time_limit_seconds, pool_patience_ms(settings) / MS_PER_SECOND);
    for (size_t i = 0; i < settings->n_labels; i++) {
        write_flag(stream, "label", settings->labels[i]);
    }
    fclose(stream);
    return must(text);
}

batch_command make_submission(const manager *manager, const Hydra__V1__PoolSettings *settings,
                              int64_t allocation, const char *token, submission_maker *make) {
    batch_name job_name = batch_name_of(manager, allocation);
    char node_name[HYDRA_NODE_NAME_SIZE];
    node_name_of(settings, allocation, node_name);
    char *start = write_script(settings, job_name.text, node_name);
    char *script = format_text("%s <<'END_OF_TOKEN'\n%s\nEND_OF_TOKEN\n", start, token);
    batch_request request = request_of(settings);
    request.name = job_name.text;
    request.script = script;
    batch_command command = make(batch_driver_find(settings->system), &request);
    hy_secret_free(script);
    free(start);
    return command;
}

batch_command make_log_command(const manager *manager, int64_t allocation) {
    batch_command command = {.argv = allocate(2, sizeof(char *)), .argc = 1};
    command.argv[0] = copy_text("/bin/sh");
    command.input = format_text(FIND_LOG "tail -c " SHOWN_LOG_BYTES " \"$log\" && rm -f \"$log\"\n",
                                batch_name_of(manager, allocation).text);
    return command;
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
