/* The Computation service: accepting, extending and cancelling jobs. */
#include <inttypes.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "manager/jobs.h"
#include "manager/placeholders.h"
#include "manager/services/services.h"

/* A call that waits for its change to a job to reach the disk. */
typedef struct pending {
    manager *manager;
    void *call;
    request_key key;
    int64_t job;
} pending;

static pending *keep(pending value) {
    pending *kept = allocate(1, sizeof *kept);
    *kept = value;
    return kept;
}

/* Frees `pending`, after bringing the scheduler up to date with the job as it now is. */
static bool settle(pending *pending, const hydra_status *written, Hydra__V1__Job *job,
                   hydra_status *status) {
    *status = *written;
    bool ok = written->code == HYDRA_OK &&
              store_get_job(pending->manager->store, pending->job, job, status);
    if (ok) {
        jobs_update(pending->manager, job);
    }
    free(pending);
    return ok;
}

static void finish_submit(const hydra_status *written, int64_t id, void *context) {
    pending *pending = context;
    hydra_v1_computation_submit_job_call *call = pending->call;
    store *store = pending->manager->store;
    hydra_status status = *written;
    Hydra__V1__Job job;
    bool ok = written->code == HYDRA_ALREADY_EXISTS
                  ? store_find_job(store, pending->key, &job, &status)
                  : written->code == HYDRA_OK && store_get_job(store, id, &job, &status);
    if (ok) {
        hydra_v1_computation_submit_job_reply(call, &job);
    } else {
        fail_call(call->base, &status);
    }
    free(pending);
}

static bool check_spec(const Hydra__V1__JobSpec *spec, hydra_status *status) {
    if (!spec) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "spec is missing");
    }
    if (!process_check(spec->process, status)) {
        return false;
    }
    if (spec->shell && spec->process->n_arguments != 1) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a shell job has one argument: the text to run");
    }
    return placeholders_check(spec, status);
}

static void submit_job(hydra_v1_computation_submit_job_call *call,
                       const Hydra__V1__SubmitJobRequest *request, void *state) {
    manager *manager = state;
    hydra_status status;
    request_key key;
    if (!check_spec(request->spec, &status)) {
        fail_call(call->base, &status);
    } else if (accept_request_id(call->base, request->request_id, &key)) {
        store_add_job(manager->store, request->spec, key, finish_submit,
                      keep((pending){.manager = manager, .call = call, .key = key}));
    }
}

static bool check_entries(const Hydra__V1__AddTasksRequest *request, hydra_status *status) {
    if (request->n_entries > BATCH_MAX_ENTRIES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "add at most %d tasks in one call",
                                BATCH_MAX_ENTRIES);
    }
    for (size_t i = 0; i < request->n_entries; i++) {
        if (request->entries[i].len > ENTRY_MAX_BYTES || bytes_hold_nul(request->entries[i])) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "entries[%zu] is longer than %d bytes, or holds a NUL", i,
                                    ENTRY_MAX_BYTES);
        }
    }
    return true;
}

static bool check_place(const Hydra__V1__AddTasksRequest *request, const Hydra__V1__Job *job,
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
    if (job->state == HYDRA__V1__JOB__STATE__CANCELLED) {
        return hydra_status_set(status, HYDRA_ABORTED, "job %" PRId64 " was cancelled", job->id);
    }
    if (job->sealed && last_task > job->task_count) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "job %" PRId64 " is sealed, and takes no more tasks", job->id);
    }
    return true;
}

static void finish_add(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    hydra_v1_computation_add_tasks_call *call = ((pending *)context)->call;
    hydra_status status;
    Hydra__V1__Job job;
    if (settle(context, written, &job, &status)) {
        hydra_v1_computation_add_tasks_reply(call, &job);
    } else {
        fail_call(call->base, &status);
    }
}

static void add_tasks(hydra_v1_computation_add_tasks_call *call,
                      const Hydra__V1__AddTasksRequest *request, void *state) {
    manager *manager = state;
    Hydra__V1__Job job;
    if (!accept_job(manager, call->base, request->job_id, &job)) {
        return;
    }
    hydra_status status;
    if (check_entries(request, &status) && check_place(request, &job, &status)) {
        store_add_tasks(manager->store, request, finish_add,
                        keep((pending){.manager = manager, .call = call, .job = job.id}));
    } else {
        fail_call(call->base, &status);
    }
}

static void get_job(hydra_v1_computation_get_job_call *call,
                    const Hydra__V1__GetJobRequest *request, void *state) {
    Hydra__V1__Job job;
    if (accept_job(state, call->base, request->job_id, &job)) {
        hydra_v1_computation_get_job_reply(call, &job);
    }
}

static void finish_cancel(const hydra_status *written, int64_t id, void *context) {
    (void)id;
    hydra_v1_computation_cancel_job_call *call = ((pending *)context)->call;
    hydra_status status;
    Hydra__V1__Job job;
    if (settle(context, written, &job, &status)) {
        hydra_v1_computation_cancel_job_reply(call, &job);
    } else {
        fail_call(call->base, &status);
    }
}

static void cancel_job(hydra_v1_computation_cancel_job_call *call,
                       const Hydra__V1__CancelJobRequest *request, void *state) {
    manager *manager = state;
    Hydra__V1__Job job;
    if (accept_job(manager, call->base, request->job_id, &job)) {
        store_cancel_job(manager->store, job.id, finish_cancel,
                         keep((pending){.manager = manager, .call = call, .job = job.id}));
    }
}

void computation_serve(manager *manager) {
    static const hydra_v1_computation_handlers handlers = {
        .submit_job = submit_job,
        .add_tasks = add_tasks,
        .get_job = get_job,
        .list_jobs = handle_list_jobs,
        .cancel_job = cancel_job,
        .watch_job = handle_watch_job,
    };
    hydra_v1_computation_serve(manager->server, &handlers, manager);
}
