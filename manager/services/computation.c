/* The Computation service: the calls that change a job. Each answers once its change is on disk. */
#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "manager/access.h"
#include "manager/accounting/filter.h"
#include "manager/accounting/meter.h"
#include "manager/archives.h"
#include "manager/array.h"
#include "manager/images.h"
#include "manager/jobs.h"
#include "manager/people/lookup.h"
#include "manager/scheduler/requirements.h"
#include "manager/services/jobs.h"

#define SHOWN_COMMAND_SIZE 80

/* A call that waits for its change to a job to reach the disk. */
typedef struct pending {
    manager *manager;
    hydra_call *call;
    request_key key;
    int64_t job;
    completed_spec *submitted; /* or NULL */
} pending;

static pending *keep(pending value) {
    pending *kept = allocate(1, sizeof *kept);
    *kept = value;
    return kept;
}

/* Every call that ends here has a Job as its reply. */
static void answer(pending *pending, const hydra_status *written, bool is_new) {
    hydra_status status = *written;
    job_record record;
    if (written->code == HYDRA_OK &&
        jobs_refresh(pending->manager, pending->job, is_new, &record, &status)) {
        job_view view;
        view_job(pending->manager, &record, &view);
        hydra_stub_reply(pending->call, &view.job.base);
    } else {
        fail_call(pending->call, &status);
    }
    free(pending->submitted);
    free(pending);
}

/* A request id that is taken means that the change was made before. */
static void on_changed(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    answer(context, written->code == HYDRA_ALREADY_EXISTS ? &(hydra_status){HYDRA_OK, ""} : written,
           false);
}

/* ---- Submitting ---- */

static void on_submitted(const hydra_status *written, int64_t id, void *context) {
    pending *pending = context;
    hydra_status status = *written;
    job_record earlier;
    pending->job = id;
    if (written->code == HYDRA_ALREADY_EXISTS &&
        store_find_job(pending->manager->store, pending->key, &earlier, &status)) {
        pending->job = earlier.id;
        status.code = HYDRA_OK;
    }
    answer(pending, &status, written->code == HYDRA_OK);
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

static bool check_room(const manager *manager, hydra_status *status) {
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
    if (!check_room(manager, status) || !check_job_spec(manager, call, spec, status) ||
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
    const Hydra__V1__JobSpec *spec = &pending->submitted->spec;
    hydra_status status = *verdict;
    job_record job;
    if (verdict->code == HYDRA_OK && !hydra_call_is_cancelled(pending->call, &status) &&
        draft_job(pending->manager, pending->call, spec, &job, &status)) {
        store_add_job(pending->manager->store, &job, spec, pending->key, on_submitted, pending);
    } else {
        answer(pending, &status, false);
    }
}

static void submit_job(hydra_v1_computation_submit_job_call *call,
                       const Hydra__V1__SubmitJobRequest *request, void *state) {
    manager *manager = state;
    hydra_status status;
    request_key key;
    job_record job;
    job_record earlier;
    completed_spec *submitted = allocate(1, sizeof *submitted);
    const Hydra__V1__JobSpec *spec = &submitted->spec;
    if (!images_complete_spec(manager, access_user(call->base), request->spec, submitted,
                              &status) ||
        !draft_job(manager, call->base, spec, &job, &status)) {
        fail_call(call->base, &status);
        free(submitted);
    } else if (!accept_request_id(call->base, request->request_id, &key)) {
        free(submitted);
    } else {
        pending *pending = keep((struct pending){manager, call->base, key, 0, submitted});
        if (filter_is_installed(manager) && !store_find_job(manager->store, key, &earlier, NULL)) {
            filter_ask(manager, call->base, &job, spec, on_filtered, pending);
        } else {
            store_add_job(manager->store, &job, spec, key, on_submitted, pending);
        }
    }
}

static void add_tasks(hydra_v1_computation_add_tasks_call *call,
                      const Hydra__V1__AddTasksRequest *request, void *state) {
    manager *manager = state;
    job_record job;
    hydra_status status;
    if (find_callers_job(manager, call->base, request->job_id, &job, &status) &&
        check_may_add_work(manager, call->base, &job, &status) &&
        check_new_tasks(manager, request, &job, &status)) {
        store_add_tasks(manager->store, request, on_changed,
                        keep((pending){.manager = manager, .call = call->base, .job = job.id}));
    } else {
        fail_call(call->base, &status);
    }
}

/* ---- Later changes ---- */

static void cancel_job(hydra_v1_computation_cancel_job_call *call,
                       const Hydra__V1__CancelJobRequest *request, void *state) {
    manager *manager = state;
    job_record job;
    if (accept_job(manager, call->base, request->job_id, &job)) {
        char *running = meter_list_running(jobs_find(manager, job.id));
        store_cancel_job(manager->store, job.id, running, on_changed,
                         keep((pending){.manager = manager, .call = call->base, .job = job.id}));
        free(running);
    }
}

static bool check_is_whole(const manager *manager, const job_record *job, hydra_status *status) {
    if (!job->is_cut_short) {
        return true;
    }
    Hydra__V1__JobSpec *spec = store_get_job_spec(manager->store, job->id, status);
    bool ok = spec && (!spec->waits_for_seal ||
                       hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                        "job %" PRId64 " was stopped before all its tasks were "
                                        "added, so it cannot start: submit it again",
                                        job->id));
    hydra_message_free(spec);
    return ok;
}

static void retry_job(hydra_v1_computation_retry_job_call *call,
                      const Hydra__V1__RetryJobRequest *request, void *state) {
    manager *manager = state;
    job_record job;
    hydra_status status;
    request_key key;
    if (!find_callers_job(manager, call->base, request->job_id, &job, &status) ||
        !check_may_add_work(manager, call->base, &job, &status) || !check_room(manager, &status) ||
        !check_is_whole(manager, &job, &status) || !site_check_project(manager, &job, &status) ||
        (request->unit[0] && !archives_claim(manager, job.owner, request->unit, &status))) {
        fail_call(call->base, &status);
    } else if (accept_request_id(call->base, request->request_id, &key)) {
        store_retry_job(manager->store, job.id, request->unit, key.id, on_changed,
                        keep((pending){manager, call->base, key, job.id, NULL}));
    }
}

static void refuse_to_forget(hydra_call *call, int64_t job) {
    hydra_call_fail(call, HYDRA_FAILED_PRECONDITION,
                    "job %" PRId64 " is active: wait for it, or cancel it first", job);
}

static void on_forgotten(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    hydra_status status = *written;
    job_record job;
    if (written->code == HYDRA_OK &&
        jobs_refresh(pending->manager, pending->job, false, &job, &status)) {
        refuse_to_forget(pending->call, job.id);
    } else if (status.code == HYDRA_NOT_FOUND) {
        Hydra__V1__ForgetJobResponse reply = HYDRA__V1__FORGET_JOB_RESPONSE__INIT;
        hydra_stub_reply(pending->call, &reply.base);
    } else {
        fail_call(pending->call, &status);
    }
    free(pending);
}

static void forget_job(hydra_v1_computation_forget_job_call *call,
                       const Hydra__V1__ForgetJobRequest *request, void *state) {
    manager *manager = state;
    job_record job;
    if (!accept_job(manager, call->base, request->job_id, &job)) {
        return;
    }
    if (job.ended_ms == 0) {
        refuse_to_forget(call->base, job.id);
    } else {
        store_forget_job(manager->store, job.id, on_forgotten,
                         keep((pending){.manager = manager, .call = call->base, .job = job.id}));
    }
}

void computation_serve(manager *manager) {
    static const hydra_v1_computation_handlers handlers = {
        .submit_job = submit_job,
        .add_tasks = add_tasks,
        .get_job = handle_get_job,
        .list_jobs = handle_list_jobs,
        .cancel_job = cancel_job,
        .retry_job = retry_job,
        .forget_job = forget_job,
        .wait_job = handle_wait_job,
        .watch_job = handle_watch_job,
        .list_results = handle_list_results,
        .read_result = handle_read_result,
        .get_settings = handle_get_settings,
        .change_settings = handle_change_settings,
    };
    hydra_v1_computation_serve(manager->server, &handlers, manager);
}
