/* The batch job that starts a borrowed node: its names, its script and its log. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/batch/private.h"

#define NAME_PREFIX "hydra-%.8s-"
#define SHOWN_LOG_BYTES "600"

/* Most clusters share the home directory between their machines, so the log can be read there. */
#define FIND_LOG "log=${HOME:-$(getent passwd \"$(id -u)\" | cut -d: -f6)}/.%s.log\n"

/* ---- Names ---- */

typedef struct batch_name {
    char text[BATCH_NAME_SIZE];
} batch_name;

static batch_name batch_name_of(const manager *manager, int64_t allocation) {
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
    write_quoted(stream, value);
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
        write_quoted(stream, settings->scratch_directory);
        fputc('\n', stream);
    }
    fputs("exec ", stream);
    write_quoted(stream, settings->node_program);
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
