/* The jobs that have tasks to run, and the dispatching of those tasks. */
#include "manager/jobs.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/scheduler/scheduler.h"
#include "manager/services/services.h"
#include "manager/task.h"

/* More waits for the next turn of the loop, so that calls are answered meanwhile. */
#define PLACEMENTS_PER_TURN 256

#define READ_RETRY_MS 1000

/* ---- The list ---- */

/* The index of the job with this id, or of the place where it belongs. */
static size_t find_place(const manager *manager, int64_t id) {
    size_t place = 0;
    while (place < manager->job_count && manager->jobs[place]->id < id) {
        place++;
    }
    return place;
}

static job *find_job(const manager *manager, int64_t id) {
    size_t place = find_place(manager, id);
    return place < manager->job_count && manager->jobs[place]->id == id ? manager->jobs[place]
                                                                        : NULL;
}

static void add_job(manager *manager, const Hydra__V1__Job *record) {
    job *job = allocate(1, sizeof *job);
    job->manager = manager;
    job->id = record->id;
    job->task_count = record->task_count;
    job->waiting_count = record->task_count - record->finished_count;
    TAILQ_INIT(&job->lost);
    TAILQ_INIT(&job->started);

    size_t place = find_place(manager, job->id);
    manager->jobs = grow(manager->jobs, manager->job_count, sizeof job);
    memmove(manager->jobs + place + 1, manager->jobs + place,
            (manager->job_count++ - place) * sizeof job);
    manager->jobs[place] = job;
}

static void destroy_tasks(task_list *list) {
    for (task *next = TAILQ_FIRST(list); next;) {
        task *task = next;
        next = TAILQ_NEXT(task, link);
        task_destroy(task);
    }
    TAILQ_INIT(list);
}

static void destroy_job(job *job) {
    destroy_tasks(&job->lost);
    destroy_tasks(&job->started);
    hydra_message_free(job->spec);
    free(job);
}

static void drop_idle_jobs(manager *manager) {
    size_t kept = 0;
    for (size_t i = 0; i < manager->job_count; i++) {
        job *job = manager->jobs[i];
        if (job->waiting_count == 0 && job->started_count == 0) {
            destroy_job(job);
        } else {
            manager->jobs[kept++] = job;
        }
    }
    manager->job_count = kept;
}

/* ---- Dispatching ---- */

static task *take_task(job *job, hydra_status *status) {
    task *task = TAILQ_FIRST(&job->lost);
    if (task) {
        TAILQ_REMOVE(&job->lost, task, link);
        return task;
    }
    store *store = job->manager->store;
    if (!job->spec) {
        job->spec = store_get_job_spec(store, job->id, status);
    }
    attempt_id last;
    char *entry = job->spec
                      ? store_next_unfinished_task(store, job->id, job->last_taken, &last, status)
                      : NULL;
    if (!entry) {
        return NULL;
    }
    job->last_taken = last.task;
    return task_create(job, last, entry);
}

static bool start_task(job *job, node *node) {
    hydra_status status;
    task *task = take_task(job, &status);
    if (!task) {
        log_error("cannot read job %" PRId64 "'s next task: %s", job->id, status.message);
        return false;
    }
    job->waiting_count--;
    job->started_count++;
    TAILQ_INSERT_TAIL(&job->started, task, link);
    task_start(task, node);
    return true;
}

static size_t decide(const manager *manager, placement placements[PLACEMENTS_PER_TURN]) {
    scheduler_view view = {
        .nodes = allocate(manager->node_count, sizeof(scheduler_node)),
        .node_count = manager->node_count,
        .jobs = allocate(manager->job_count, sizeof(scheduler_job)),
        .job_count = manager->job_count,
    };
    for (size_t i = 0; i < view.node_count; i++) {
        const node *node = manager->nodes[i];
        view.nodes[i].free_cpus = node->channel ? node->cpus - node->busy_cpus : 0;
    }
    for (size_t i = 0; i < view.job_count; i++) {
        const job *job = manager->jobs[i];
        view.jobs[i] = (scheduler_job){job->waiting_count, job->started_count};
    }
    size_t count = schedule(&view, placements, PLACEMENTS_PER_TURN);
    free(view.nodes);
    free(view.jobs);
    return count;
}

static void dispatch(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    manager *manager = context;
    drop_idle_jobs(manager);
    if (manager->stopping || manager->job_count == 0) {
        return;
    }
    placement placements[PLACEMENTS_PER_TURN];
    size_t count = decide(manager, placements);
    for (size_t i = 0; i < count; i++) {
        if (!start_task(manager->jobs[placements[i].job], manager->nodes[placements[i].node])) {
            timer_start(manager->dispatch_timer, READ_RETRY_MS);
        }
    }
    if (count == PLACEMENTS_PER_TURN && !evtimer_pending(manager->dispatch_timer, NULL)) {
        jobs_dispatch_soon(manager);
    }
}

void jobs_dispatch_soon(manager *manager) {
    timer_start(manager->dispatch_timer, 0);
}

/* ---- Changes ---- */

void job_retire(job *job, task *task) {
    TAILQ_REMOVE(&job->started, task, link);
    job->started_count--;
    task_destroy(task);
    watchers_wake(job->manager, job->id);
    jobs_dispatch_soon(job->manager);
}

void job_requeue(job *job, task *task) {
    if (job->cancelled) {
        job_retire(job, task);
        return;
    }
    TAILQ_REMOVE(&job->started, task, link);
    TAILQ_INSERT_TAIL(&job->lost, task, link);
    job->started_count--;
    job->waiting_count++;
    jobs_dispatch_soon(job->manager);
}

static void cancel_job(job *job) {
    job->cancelled = true;
    job->waiting_count = 0;
    destroy_tasks(&job->lost);
    for (task *task = TAILQ_FIRST(&job->started); task; task = TAILQ_NEXT(task, link)) {
        task_cancel(task);
    }
}

void jobs_update(manager *manager, const Hydra__V1__Job *record) {
    job *job = find_job(manager, record->id);
    if (record->state == HYDRA__V1__JOB__STATE__CANCELLED) {
        if (job) {
            cancel_job(job);
        }
    } else if (job) {
        job->waiting_count += record->task_count - job->task_count;
        job->task_count = record->task_count;
    } else if (record->finished_count < record->task_count) {
        add_job(manager, record);
    }
    watchers_wake(manager, record->id);
    jobs_dispatch_soon(manager);
}

bool jobs_load(manager *manager, hydra_status *status) {
    manager->dispatch_timer = must(evtimer_new(manager->loop.base, dispatch, manager));
    Hydra__V1__Job record = HYDRA__V1__JOB__INIT;
    while (store_next_unfinished_job(manager->store, record.id, &record, status)) {
        add_job(manager, &record);
    }
    return status->code == HYDRA_NOT_FOUND;
}

void jobs_free(manager *manager) {
    for (size_t i = 0; i < manager->job_count; i++) {
        destroy_job(manager->jobs[i]);
    }
    free(manager->jobs);
    event_destroy(manager->dispatch_timer);
}
