/*
 * OpenPBS, PBS Professional and Torque, which share their commands' names but not their way of
 * asking for CPUs. It is written from their manuals, and has not met a live server.
 */
#include <inttypes.h>
#include <string.h>

#include "manager/batch/drivers/private.h"

#define SECONDS_PER_MINUTE 60
#define SECONDS_PER_HOUR 3600

/* $1 is the resources for OpenPBS and PBS Professional, and $2 the same for Torque. */
static const char submit_script[] =
    "case $(qsub --version 2>&1 </dev/null) in *pbs_version*) wanted=$1 ;; *) wanted=$2 ;; esac; "
    "shift 2; exec qsub ${wanted:+-l} $wanted \"$@\"";

/* qstat fails if a job ends between the two commands, and the next list is right again. */
static const char list_script[] = "ids=$(qselect -u \"$(id -un)\" \"$@\") || exit; "
                                  "[ -z \"$ids\" ] || qstat -f $ids || exit; echo " END_OF_LIST;

static const char idle_script[] = "pbsnodes \"$@\" -a && echo " END_OF_LIST;

static const char find_grant[] =
    "grant cpus \"${NCPUS-}\"\n"
    "grant cpus \"${PBS_NUM_PPN-}\"\n"
    "grant seconds \"$(qstat -f \"$PBS_JOBID\" | awk -F '[=:]' '\n"
    "    /^ *Resource_List.walltime = / { print $2 * 3600 + $3 * 60 + $4 }')\"\n";

static bool mentions(const batch_request *request, const char *text) {
    for (size_t i = 0; i < request->extra_argument_count; i++) {
        if (strstr(request->extra_arguments[i], text)) {
            return true;
        }
    }
    return false;
}

/* For free(). It is empty for an amount of 0. */
static char *amount_text(const char *before, uint64_t amount, const char *after) {
    return amount ? format_text("%s%" PRIu64 "%s", before, amount, after) : copy_text("");
}

static void add_machine(batch_command *command, const batch_request *request, const char *one,
                        const char *cpus_name, const char *gpus_name, const char *memory_name) {
    if (!(request->cpus || request->gpus || request->memory_bytes) ||
        mentions(request, "select=") || mentions(request, "nodes=")) {
        ADD_WORDS(command, "");
        return;
    }
    char *cpus = amount_text(cpus_name, request->cpus, "");
    char *gpus = amount_text(gpus_name, request->gpus, "");
    char *memory = amount_text(memory_name, request_memory_mib(request), "mb");
    command_add_format(command, "%s%s%s%s", one, cpus, gpus, memory);
    free(cpus);
    free(gpus);
    free(memory);
}

static void submit(const batch_request *request, batch_command *command) {
    command_add_script(command, submit_script);
    add_machine(command, request, "select=1", ":ncpus=", ":ngpus=", ":mem=");
    add_machine(command, request, "nodes=1", ":ppn=", ":gpus=", ",mem=");
    ADD_WORDS(command, "-S", "/bin/sh", "-r", "n", "-m", "n", "-j", "oe");
    if (!request_option(request, "-o")) {
        ADD_WORDS(command, "-o", "/dev/null");
    }
    uint64_t seconds = request->time_limit_seconds;
    if (seconds && !mentions(request, "walltime=")) {
        ADD_WORDS(command, "-l");
        command_add_format(
            command, "walltime=%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / SECONDS_PER_HOUR,
            seconds % SECONDS_PER_HOUR / SECONDS_PER_MINUTE, seconds % SECONDS_PER_MINUTE);
    }
    command_add_extra_arguments(command, request);
    ADD_WORDS(command, "-N", request->name);
}

/* "NUMBER.SERVER", or only the number where Torque is set to hide the server. */
static size_t measure_id(const char *line) {
    size_t digits = strspn(line, DIGITS);
    return line[digits] == '\0' || line[digits] == '.' ? strlen(line) : 0;
}

/* A destination is "QUEUE", "QUEUE@SERVER" or "@SERVER". Returns "@SERVER", or NULL. */
static const char *find_server(const batch_request *request) {
    const char *destination = request_option(request, "-q");
    return destination ? strchr(destination, '@') : NULL;
}

/* Not only the queue's jobs, since a routing queue passes them on. */
static void list(const batch_request *request, batch_command *command) {
    command_add_script(command, list_script);
    if (find_server(request)) {
        ADD_WORDS(command, "-q", find_server(request));
    }
}

static void cancel(const batch_request *request, const char *id, batch_command *command) {
    (void)request;
    ADD_WORDS(command, "qdel", id);
}

/* qstat breaks a long value with a newline and a tab. */
static void join_broken_lines(char *output) {
    char *end = output;
    for (const char *next = output; *next; next++) {
        if (next[0] == '\n' && next[1] == '\t') {
            next++;
        } else if (*next != '\r') {
            *end++ = *next;
        }
    }
    *end = '\0';
}

/* Sets `value` if the line is an indented "NAME = VALUE". */
static void match_attribute(char *line, const char *name, const char **value) {
    char *rest = line[0] == ' ' ? after_prefix(line + strspn(line, " "), name) : NULL;
    if (rest && after_prefix(rest, " = ")) {
        *value = after_prefix(rest, " = ");
    }
}

typedef struct pbs_job {
    const char *id;
    const char *name;
    const char *state;
    const char *comment;
} pbs_job;

/* Completed, finished and expired jobs are gone; queued, waiting, in transit and moved ones wait.
 */
static void add_job(batch_jobs *jobs, const pbs_job *job) {
    char state = job->state[0];
    if (state && strchr("CFX", state)) {
        return;
    }
    if (state == 'H' || (state == 'Q' && strstr(job->comment, "Can Never Run"))) {
        jobs_add(jobs, job->id, job->name, BATCH_STUCK, *job->comment ? job->comment : "held");
    } else if (state && strchr("QWTM", state)) {
        jobs_add(jobs, job->id, job->name, BATCH_QUEUED, job->comment);
    } else {
        jobs_add(jobs, job->id, job->name, BATCH_RUNNING, "");
    }
}

static bool read_jobs(char *output, batch_jobs *jobs) {
    static const pbs_job blank = {"", "", "", ""};
    join_broken_lines(output);
    pbs_job job = blank;
    for (char *line; (line = take_line(&output));) {
        const char *id = after_prefix(line, "Job Id: ");
        if (strcmp(line, END_OF_LIST) == 0) {
            add_job(jobs, &job);
            return true;
        }
        if (id) {
            add_job(jobs, &job);
            job = blank;
            job.id = id;
        }
        match_attribute(line, "Job_Name", &job.name);
        match_attribute(line, "job_state", &job.state);
        match_attribute(line, "comment", &job.comment);
    }
    return false;
}

static void idle(const batch_request *request, batch_command *command) {
    command_add_script(command, idle_script);
    if (find_server(request)) {
        ADD_WORDS(command, "-s", find_server(request) + 1);
    }
}

typedef struct pbs_node {
    const char *state;
    const char *queue;
    const char *cpus;
    const char *assigned_cpus;
    const char *jobs;
} pbs_node;

/* Torque lists the processors that are in use: "0-2,5/17.server,3/18.server". */
static uint64_t count_processors(const char *jobs) {
    uint64_t count = 0;
    for (const char *item = jobs; *item; item += strcspn(item, ",")) {
        item += strspn(item, ", ");
        const char *after_first = item + strspn(item, DIGITS);
        uint64_t first = leading_number(item);
        uint64_t last = *after_first == '-' ? leading_number(after_first + 1) : first;
        count += after_first > item && last >= first ? last - first + 1 : 0;
    }
    return count;
}

static uint64_t free_cpus(const batch_request *request, const pbs_node *node) {
    uint64_t used =
        *node->assigned_cpus ? leading_number(node->assigned_cpus) : count_processors(node->jobs);
    bool is_free = strcmp(node->state, "free") == 0;
    return is_free ? usable_cpus(request, leading_number(node->cpus), used) : 0;
}

static bool belongs_to_queue(const batch_request *request, const pbs_node *node) {
    const char *destination = request_option(request, "-q");
    size_t length = strlen(node->queue);
    return destination && length > 0 && strcspn(destination, "@") == length &&
           strncmp(destination, node->queue, length) == 0;
}

/* A queue that has nodes of its own uses only those, and any other uses the nodes of no queue. */
static bool read_idle(const batch_request *request, char *output, uint64_t *idle_cpus) {
    static const pbs_node blank = {"", "", "", "", ""};
    pbs_node node = blank;
    bool queue_has_nodes = false;
    uint64_t own_cpus = 0;
    uint64_t common_cpus = 0;
    for (char *line; (line = take_line(&output));) {
        if (line[0] != ' ') {
            bool is_own = belongs_to_queue(request, &node);
            queue_has_nodes |= is_own;
            own_cpus += is_own ? free_cpus(request, &node) : 0;
            common_cpus += *node.queue ? 0 : free_cpus(request, &node);
            node = blank;
        }
        if (strcmp(line, END_OF_LIST) == 0) {
            *idle_cpus = queue_has_nodes ? own_cpus : common_cpus;
            return true;
        }
        match_attribute(line, "state", &node.state);
        match_attribute(line, "queue", &node.queue);
        match_attribute(line, "resources_available.ncpus", &node.cpus);
        match_attribute(line, "resources_assigned.ncpus", &node.assigned_cpus);
        match_attribute(line, "np", &node.cpus);
        match_attribute(line, "jobs", &node.jobs);
    }
    return false;
}

const batch_driver pbs_driver = {
    .name = "pbs",
    .find_grant = find_grant,
    .submit = submit,
    .list = list,
    .cancel = cancel,
    .idle = idle,
    .measure_id = measure_id,
    .read_jobs = read_jobs,
    .read_idle = read_idle,
};
