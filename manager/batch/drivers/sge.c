/*
 * Grid Engine. It spools a job's script where every user of the machine can read it, so the real
 * script waits in a private file in the account's home, which the execution hosts must share.
 */
#include <inttypes.h>
#include <string.h>

#include "cluster/program/text.h"
#include "manager/batch/drivers/private.h"

/*
 * What Grid Engine runs. With -notify it sends the process group SIGUSR1 before it suspends a job,
 * and SIGUSR2 before it kills one. Exit status 100 leaves the job in error, where it is noticed.
 */
#define STARTER                                                                                    \
    "file=$HOME/.hydra-job-$JOB_NAME; script=$(cat \"$file\") || exit 100; rm -f \"$file\"; "      \
    "trap \"\" USR1 USR2; printf \"%s\" \"$script\" | /bin/sh /dev/fd/3 3<&0 </dev/null & "        \
    "job=$!; trap \"kill $job\" USR2; while kill -0 $job 2>/dev/null; do wait $job; done; exit 0"

static const char submit_script[] =
    "name=$1; file=$HOME/.hydra-job-$1; shift; (umask 077; set -C; cat >\"$file\") || exit; "
    "printf '#!/bin/sh\\n%s\\n' '" STARTER "' | qsub \"$@\" -N \"$name\" || "
    "{ rm -f \"$file\"; exit 1; }";

static const char cancel_script[] =
    "name=$(qstat -j \"$1\" 2>/dev/null | sed -n 's/^job_name: *//p'); "
    "qdel \"$1\" && rm -f \"$HOME/.hydra-job-$name\"";

/* Only the XML has whole names, and only `qstat -j` says why a job is in error. */
static const char list_script[] =
    "user=$(id -un); qstat -u \"$user\" -s prs -xml || exit; "
    "for id in $(qstat -u \"$user\" -s p | awk '$5 ~ /E/ { print $1 }'); do "
    "qstat -j \"$id\" | sed -n \"s/^error reason[ 0-9]*: */error $id /p\"; done; exit 0";

/* The extra arguments may have changed the time limit. */
static const char find_grant[] = "grant cpus \"${NSLOTS-}\"\n"
                                 "grant seconds \"$(qstat -j \"$JOB_ID\" | sed -n 's/^hard "
                                 "resource_list:.*h_rt=\\([0-9]*\\).*/\\1/p')\"\n";

/* Sites name their own parallel environments and resources; these are the usual names. */
static void add_options(const batch_request *request, batch_command *command) {
    ADD_WORDS(command, "-terse", "-S", "/bin/sh", "-b", "n", "-r", "n", "-notify", "-j", "y");
    if (!request_option(request, "-o")) {
        ADD_WORDS(command, "-o", "/dev/null");
    }
    if (request->cpus > 1 && !request_option(request, "-pe")) {
        ADD_WORDS(command, "-pe", "smp");
        command_add_format(command, "%" PRIu32, request->cpus);
    }
    if (request->memory_bytes) {
        uint64_t slots = request->cpus ? request->cpus : 1;
        ADD_WORDS(command, "-l");
        command_add_format(command, "mem_free=%" PRIu64 "M",
                           (request_memory_mib(request) + slots - 1) / slots);
    }
    if (request->gpus) {
        ADD_WORDS(command, "-l");
        command_add_format(command, "gpu=%" PRIu32, request->gpus);
    }
    if (request->time_limit_seconds) {
        ADD_WORDS(command, "-l");
        command_add_format(command, "h_rt=%" PRIu64, request->time_limit_seconds);
    }
    command_add_extra_arguments(command, request);
}

static void submit(const batch_request *request, batch_command *command) {
    command_add_script(command, submit_script);
    ADD_WORDS(command, request->name);
    add_options(request, command);
}

/* Verification ignores what hosts report, so it would refuse any amount of mem_free. */
static void try_submit(const batch_request *request, batch_command *command) {
    batch_request without_memory = *request;
    without_memory.memory_bytes = 0;
    ADD_WORDS(command, "qsub");
    add_options(&without_memory, command);
    ADD_WORDS(command, "-N", request->name, "-w", "v");
}

static size_t measure_id(const char *line) {
    size_t length = strspn(line, DIGITS);
    return line[length] == '\0' ? length : 0;
}

static void list(const batch_request *request, batch_command *command) {
    (void)request;
    command_add_script(command, list_script);
}

static void cancel(const batch_request *request, const char *id, batch_command *command) {
    (void)request;
    command_add_script(command, cancel_script);
    ADD_WORDS(command, id);
}

/* qstat writes one element a line. Sets `value` if the line is the one that `tag` opens. */
static void match_element(char *line, const char *tag, const char **value) {
    char *text = after_prefix(line, tag);
    if (text) {
        text[strcspn(text, "<")] = '\0';
        *value = text;
    }
}

static char *take_trimmed_line(char **output) {
    char *line = take_line(output);
    return line ? line + strspn(line, " \t") : NULL;
}

/* The state is letters such as "qw", "hqw", "Eqw", "r" and "dr". */
static void add_job(batch_jobs *jobs, const char *id, const char *name, const char *state) {
    if (strchr(state, 'E')) {
        jobs_add(jobs, id, name, BATCH_STUCK, "in error");
    } else if (!strchr(state, 'q')) {
        jobs_add(jobs, id, name, BATCH_RUNNING, "");
    } else if (strchr(state, 'h')) {
        jobs_add(jobs, id, name, BATCH_STUCK, "held");
    } else {
        jobs_add(jobs, id, name, BATCH_QUEUED, "");
    }
}

static void note_error(batch_jobs *jobs, char *id_and_reason) {
    enum {
        ID,
        REASON,
        FIELDS
    };
    char *fields[FIELDS];
    if (!split_fields(id_and_reason, ' ', fields, FIELDS)) {
        return;
    }
    for (size_t i = 0; i < jobs->count; i++) {
        if (strcmp(jobs->items[i].id, fields[ID]) == 0) {
            escape_text(fields[REASON], jobs->items[i].reason, BATCH_REASON_SIZE);
        }
    }
}

/* The root is <job_info>, and so is one of its children. */
static int change_of_depth(char *line) {
    if (after_prefix(line, "<job_info")) {
        return strstr(line, "/>") ? 0 : 1;
    }
    return strcmp(line, "</job_info>") == 0 ? -1 : 0;
}

/* Returns the next line inside the root, or NULL with `depth` 0 if that ended properly. */
static char *take_xml_line(char **output, int *depth) {
    for (char *line; (line = take_trimmed_line(output));) {
        if (*depth < 0) {
            *depth = change_of_depth(line) > 0 ? 1 : -1;
            continue;
        }
        *depth += change_of_depth(line);
        return *depth > 0 ? line : NULL;
    }
    return NULL;
}

static bool read_jobs(char *output, batch_jobs *jobs) {
    const char *id = "";
    const char *name = "";
    const char *state = "";
    int depth = -1;
    for (char *line; (line = take_xml_line(&output, &depth));) {
        match_element(line, "<JB_job_number>", &id);
        match_element(line, "<JB_name>", &name);
        match_element(line, "<state>", &state);
        if (strcmp(line, "</job_list>") == 0) {
            add_job(jobs, id, name, state);
            id = name = state = "";
        }
    }
    for (char *line; (line = take_line(&output));) {
        char *error = after_prefix(line, "error ");
        if (error) {
            note_error(jobs, error);
        }
    }
    return depth == 0;
}

static void idle(const batch_request *request, batch_command *command) {
    ADD_WORDS(command, "qstat", "-f", "-xml");
    const char *queue = request_option(request, "-q");
    if (queue) {
        ADD_WORDS(command, "-q", queue);
    }
}

/* A queue on a host has a <state> only when something is wrong. Its jobs come after that. */
static bool read_idle(const batch_request *request, char *output, uint64_t *idle_cpus) {
    const char *total = "";
    const char *used = "";
    const char *reserved = "";
    const char *state = "";
    int depth = -1;
    for (char *line; (line = take_xml_line(&output, &depth));) {
        match_element(line, "<slots_total>", &total);
        match_element(line, "<slots_used>", &used);
        match_element(line, "<slots_resv>", &reserved);
        match_element(line, "<state>", &state);
        bool ends_queue = strcmp(line, "</Queue-List>") == 0;
        if (!*state && (ends_queue || after_prefix(line, "<job_list"))) {
            *idle_cpus += usable_cpus(request, leading_number(total),
                                      leading_number(used) + leading_number(reserved));
            total = "";
        }
        if (ends_queue) {
            total = used = reserved = state = "";
        }
    }
    return depth == 0;
}

const batch_driver sge_driver = {
    .name = "sge",
    .find_grant = find_grant,
    .submit = submit,
    .try_submit = try_submit,
    .list = list,
    .cancel = cancel,
    .idle = idle,
    .measure_id = measure_id,
    .read_jobs = read_jobs,
    .read_idle = read_idle,
};
