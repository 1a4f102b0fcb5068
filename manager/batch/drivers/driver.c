/* What is the same for every batch system: the script's frame, and the handling of failure. */
#include <inttypes.h>
#include <string.h>

#include "cluster/printable.h"
#include "cluster/secret.h"
#include "manager/batch/drivers/private.h"

#define SPACES " \t\n"
#define NOT_FOUND_STATUS 127

static const batch_driver *const drivers[] = {
    &condor_driver,
    &pbs_driver,
    &sge_driver,
    &slurm_driver,
};

const batch_driver *batch_driver_find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        if (strcmp(drivers[i]->name, name) == 0) {
            return drivers[i];
        }
    }
    return NULL;
}

void batch_command_free(batch_command *command) {
    for (size_t i = 0; i < command->argc; i++) {
        free(command->argv[i]);
    }
    free(command->argv);
    hy_secret_free(command->input);
    *command = (batch_command){0};
}

/* `grant NAME VALUE` keeps the old value unless the new one is a plain number. */
static char *make_script(const batch_driver *driver, const batch_request *request) {
    return format_text(
        "#!/bin/sh\n"
        "granted_cpus=%" PRIu32 " granted_gpus=%" PRIu32 " granted_memory_mib=%" PRIu64
        " granted_seconds=%" PRIu64 "\n"
        "grant() { case $2 in '' | 0?* | *[!0-9]*) ;; *) eval granted_$1=$2 ;; esac; }\n"
        "%s%s\n",
        request->cpus, request->gpus, request_memory_mib(request), request->time_limit_seconds,
        driver->find_grant, request->script ? request->script : "");
}

batch_command batch_submit(const batch_driver *driver, const batch_request *request) {
    batch_command command = {.input = make_script(driver, request)};
    driver->submit(request, &command);
    return command;
}

batch_command batch_try_submit(const batch_driver *driver, const batch_request *request) {
    batch_command command = {0};
    if (driver->try_submit) {
        command.input = make_script(driver, request);
        driver->try_submit(request, &command);
    }
    return command;
}

batch_command batch_list(const batch_driver *driver, const batch_request *request) {
    batch_command command = {0};
    driver->list(request, &command);
    return command;
}

batch_command batch_cancel(const batch_driver *driver, const batch_request *request,
                           const char *id) {
    batch_command command = {0};
    driver->cancel(request, id, &command);
    return command;
}

batch_command batch_idle(const batch_driver *driver, const batch_request *request) {
    batch_command command = {0};
    driver->idle(request, &command);
    return command;
}

/* The end of the text, on one line, with "; " between its own lines. */
static void summarize(const char *text, char *summary, size_t summary_size) {
    char *tail = allocate(summary_size, 1);
    hy_printable_tail(text_as_bytes(text ? text : ""), tail, summary_size);
    char *joined = allocate(2, summary_size);
    char *end = joined;
    for (const char *next = tail + strspn(tail, SPACES); *next;) {
        size_t word = strcspn(next, SPACES);
        size_t gap = strspn(next + word, SPACES);
        end = mempcpy(end, next, word);
        if (next[word + gap]) {
            bool needs_mark = memchr(next + word, '\n', gap) && !strchr(".,:;", end[-1]);
            end = stpcpy(end, needs_mark ? "; " : " ");
        }
        next += word + gap;
    }
    hy_printable_tail(text_as_bytes(joined), summary, summary_size);
    free(joined);
    free(tail);
}

/* A shell says "sh: 1: qsub: not found", or "command not found". NULL if it is another message. */
static const char *cut_out_missing_command(char *message) {
    char *end = strstr(message, ": not found");
    end = end ? end : strstr(message, ": command not found");
    if (!end) {
        return NULL;
    }
    *end = '\0';
    const char *space = strrchr(message, ' ');
    return space ? space + 1 : message;
}

bool batch_read_success(const batch_reply *reply, hydra_status *status) {
    if (reply->exit_status == 0) {
        return true;
    }
    char message[HYDRA_STATUS_MESSAGE_SIZE];
    summarize(reply->errors, message, sizeof message);
    if (!message[0]) {
        summarize(reply->output, message, sizeof message);
    }
    if (!message[0]) {
        return hydra_status_set(status, HYDRA_UNAVAILABLE,
                                "the command ended with status %d, and printed nothing",
                                reply->exit_status);
    }
    const char *missing =
        reply->exit_status == NOT_FOUND_STATUS ? cut_out_missing_command(message) : NULL;
    if (missing) {
        return hydra_status_set(
            status, HYDRA_UNAVAILABLE,
            "the command %s was not found: put it on the manager's PATH, or "
            "give the pool a --prefix that reaches it, such as 'ssh login-host'",
            missing);
    }
    return hydra_status_set(status, HYDRA_UNAVAILABLE, "%s", message);
}

static bool report_strange(const batch_driver *driver, const char *expected,
                           const batch_reply *reply, hydra_status *status) {
    char text[BATCH_REASON_SIZE];
    summarize(reply->errors, text, sizeof text);
    if (!text[0]) {
        summarize(reply->output, text, sizeof text);
    }
    return hydra_status_set(status, HYDRA_UNKNOWN, "expected %s from %s, but it printed \"%s\"",
                            expected, driver->name, text);
}

static char *copy_output(const batch_reply *reply) {
    return copy_text(reply->output ? reply->output : "");
}

/* Takes the last id, since a login script or a site's filter may print lines of its own first. */
bool batch_read_id(const batch_driver *driver, const batch_reply *reply, char id[BATCH_ID_SIZE],
                   hydra_status *status) {
    id[0] = '\0';
    if (!batch_read_success(reply, status)) {
        return false;
    }
    char *output = copy_output(reply);
    char *rest = output;
    for (const char *line; (line = take_line(&rest));) {
        size_t length = driver->measure_id(line);
        if (is_job_id(line, length)) {
            memcpy(id, line, length);
            id[length] = '\0';
        }
    }
    free(output);
    return id[0] || report_strange(driver, "a job's id", reply, status);
}

bool batch_read_jobs(const batch_driver *driver, const batch_reply *reply, batch_jobs *jobs,
                     hydra_status *status) {
    *jobs = (batch_jobs){0};
    if (!batch_read_success(reply, status)) {
        return false;
    }
    char *output = copy_output(reply);
    bool understood = driver->read_jobs(output, jobs);
    free(output);
    if (!understood) {
        free(jobs->items);
        *jobs = (batch_jobs){0};
    }
    return understood || report_strange(driver, "a list of jobs", reply, status);
}

bool batch_read_idle(const batch_driver *driver, const batch_request *request,
                     const batch_reply *reply, uint64_t *idle_cpus, hydra_status *status) {
    *idle_cpus = 0;
    if (!batch_read_success(reply, status)) {
        return false;
    }
    char *output = copy_output(reply);
    bool understood = driver->read_idle(request, output, idle_cpus);
    free(output);
    if (!understood) {
        *idle_cpus = 0;
    }
    return understood || report_strange(driver, "a list of machines", reply, status);
}
