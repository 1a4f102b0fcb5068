/* What a job and its tasks must satisfy before they are accepted. */
#include <inttypes.h>
#include <string.h>

#include "cluster/program/placeholders.h"
#include "cluster/program/process.h"
#include "manager/access.h"
#include "manager/archives.h"
#include "manager/placing/dispatch.h"
#include "manager/placing/rules.h"
#include "manager/reserving/reservations.h"
#include "manager/runs.h"
#include "manager/scheduler/requirements.h"
#include "manager/services/jobs.h"

#define MOST_PRIORITY 1000
#define MOST_REPEATS 100
#define LONGEST_LIST 100
#define LONGEST_NAME_BYTES 200
#define DETAILS_MAX_BYTES (2 * ENTRY_MAX_BYTES)

static bool check_number(const char *name, int64_t value, int64_t least, int64_t most,
                         hydra_status *status) {
    return (value >= least && value <= most) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, name,
                            value, least, most);
}

static bool check_numbers(const Hydra__V1__JobSpec *spec, hydra_status *status) {
    return check_number("the priority", spec->priority, -MOST_PRIORITY, MOST_PRIORITY, status) &&
           check_number("the number of retries", spec->retries, 0, MOST_REPEATS, status) &&
           check_number("the limit on node losses", spec->max_node_losses, 0, MOST_REPEATS,
                        status) &&
           check_number("the client's timeout", spec->client_timeout_ms, 0, MAX_CLIENT_TIMEOUT_MS,
                        status) &&
           check_number("the time until a task is overdue", spec->overdue_ms, 0,
                        PROCESS_MAX_TIMEOUT_MS, status) &&
           check_number("the limit on failures", spec->max_fails, 0, JOB_MAX_TASKS, status) &&
           check_number("the limit on running tasks", spec->max_running, 0, INT32_MAX, status) &&
           check_number("the length of the name", (int64_t)strlen(spec->name), 0,
                        LONGEST_NAME_BYTES, status) &&
           check_number("the number of jobs that it comes after", (int64_t)spec->n_after, 0,
                        LONGEST_LIST, status) &&
           check_number("the number of outputs", (int64_t)spec->n_outputs, 0, LONGEST_LIST,
                        status) &&
           check_number("the job's size in bytes",
                        (int64_t)hydra__v1__job_spec__get_packed_size(spec), 0,
                        2 * PROCESS_MAX_BYTES, status);
}

static bool check_words(const char *name, const ProtobufCBinaryData *words, size_t count,
                        hydra_status *status) {
    for (size_t i = 0; i < count; i++) {
        if (words[i].len > ENTRY_MAX_BYTES || bytes_hold_nul(words[i])) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "%s[%zu] is longer than %d bytes, or holds a NUL", name, i,
                                    ENTRY_MAX_BYTES);
        }
    }
    return true;
}

static bool claim_inputs(manager *manager, int64_t owner, char *const *digests, size_t count,
                         hydra_status *status) {
    bool ok = check_number("the number of input archives", (int64_t)count, 0, LONGEST_LIST, status);
    for (size_t i = 0; ok && i < count; i++) {
        ok = archives_claim(manager, owner, digests[i], status);
    }
    return ok;
}

static bool check_prerequisites(manager *manager, const hydra_call *call,
                                const Hydra__V1__JobSpec *spec, hydra_status *status) {
    bool ok = true;
    job_record other;
    for (size_t i = 0; ok && i < spec->n_after; i++) {
        ok = find_visible_job(manager, call, spec->after[i], &other, status);
    }
    return ok;
}

static bool check_policy(const manager *manager, const Hydra__V1__Policy *policy,
                         hydra_status *status) {
    if (!policy_check(policy, status)) {
        return false;
    }
    weights wanted = weights_of(manager->rules->message->policy, policy);
    return !policy || policy->n_weights == 0 ||
           scheduler_has_room_for(manager->dispatch->scheduler, &wanted) ||
           hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                            "the active jobs have %d different sets of weights, which is the "
                            "limit: use one of theirs or a profile, or wait",
                            MOST_WEIGHTINGS);
}

static bool check_reservation(manager *manager, const hydra_call *call, int64_t id,
                              hydra_status *status) {
    const reservation *found = reservations_find(manager, id);
    return id == 0 || (found && access_may_act_for(manager, call, found->user)) ||
           hydra_status_set(status, HYDRA_NOT_FOUND,
                            "you have no reservation %" PRId64 ", or it has ended: see \"hydractl "
                            "reservation list\"",
                            id);
}

bool check_job_spec(manager *manager, const hydra_call *call, const Hydra__V1__JobSpec *spec,
                    hydra_status *status) {
    if (!process_check(spec->process, status)) {
        return false;
    }
    if (spec->shell && spec->process->n_arguments != 1) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a shell job has one argument: the text to run");
    }
    int64_t owner = access_user(call);
    return check_numbers(spec, status) && requirements_check(spec->requirements, status) &&
           check_policy(manager, spec->policy, status) &&
           check_reservation(manager, call, spec->reservation, status) &&
           check_words("outputs", spec->outputs, spec->n_outputs, status) &&
           check_words("column_names", spec->column_names, spec->n_column_names, status) &&
           placeholders_check(spec, TABLE_MAX_COLUMNS, status) &&
           check_prerequisites(manager, call, spec, status) &&
           (!spec->unit[0] || archives_claim(manager, owner, spec->unit, status)) &&
           claim_inputs(manager, owner, spec->inputs, spec->n_inputs, status);
}

static bool check_details(manager *manager, const Hydra__V1__AddTasksRequest *request,
                          int64_t owner, hydra_status *status) {
    if (request->n_details != 0 && request->n_details != request->n_entries) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "give details for every entry, or for none");
    }
    bool ok = true;
    for (size_t i = 0; ok && i < request->n_details; i++) {
        const Hydra__V1__EntryDetails *details = request->details[i];
        ok = check_number("the size in bytes of a task's columns and inputs",
                          (int64_t)hydra__v1__entry_details__get_packed_size(details), 0,
                          DETAILS_MAX_BYTES, status) &&
             check_words("columns", details->columns, details->n_columns, status) &&
             claim_inputs(manager, owner, details->inputs, details->n_inputs, status);
    }
    return ok;
}

static bool check_place(const Hydra__V1__AddTasksRequest *request, const job_record *job,
                        hydra_status *status) {
    if (request->first_task < 1 || request->first_task > job->task_count + 1) {
        return hydra_status_set(status, HYDRA_OUT_OF_RANGE, "first_task must be from 1 to %" PRId64,
                                job->task_count + 1);
    }
    int64_t last_task = request->first_task + (int64_t)request->n_entries - 1;
    if (last_task > JOB_MAX_TASKS) {
        return hydra_status_set(status, HYDRA_OUT_OF_RANGE,
                                "a job has at most %d tasks: split the input", JOB_MAX_TASKS);
    }
    if (job->stop != NOT_STOPPED) {
        return explain_stop(job, status);
    }
    if (job->sealed && last_task > job->task_count) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "job %" PRId64 " is sealed, and takes no more tasks", job->id);
    }
    return true;
}

bool check_new_tasks(manager *manager, const Hydra__V1__AddTasksRequest *request,
                     const job_record *job, hydra_status *status) {
    if (request->n_entries > BATCH_MAX_ENTRIES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "add at most %d tasks in one call",
                                BATCH_MAX_ENTRIES);
    }
    return check_words("entries", request->entries, request->n_entries, status) &&
           check_place(request, job, status) && check_details(manager, request, job->owner, status);
}
