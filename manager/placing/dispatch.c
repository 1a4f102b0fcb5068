/* Keeping the scheduler told of the nodes and jobs, and starting the tasks that it places. */
#include "manager/placing/dispatch.h"

#include <inttypes.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/batch/pools.h"
#include "manager/gangs/gang.h"
#include "manager/jobs.h"
#include "manager/placing/need.h"
#include "manager/placing/shares.h"
#include "manager/placing/timeliness.h"
#include "manager/reserving/reservations.h"
#include "manager/task.h"

/* More waits for the next turn of the loop, so that calls are answered meanwhile. */
#define PLACEMENTS_PER_TURN 256

#define READ_RETRY_MS 1000

/* Grading looks at every node, so a large cluster does not do it for each report. */
#define GRADED_NODES_PER_MS 20

/* ---- Changes ---- */

void dispatch_soon(manager *manager) {
    event_active(manager->dispatch->timer, EV_TIMEOUT, 0);
}

void dispatch_note_node(node *node) {
    if (!node->standing.is_noted) {
        node->standing.is_noted = true;
        LIST_INSERT_HEAD(&node->manager->dispatch->noted_nodes, node, standing.noted_link);
    }
    dispatch_soon(node->manager);
}

void dispatch_note_job(job *job) {
    if (!job->is_noted && !job->is_over) {
        job->is_noted = true;
        LIST_INSERT_HEAD(&job->manager->dispatch->noted_jobs, job, noted_link);
    }
    dispatch_soon(job->manager);
}

void dispatch_note_all_jobs(manager *manager) {
    for (size_t i = 0; i < manager->job_count; i++) {
        dispatch_note_job(manager->jobs[i]);
    }
}

void dispatch_start_afresh(manager *manager) {
    for (size_t i = 0; i < manager->job_count; i++) {
        need_release(manager->jobs[i]);
    }
    dispatch_note_all_jobs(manager);
}

static void unnote_job(job *job) {
    if (job->is_noted) {
        job->is_noted = false;
        LIST_REMOVE(job, noted_link);
    }
}

void dispatch_forget_job(job *job) {
    unnote_job(job);
    timeliness_refresh(job);
    need_release(job);
    dispatch_soon(job->manager);
}

static void tell_scheduler(dispatch *dispatch) {
    for (node *node; (node = LIST_FIRST(&dispatch->noted_nodes));) {
        LIST_REMOVE(node, standing.noted_link);
        node->standing.is_noted = false;
        standing_refresh(node);
    }
    for (job *job; (job = LIST_FIRST(&dispatch->noted_jobs));) {
        unnote_job(job);
        need_refresh(job);
        timeliness_refresh(job);
    }
}

void dispatch_catch_up(manager *manager) {
    dispatch *dispatch = manager->dispatch;
    tell_scheduler(dispatch);
    if (dispatch->has_stale_grades) {
        dispatch->has_stale_grades = false;
        dispatch->graded_ms = monotonic_ms();
        standings_regrade(manager);
    }
}

/* ---- A round ---- */

static bool follow_up(job *job, const hydra_status *status) {
    job_release_more_if_due(job);
    dispatch_note_job(job);
    tell_scheduler(job->manager->dispatch);
    if (status->code != HYDRA_OK) {
        log_error("cannot start a task of job %" PRId64 ": %s", job->record.id, status->message);
    }
    return status->code == HYDRA_OK;
}

bool dispatch_task(job *job, node *node, device_set devices) {
    hydra_status status = {HYDRA_OK, ""};
    task *task = job_count_startable(job) > 0 ? job_take_task(job, &status) : NULL;
    if (task) {
        task_start(task, node, devices, &status);
    }
    return follow_up(job, &status);
}

static bool carry_out(const dispatch *dispatch, const placement *placement) {
    job *job = placement->job->owner;
    if (!job->gang) {
        return dispatch_task(job, dispatch->nodes[placement->node], placement->devices);
    }
    hydra_status status;
    if (job_count_startable(job) <= 0 || gang_start(job->gang, placement->seats, &status)) {
        status.code = HYDRA_OK;
    }
    return follow_up(job, &status);
}

/* Returns how soon there must be another, or -1 if only a change calls for one. */
static int64_t run_round(manager *manager, int64_t now_ms) {
    dispatch *dispatch = manager->dispatch;
    shares_update(manager, now_ms);
    scheduler_begin_round(dispatch->scheduler, now_ms);
    placement placement;
    for (int count = 1; scheduler_next(dispatch->scheduler, &placement); count++) {
        if (!carry_out(dispatch, &placement)) {
            return READ_RETRY_MS;
        }
        if (count == PLACEMENTS_PER_TURN) {
            return 0;
        }
    }
    if (reservations_make_room(manager)) {
        return 0;
    }
    timeliness_act(manager);
    pools_review(manager);
    return LIST_EMPTY(&manager->stale_jobs) ? -1 : READ_RETRY_MS;
}

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    manager *manager = context;
    dispatch *dispatch = manager->dispatch;
    if (manager->stopping) {
        return;
    }
    jobs_refresh_changed(manager);
    int64_t now_ms = monotonic_ms();
    if (now_ms - dispatch->graded_ms >= (int64_t)manager->node_count / GRADED_NODES_PER_MS) {
        dispatch_catch_up(manager);
    }
    tell_scheduler(dispatch);
    int64_t delay_ms = run_round(manager, now_ms);
    tell_scheduler(dispatch);
    event_del(dispatch->timer);
    if (delay_ms >= 0) {
        timer_start(dispatch->timer, delay_ms);
    }
}

void dispatch_start(manager *manager) {
    manager->dispatch = allocate(1, sizeof *manager->dispatch);
    manager->dispatch->scheduler = scheduler_create();
    manager->dispatch->timer = must(evtimer_new(manager->loop.base, on_timer, manager));
    timeliness_start(manager);
}

void dispatch_destroy(dispatch *dispatch) {
    if (dispatch) {
        event_destroy(dispatch->timer);
        event_destroy(dispatch->timeliness_timer);
        shares_free(dispatch);
        scheduler_destroy(dispatch->scheduler);
        free(dispatch->nodes);
        free(dispatch);
    }
}
