/* Slurm. It keeps a job's script where only the job's owner and Slurm can read it. */
#include <inttypes.h>
#include <string.h>

#include "manager/batch/drivers/private.h"

#define SECONDS_PER_MINUTE 60

/* The headings prove that the right program answered. */
#define JOB_FORMAT "--format=%i|%T|%r|%j"
#define JOB_HEADING "JOBID|STATE|REASON|NAME"
enum {
    JOB_ID,
    JOB_STATE,
    JOB_REASON,
    JOB_NAME,
    JOB_FIELDS
};

#define NODE_FORMAT "--format=%N|%P|%a|%T|%C"
#define NODE_HEADING "NODELIST|PARTITION|AVAIL|STATE|CPUS(A/I/O/T)"
enum {
    NODE_NAME,
    NODE_PARTITION,
    NODE_AVAILABILITY,
    NODE_STATE,
    NODE_CPUS,
    NODE_FIELDS
};

/* Before 23.02 there is no SLURM_JOB_END_TIME, and squeue gives [[DAYS-]HOURS:]MINUTES:SECONDS. */
static const char find_grant[] =
    "grant cpus \"${SLURM_CPUS_ON_NODE-}\"\n"
    "grant gpus \"${SLURM_GPUS_ON_NODE-}\"\n"
    "grant memory_mib \"${SLURM_MEM_PER_CPU:+$((SLURM_MEM_PER_CPU * granted_cpus))}\"\n"
    "grant memory_mib \"${SLURM_MEM_PER_NODE-}\"\n"
    "if [ -n \"${SLURM_JOB_END_TIME-}\" ]; then\n"
    "    grant seconds $((SLURM_JOB_END_TIME - $(date +%s)))\n"
    "else\n"
    "    grant seconds \"$(squeue --noheader --jobs=\"$SLURM_JOB_ID\" --format=%L | awk -F '[-:]' "
    "'\n"
    "        NF == 2 { print $1 * 60 + $2 }\n"
    "        NF > 2 { print (NF > 3) * $1 * 86400 + $(NF - 2) * 3600 + $(NF - 1) * 60 + $NF }')\"\n"
    "fi\n";

/* The last value of an option that is written "-p x", "-px", "--partition x" or "--partition=x". */
static const char *find_option(const batch_request *request, const char *letter, const char *name) {
    const char *value = NULL;
    for (size_t i = 0; i < request->extra_argument_count; i++) {
        char *word = request->extra_arguments[i];
        const char *after_name = after_prefix(word, name);
        if (strcmp(word, letter) == 0 || strcmp(word, name) == 0) {
            value = ++i < request->extra_argument_count ? request->extra_arguments[i] : NULL;
        } else if (after_name && *after_name == '=') {
            value = after_name + 1;
        } else if (after_prefix(word, letter)) {
            value = word + strlen(letter);
        }
    }
    return value;
}

static const char *find_partition(const batch_request *request) {
    return find_option(request, "-p", "--partition");
}

static void add_clusters(const batch_request *request, batch_command *command) {
    const char *clusters = find_option(request, "-M", "--clusters");
    if (clusters) {
        command_add_format(command, "--clusters=%s", clusters);
    }
}

static void submit(const batch_request *request, batch_command *command) {
    ADD_WORDS(command, "sbatch", "--parsable", "--nodes=1", "--ntasks=1", "--no-requeue",
              "--output=/dev/null");
    if (request->cpus) {
        command_add_format(command, "--cpus-per-task=%" PRIu32, request->cpus);
    }
    if (request->memory_bytes) {
        command_add_format(command, "--mem=%" PRIu64 "M", request_memory_mib(request));
    }
    if (request->gpus) {
        command_add_format(command, "--gres=gpu:%" PRIu32, request->gpus);
    }
    if (request->time_limit_seconds) {
        command_add_format(command, "--time=%" PRIu64,
                           (request->time_limit_seconds - 1) / SECONDS_PER_MINUTE + 1);
    }
    command_add_extra_arguments(command, request);
    command_add_format(command, "--job-name=%s", request->name);
}

static void try_submit(const batch_request *request, batch_command *command) {
    submit(request, command);
    ADD_WORDS(command, "--test-only");
}

/* "ID" or "ID;CLUSTER". */
static size_t measure_id(const char *line) {
    size_t length = strspn(line, DIGITS);
    return line[length] == '\0' || line[length] == ';' ? length : 0;
}

/* The account's own defaults for squeue and scancel could hide a job, or ask a question. */
static void list(const batch_request *request, batch_command *command) {
    ADD_WORDS(command, "env", "-u", "SQUEUE_ACCOUNT", "-u", "SQUEUE_NAMES", "-u",
              "SQUEUE_PARTITION", "-u", "SQUEUE_QOS", "squeue", "--me", "--all", "--states=all",
              JOB_FORMAT);
    add_clusters(request, command);
}

static void cancel(const batch_request *request, const char *id, batch_command *command) {
    ADD_WORDS(command, "env", "-u", "SCANCEL_BATCH", "-u", "SCANCEL_INTERACTIVE", "scancel");
    add_clusters(request, command);
    ADD_WORDS(command, id);
}

static bool has_ended(const char *state) {
    static const char *const states[] = {
        "BOOT_FAIL", "CANCELLED",     "COMPLETED", "DEADLINE", "FAILED",
        "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED",  "TIMEOUT",
    };
    return is_one_of(state, states, COUNT_OF(states));
}

/* Holds, and requests that no amount of waiting will satisfy. */
static bool is_hopeless(const char *reason) {
    static const char *const reasons[] = {
        "AccountNotAllowed",  "BadConstraints",     "DependencyNeverSatisfied",
        "InvalidAccount",     "InvalidQOS",         "JobHeldAdmin",
        "JobHeldUser",        "JobHoldMaxRequeue",  "PartitionConfig",
        "PartitionNodeLimit", "PartitionTimeLimit", "QOSNotAllowed",
    };
    return is_one_of(reason, reasons, COUNT_OF(reasons)) || strstr(reason, "held") ||
           (strstr(reason, "Max") && strstr(reason, "PerJob"));
}

static batch_state classify(const char *state, const char *reason) {
    if (strstr(state, "_HOLD") || strcmp(state, "SPECIAL_EXIT") == 0) {
        return BATCH_STUCK;
    }
    if (strcmp(state, "PENDING") == 0) {
        return is_hopeless(reason) ? BATCH_STUCK : BATCH_QUEUED;
    }
    return BATCH_RUNNING;
}

static bool skip_heading(char **output, const char *heading) {
    for (const char *line; (line = take_line(output));) {
        if (strcmp(line, heading) == 0) {
            return true;
        }
    }
    return false;
}

static bool read_jobs(char *output, batch_jobs *jobs) {
    if (!skip_heading(&output, JOB_HEADING)) {
        return false;
    }
    char *fields[JOB_FIELDS];
    for (char *line; (line = take_line(&output));) {
        if (split_fields(line, '|', fields, JOB_FIELDS) && !has_ended(fields[JOB_STATE])) {
            const char *reason = strcmp(fields[JOB_REASON], "None") == 0 ? "" : fields[JOB_REASON];
            jobs_add(jobs, fields[JOB_ID], fields[JOB_NAME], classify(fields[JOB_STATE], reason),
                     reason);
        }
    }
    return true;
}

static void idle(const batch_request *request, batch_command *command) {
    ADD_WORDS(command, "sinfo", "--Node", "--sort=N", NODE_FORMAT);
    add_clusters(request, command);
    if (find_partition(request)) {
        command_add_format(command, "--partition=%s", find_partition(request));
    }
}

/* A mark after a state means that the node is silent, powered down or promised to another job. */
static bool takes_jobs(char *const *fields) {
    return strcmp(fields[NODE_AVAILABILITY], "up") == 0 &&
           (strcmp(fields[NODE_STATE], "idle") == 0 || strcmp(fields[NODE_STATE], "mixed") == 0);
}

/* A node has a line for each of its partitions, and a '*' marks the default one. */
static bool read_idle(const batch_request *request, char *output, uint64_t *idle_cpus) {
    if (!skip_heading(&output, NODE_HEADING)) {
        return false;
    }
    bool names_partition = find_partition(request);
    const char *counted = "";
    char *fields[NODE_FIELDS];
    for (char *line; (line = take_line(&output));) {
        if (!split_fields(line, '|', fields, NODE_FIELDS) || !takes_jobs(fields) ||
            !(names_partition || strchr(fields[NODE_PARTITION], '*')) ||
            strcmp(fields[NODE_NAME], counted) == 0) {
            continue;
        }
        const char *after_allocated = strchr(fields[NODE_CPUS], '/');
        if (after_allocated) {
            *idle_cpus += usable_cpus(request, leading_number(after_allocated + 1), 0);
            counted = fields[NODE_NAME];
        }
    }
    return true;
}

const batch_driver slurm_driver = {
    .name = "slurm",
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
