/* Computation.GetJob and ListJobs. */
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/array.h"
#include "manager/attempt.h"
#include "manager/jobs.h"
#include "manager/services/accounting.h"
#include "manager/services/jobs.h"

#define LONGEST_LISTING 100

/* ---- One job ---- */

typedef struct job_details {
    Hydra__V1__RunningTask running[LONGEST_LISTING];
    Hydra__V1__RunningTask *running_list[LONGEST_LISTING];
    Hydra__V1__BuildFailure *build_failures[LONGEST_LISTING];
} job_details;

static void add_running(const job *job, Hydra__V1__Job *shown, job_details *details) {
    shown->running = details->running_list;
    for (const task *task = TAILQ_FIRST(&job->started); task && shown->n_running < LONGEST_LISTING;
         task = TAILQ_NEXT(task, link)) {
        if (job->gang && LIST_FIRST(&task->attempts)->outcome) {
            continue;
        }
        for (const attempt *attempt = LIST_FIRST(&task->attempts);
             attempt && !attempt->outcome && shown->n_running < LONGEST_LISTING;
             attempt = LIST_NEXT(attempt, task_link)) {
            Hydra__V1__RunningTask *running = &details->running[shown->n_running];
            hydra__v1__running_task__init(running);
            running->task_id = array_task_id(job->spec, task->number);
            running->node = attempt->node->name;
            running->attempt = attempt->key.number;
            running->started_ms = attempt->started_ms;
            running->acceleration = attempt_acceleration(attempt);
            shown->running[shown->n_running++] = running;
        }
    }
}

static void add_build_failures(store *store, Hydra__V1__Job *shown, job_details *details) {
    shown->build_failures = details->build_failures;
    Hydra__V1__BuildFailure *next = NULL;
    while (shown->n_build_failures < LONGEST_LISTING &&
           (next = store_next_build_failure(store, shown->id, next ? next->node : "", NULL))) {
        shown->build_failures[shown->n_build_failures++] = next;
    }
}

static bool find_newest(manager *manager, const hydra_call *call, job_record *job,
                        hydra_status *status) {
    if (store_newest_job(manager->store, access_user(call), job, status)) {
        return true;
    }
    return status->code == HYDRA_NOT_FOUND &&
           hydra_status_set(status, HYDRA_NOT_FOUND, "you have no jobs");
}

void handle_get_job(hydra_v1_computation_get_job_call *call,
                    const Hydra__V1__GetJobRequest *request, void *state) {
    manager *manager = state;
    job_record record;
    hydra_status status;
    bool is_found = request->job_id == 0
                        ? find_newest(manager, call->base, &record, &status)
                        : find_visible_job(manager, call->base, request->job_id, &record, &status);
    Hydra__V1__JobSpec *spec =
        is_found ? store_get_job_spec(manager->store, record.id, &status) : NULL;
    char *nodes = spec ? store_get_job_nodes(manager->store, record.id, &status) : NULL;
    message_list pools = {0};
    if (!nodes || !store_list_job_pools(manager->store, record.id, &pools, &status)) {
        message_list_free(&pools);
        free(nodes);
        hydra_message_free(spec);
        fail_call(call->base, &status);
        return;
    }
    job_view view;
    job_details details;
    view_job(manager, &record, &view);
    view.job.spec = spec;
    view.job.nodes = nodes;
    view.job.pools = (Hydra__V1__Job__PoolPart **)pools.items;
    view.job.n_pools = pools.count;
    spec->unit = record.unit;
    const job *active = jobs_find(manager, record.id);
    if (active) {
        add_running(active, &view.job, &details);
    }
    add_build_failures(manager->store, &view.job, &details);
    hydra_v1_computation_get_job_reply(call, &view.job);
    for (size_t i = 0; i < view.job.n_build_failures; i++) {
        hydra_message_free(details.build_failures[i]);
    }
    message_list_free(&pools);
    hydra_message_free(spec);
    free(nodes);
}

/* ---- A list ---- */

static bool choose_state(const Hydra__V1__ListJobsRequest *request, Hydra__V1__Job__State *state,
                         hydra_status *status) {
    *state = request->only_active ? HYDRA__V1__JOB__STATE__ACTIVE : request->state;
    if ((unsigned)request->state > HYDRA__V1__JOB__STATE__CANCELLED) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "there is no such state of a job");
    }
    return request->state == HYDRA__V1__JOB__STATE__STATE_UNSPECIFIED || request->state == *state ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "ask for the active jobs or for those in another state, not both");
}

static void reply_with_page(manager *manager, hydra_v1_computation_list_jobs_call *call,
                            const job_page *page) {
    job_view *views = allocate(JOB_PAGE_SIZE, sizeof *views);
    Hydra__V1__Job *jobs[JOB_PAGE_SIZE];
    for (size_t i = 0; i < page->count; i++) {
        view_job(manager, &page->jobs[i], &views[i]);
        jobs[i] = &views[i].job;
    }
    Hydra__V1__ListJobsResponse reply = HYDRA__V1__LIST_JOBS_RESPONSE__INIT;
    reply.jobs = jobs;
    reply.n_jobs = page->count;
    reply.has_older = page->has_older;
    hydra_v1_computation_list_jobs_reply(call, &reply);
    free(views);
}

void handle_list_jobs(hydra_v1_computation_list_jobs_call *call,
                      const Hydra__V1__ListJobsRequest *request, void *state) {
    manager *manager = state;
    record_filter filter = {.before_id = request->before_id};
    Hydra__V1__Job__State wanted;
    hydra_status status;
    job_page *page = allocate(1, sizeof *page);
    if (choose_state(request, &wanted, &status) &&
        narrow_filter(manager, call->base, request->user, request->project, &filter, &status) &&
        store_list_jobs(manager->store, &filter, wanted, page, &status)) {
        reply_with_page(manager, call, page);
    } else {
        fail_call(call->base, &status);
    }
    free(page);
}
