/* Making a job: the checks, the site's filter, and the write. */
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "manager/access.h"
#include "manager/accounting/filter.h"
#include "manager/array.h"
#include "manager/gangs/spec.h"
#include "manager/images.h"
#include "manager/jobs.h"
#include "manager/people/lookup.h"
#include "manager/scheduler/requirements.h"
#include "manager/services/jobs.h"

#define SHOWN_COMMAND_SIZE 80

typedef struct pending {
    manager *manager;
    hydra_call *call;
    request_key key;
    Hydra__V1__JobSpec *spec;
    submission_callback *done;
    void *context;
} pending;

static void finish(pending *pending, const job_record *job, const hydra_status *status) {
    pending->done(job, status, pending->context);
    hydra_message_free(pending->spec);
    free(pending);
}

/* A request id that is taken means that the job was made before. */
static void on_written(const hydra_status *written, int64_t id, void *context) {
    pending *pending = context;
    manager *manager = pending->manager;
    hydra_status status = *written;
    job_record job = {.id = id};
    bool is_new = written->code == HYDRA_OK;
    bool ok = (is_new || (written->code == HYDRA_ALREADY_EXISTS &&
                          store_find_job(manager->store, pending->key, &job, &status))) &&
              jobs_refresh(manager, job.id, is_new, &job, &status);
    finish(pending, ok ? &job : NULL, &status);
}

static void summarise(const Hydra__V1__JobSpec *spec, char summary[JOB_SUMMARY_SIZE]) {
    if (spec->name[0]) {
        escape_text(spec->name, summary, JOB_SUMMARY_SIZE);
        return;
    }
    /* More than can be shown, so that a long command is marked as cut. */
    char words[2 * SHOWN_COMMAND_SIZE + 1];
    size_t used = 0;
    for (size_t i = 0; i < spec->process->n_arguments && used <= SHOWN_COMMAND_SIZE; i++) {
        ProtobufCBinaryData word = spec->process->arguments[i];
        size_t size = word.len < SHOWN_COMMAND_SIZE ? word.len : SHOWN_COMMAND_SIZE;
        if (i > 0) {
            words[used++] = ' ';
        }
        if (size > 0) {
            memcpy(words + used, word.data, size);
            used += size;
        }
    }
    escape_bytes(words, used, summary, SHOWN_COMMAND_SIZE);
}

bool check_room_for_job(const manager *manager, hydra_status *status) {
    return manager->job_count < MAX_ACTIVE_JOBS ||
           hydra_status_set(
               status, HYDRA_RESOURCE_EXHAUSTED,
               "the cluster has its limit of %d active jobs: wait, or put many tasks in one job",
               MAX_ACTIVE_JOBS);
}

static bool draft_job(manager *manager, const hydra_call *call, const Hydra__V1__JobSpec *spec,
                      job_record *job, hydra_status *status) {
    *job = (job_record){.owner = access_user(call),
                        .is_by_administrator = access_is_administrator(manager, call),
                        .released_through = job_release_distance(manager)};
    if (!check_room_for_job(manager, status) || !check_job_spec(manager, call, spec, status) ||
        !choose_project(manager, call, spec->project, &job->project, status) ||
        !site_check_project(manager, job, status) ||
        !array_count_tasks(spec, &job->task_count, status)) {
        return false;
    }
    job->task_count = spec->adds_array_tasks ? 0 : job->task_count;
    job->sealed = job->task_count > 0;
    job->cpus = (int32_t)demand_of(spec->requirements).cpus;
    job->time_limit_ms = spec->process->timeout_ms;
    summarise(spec, job->summary);
    return true;
}

/* The job is checked again, since anything may have changed while the filter ran. */
static void on_filtered(const hydra_status *verdict, void *context) {
    pending *pending = context;
    hydra_status status = *verdict;
    job_record job;
    if (verdict->code == HYDRA_OK && !hydra_call_is_cancelled(pending->call, &status) &&
        draft_job(pending->manager, pending->call, pending->spec, &job, &status)) {
        store_add_job(pending->manager->store, &job, pending->spec, pending->key, on_written,
                      pending);
    } else {
        finish(pending, NULL, &status);
    }
}

void submit_spec(manager *manager, hydra_call *call, submission wanted, submission_callback *done,
                 void *context) {
    hydra_status status;
    completed_spec completed;
    job_record job;
    job_record earlier;
    rank_array ranks;
    if (!images_complete_spec(manager, access_user(call), wanted.spec, &completed, &status) ||
        !gang_complete_spec(&completed.spec, &ranks, &status) ||
        !draft_job(manager, call, &completed.spec, &job, &status)) {
        done(NULL, &status, context);
        return;
    }
    completed.spec.virtual_cluster = wanted.virtual_cluster ? wanted.virtual_cluster : "";
    pending *kept = allocate(1, sizeof *kept);
    *kept = (pending){manager, call, wanted.key, copy_message(&completed.spec.base), done, context};
    if (filter_is_installed(manager) &&
        !store_find_job(manager->store, wanted.key, &earlier, NULL)) {
        filter_ask(manager, call, &job, kept->spec, on_filtered, kept);
    } else {
        store_add_job(manager->store, &job, kept->spec, wanted.key, on_written, kept);
    }
}
