/* The Computation service: the calls that change a job. Each answers once its change is on disk. */
#include <inttypes.h>

#include "cluster/program/memory.h"
#include "manager/accounting/filter.h"
#include "manager/accounting/meter.h"
#include "manager/archives.h"
#include "manager/jobs.h"
#include "manager/people/lookup.h"
#include "manager/services/jobs.h"

/* A call that waits for its change to a job to reach the disk. */
typedef struct pending {
    manager *manager;
    hydra_call *call;
    int64_t job;
} pending;

static pending *keep(pending value) {
    pending *kept = allocate(1, sizeof *kept);
    *kept = value;
    return kept;
}

static void reply_with_job(const pending *pending, const job_record *record) {
    job_view view;
    view_job(pending->manager, record, &view);
    hydra_stub_reply(pending->call, &view.job.base);
}

/* A request id that is taken means that the change was made before. */
static void on_changed(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    pending *pending = context;
    hydra_status status = *written;
    job_record record;
    if ((written->code == HYDRA_OK || written->code == HYDRA_ALREADY_EXISTS) &&
        jobs_refresh(pending->manager, pending->job, false, &record, &status)) {
        reply_with_job(pending, &record);
    } else {
        fail_call(pending->call, &status);
    }
    free(pending);
}

/* ---- Submitting ---- */

static void on_submitted(const job_record *job, const hydra_status *status, void *context) {
    pending *pending = context;
    if (job) {
        reply_with_job(pending, job);
    } else {
        fail_call(pending->call, status);
    }
    free(pending);
}

static void submit_job(hydra_v1_computation_submit_job_call *call,
                       const Hydra__V1__SubmitJobRequest *request, void *state) {
    submission wanted = {.spec = request->spec};
    if (accept_request_id(call->base, request->request_id, &wanted.key)) {
        submit_spec(state, call->base, wanted, on_submitted,
                    keep((pending){.manager = state, .call = call->base}));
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

static bool check_can_revive(const manager *manager, const job_record *job, hydra_status *status) {
    if (job->ended_ms == 0 && !job->is_cut_short) {
        return true;
    }
    Hydra__V1__JobSpec *spec = store_get_job_spec(manager->store, job->id, status);
    bool ok = spec != NULL;
    if (ok && job->is_cut_short && spec->waits_for_seal) {
        ok = hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                              "job %" PRId64 " was stopped before all its tasks were added, so it "
                              "cannot start: submit it again",
                              job->id);
    } else if (ok && spec->virtual_cluster[0]) {
        ok = hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                              "job %" PRId64 " is a virtual cluster that has ended: create another",
                              job->id);
    }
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
        !check_may_add_work(manager, call->base, &job, &status) ||
        !check_room_for_job(manager, &status) || !check_can_revive(manager, &job, &status) ||
        !site_check_project(manager, &job, &status) ||
        (request->unit[0] && !archives_claim(manager, job.owner, request->unit, &status))) {
        fail_call(call->base, &status);
    } else if (accept_request_id(call->base, request->request_id, &key)) {
        store_retry_job(manager->store, job.id, request->unit, key.id, on_changed,
                        keep((pending){manager, call->base, job.id}));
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
        .watch_ranks = handle_watch_ranks,
        .list_results = handle_list_results,
        .read_result = handle_read_result,
        .get_settings = handle_get_settings,
        .change_settings = handle_change_settings,
    };
    hydra_v1_computation_serve(manager->server, &handlers, manager);
}
