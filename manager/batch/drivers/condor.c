/*
 * HTCondor. Anyone can read a job's attributes, so the script is its executable. That has to be a
 * file, which is private and lasts only until `condor_submit -spool` has sent it.
 */
#include <inttypes.h>
#include <string.h>

#include "manager/batch/drivers/private.h"

/* Values of JobStatus. */
enum {
    STATUS_IDLE = 1,
    STATUS_REMOVED = 3,
    STATUS_COMPLETED = 4,
    STATUS_HELD = 5
};

/* The HoldReasonCode of a job whose files are still on their way. */
#define HOLD_FOR_SPOOLING 16

enum {
    JOB_ID,
    JOB_STATUS,
    JOB_HOLD_CODE,
    JOB_NAME,
    JOB_REASON,
    JOB_FIELDS
};

static const char submit_script[] =
    "directory=$(mktemp -d) || exit; trap 'rm -rf \"$directory\"' EXIT; "
    "trap 'exit 1' HUP INT TERM; umask 077; cat >\"$directory/hydra-job\" && "
    "chmod u+x \"$directory/hydra-job\" && "
    "echo queue | condor_submit \"executable=$directory/hydra-job\" \"$@\" -";

static const char list_script[] = "condor_q \"$(id -un)\" \"$@\" && echo " END_OF_LIST;
static const char idle_script[] = "condor_status \"$@\" && echo " END_OF_LIST;

/* The machine's ad describes the slot that the job was given. */
static const char find_grant[] =
    "slot() { sed -n \"s/^$1 = //p\" \"${_CONDOR_MACHINE_AD:-/dev/null}\"; }\n"
    "grant cpus \"$(slot Cpus)\"\n"
    "grant gpus \"$(slot GPUs)\"\n"
    "grant memory_mib \"$(slot Memory)\"\n";

static void add_option(const batch_request *request, const char *flag, batch_command *command) {
    if (request_option(request, flag)) {
        ADD_WORDS(command, flag, request_option(request, flag));
    }
}

static void add_scheduler(const batch_request *request, batch_command *command) {
    add_option(request, "-pool", command);
    const char *name = request_option(request, "-name");
    name = name ? name : request_option(request, "-remote");
    if (name) {
        ADD_WORDS(command, "-name", name);
    }
}

/* HTCondor has no time limit of its own, and starts an evicted job again unless it is removed. */
static void add_removal(const batch_request *request, batch_command *command) {
    static const char was_evicted[] = "JobStatus == 1 && NumJobStarts > 0";
    if (request->time_limit_seconds) {
        command_add_format(command,
                           "periodic_remove=(%s) || "
                           "(JobStatus == 2 && time() - JobCurrentStartExecutingDate > %" PRIu64
                           ")",
                           was_evicted, request->time_limit_seconds);
    } else {
        command_add_format(command, "periodic_remove=%s", was_evicted);
    }
    ADD_WORDS(command, "requirements=NumJobStarts == 0");
}

static void describe_job(const batch_request *request, batch_command *command) {
    command_add_script(command, submit_script);
    ADD_WORDS(command, "universe=vanilla", "should_transfer_files=YES",
              "transfer_output_files=\"\"", "copy_to_spool=false", "leave_in_queue=false",
              "notification=never");
    add_removal(request, command);
    if (request->cpus) {
        command_add_format(command, "request_cpus=%" PRIu32, request->cpus);
    }
    if (request->memory_bytes) {
        command_add_format(command, "request_memory=%" PRIu64, request_memory_mib(request));
    }
    if (request->gpus) {
        command_add_format(command, "request_gpus=%" PRIu32, request->gpus);
    }
    command_add_extra_arguments(command, request);
    ADD_WORDS(command, "-batch-name", request->name);
}

static void submit(const batch_request *request, batch_command *command) {
    describe_job(request, command);
    ADD_WORDS(command, "-terse", "-spool");
}

/* With -spool, even a dry run would send its files, to the real job that has its made-up id. */
static void try_submit(const batch_request *request, batch_command *command) {
    describe_job(request, command);
    ADD_WORDS(command, "-dry-run", "/dev/null");
}

/* "CLUSTER.0 - CLUSTER.0". Each job is a cluster of one. */
static size_t measure_id(const char *line) {
    size_t length = strspn(line, DIGITS);
    return strncmp(line + length, ".0 - ", strlen(".0 - ")) == 0 ? length : 0;
}

static void list(const batch_request *request, batch_command *command) {
    command_add_script(command, list_script);
    add_scheduler(request, command);
    ADD_WORDS(command, "-constraint", "ProcId == 0", "-autoformat:t", "ClusterId", "JobStatus",
              "HoldReasonCode", "JobBatchName", "HoldReason");
}

static void cancel(const batch_request *request, const char *id, batch_command *command) {
    ADD_WORDS(command, "condor_rm");
    add_scheduler(request, command);
    ADD_WORDS(command, id);
}

static void add_job(batch_jobs *jobs, char *const *fields) {
    const char *id = fields[JOB_ID];
    const char *name = fields[JOB_NAME];
    switch (leading_number(fields[JOB_STATUS])) {
    case STATUS_REMOVED:
    case STATUS_COMPLETED:
        break;
    case STATUS_IDLE:
        jobs_add(jobs, id, name, BATCH_QUEUED, "");
        break;
    case STATUS_HELD: {
        bool is_spooling = leading_number(fields[JOB_HOLD_CODE]) == HOLD_FOR_SPOOLING;
        jobs_add(jobs, id, name, is_spooling ? BATCH_QUEUED : BATCH_STUCK, fields[JOB_REASON]);
        break;
    }
    default:
        jobs_add(jobs, id, name, BATCH_RUNNING, "");
    }
}

static bool read_jobs(char *output, batch_jobs *jobs) {
    char *fields[JOB_FIELDS];
    for (char *line; (line = take_line(&output));) {
        if (strcmp(line, END_OF_LIST) == 0) {
            return true;
        }
        if (split_fields(line, '\t', fields, JOB_FIELDS)) {
            add_job(jobs, fields);
        }
    }
    return false;
}

static void idle(const batch_request *request, batch_command *command) {
    command_add_script(command, idle_script);
    add_option(request, "-pool", command);
    ADD_WORDS(command, "-constraint", "State == \"Unclaimed\"", "-autoformat", "Cpus");
}

static bool read_idle(const batch_request *request, char *output, uint64_t *idle_cpus) {
    for (const char *line; (line = take_line(&output));) {
        if (strcmp(line, END_OF_LIST) == 0) {
            return true;
        }
        if (line[strspn(line, DIGITS)] == '\0') {
            *idle_cpus += usable_cpus(request, leading_number(line), 0);
        }
    }
    return false;
}

const batch_driver condor_driver = {
    .name = "condor",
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
