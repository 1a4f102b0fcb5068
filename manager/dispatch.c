/* Showing the nodes and jobs to the scheduler, and starting the tasks that it places. */
#include <inttypes.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/attempt.h"
#include "manager/jobs.h"
#include "manager/scheduler/scheduler.h"

/* More waits for the next turn of the loop, so that calls are answered meanwhile. */
#define PLACEMENTS_PER_TURN 256

#define READ_RETRY_MS 1000

static bool suits(size_t job, size_t node, const void *context) {
    const manager *manager = context;
    return job_suits(manager->jobs[job], manager->nodes[node]);
}

static size_t decide(manager *manager, placement placements[PLACEMENTS_PER_TURN]) {
    scheduler_view view = {
        .nodes = allocate(manager->node_count, sizeof(scheduler_node)),
        .node_count = manager->node_count,
        .suits = suits,
        .context = manager,
    };
    bool has_free_cpu = false;
    manager->offered_cpus = 0;
    for (size_t i = 0; i < view.node_count; i++) {
        const node *node = manager->nodes[i];
        view.nodes[i].free_cpus = lease_free_cpus(node);
        has_free_cpu |= view.nodes[i].free_cpus > 0;
        manager->offered_cpus += node->channel ? node->cpus : 0;
    }
    view.job_count = has_free_cpu ? manager->job_count : 0;
    view.jobs = allocate(view.job_count, sizeof(scheduler_job));
    for (size_t i = 0; i < view.job_count; i++) {
        const job *job = manager->jobs[i];
        view.jobs[i] = (scheduler_job){job_count_startable(job), job->running_count,
                                       job->spec->priority, job_is_choosy(job)};
    }
    size_t count = schedule(&view, placements, PLACEMENTS_PER_TURN);
    free(view.nodes);
    free(view.jobs);
    return count;
}

/* Returns whether the CPU was taken. An earlier placement may have changed what suits the node. */
static bool start_task(job *job, node *node, hydra_status *status) {
    status->code = HYDRA_OK;
    task *task = job_suits(job, node) ? job_take_task(job, status) : NULL;
    bool started = task && task_start(task, node, status);
    job_release_more_if_due(job);
    return started;
}

static void dispatch(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    manager *manager = context;
    if (manager->stopping) {
        return;
    }
    jobs_refresh_changed(manager);
    event_del(manager->dispatch_timer);
    placement placements[PLACEMENTS_PER_TURN];
    size_t count = manager->job_count > 0 ? decide(manager, placements) : 0;
    bool has_more = count == PLACEMENTS_PER_TURN;
    bool has_failed = manager->has_stale_jobs;
    for (size_t i = 0; i < count; i++) {
        job *job = manager->jobs[placements[i].job];
        hydra_status status;
        has_more |= !start_task(job, manager->nodes[placements[i].node], &status);
        if (status.code != HYDRA_OK && !has_failed) {
            log_error("cannot start a task of job %" PRId64 ": %s", job->record.id, status.message);
            has_failed = true;
        }
    }
    if (has_failed || has_more) {
        timer_start(manager->dispatch_timer, has_failed ? READ_RETRY_MS : 0);
    }
}

void dispatch_start(manager *manager) {
    manager->dispatch_timer = must(evtimer_new(manager->loop.base, dispatch, manager));
}

void jobs_dispatch_soon(manager *manager) {
    event_active(manager->dispatch_timer, EV_TIMEOUT, 0);
}
