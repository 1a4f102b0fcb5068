/* Starting an overdue task on another node as well, and as a last resort on its client's machine.
 */
#include "manager/placing/timeliness.h"

#include <inttypes.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/array.h"
#include "manager/attempt.h"
#include "manager/placing/dispatch.h"
#include "manager/placing/need.h"

#define CHECK_INTERVAL_MS 200

/* Or else a task that is slow to fail would be copied for ever. */
#define MOST_COPIES 2

#define MEAN_TIMES_UNTIL_OVERDUE 2
#define LEAST_ESTIMATE_MS 1000

static bool has_opted_in(const job *job) {
    return hydra__v1__job_spec__has_overdue_ms(job->spec) && !job->run;
}

void timeliness_refresh(job *job) {
    dispatch *dispatch = job->manager->dispatch;
    bool is_timely = !job->is_over && (job->fallback || (has_opted_in(job) && job->running_count));
    if (is_timely && !job->is_timely) {
        LIST_INSERT_HEAD(&dispatch->timely_jobs, job, timely_link);
        if (!evtimer_pending(dispatch->timeliness_timer, NULL)) {
            timer_start(dispatch->timeliness_timer, CHECK_INTERVAL_MS);
        }
    } else if (!is_timely && job->is_timely) {
        LIST_REMOVE(job, timely_link);
    }
    job->is_timely = is_timely;
}

/* ---- The client's machine ---- */

static bool fallback_has_room(job *job, device_set *devices) {
    if (!job->fallback || !need_is_met_by(job, job->fallback, NULL)) {
        return false;
    }
    capacity usable = standing_usable(job->fallback);
    *devices = pick_devices(&job->demand, &usable, &usable.free);
    return find_shortage(&job->demand, &usable, &usable.free) == NO_SHORTAGE;
}

static void note_whether_stranded(job *job, int64_t now_ms) {
    if (!job->fallback || need_can_be_met(job)) {
        job->stranded_since_ms = 0;
    } else if (job->stranded_since_ms == 0) {
        job->stranded_since_ms = now_ms;
    }
}

/* Nodes get a lease's time to come back. A run's client offers its machine only when it is due. */
static void start_stranded_tasks(job *job, int64_t now_ms) {
    bool is_due = job->run || (job->stranded_since_ms != 0 &&
                               now_ms - job->stranded_since_ms >= job->manager->lease_ms);
    device_set devices;
    for (int tries = is_due && job->fallback ? job->fallback->cpus : 0; tries > 0; tries--) {
        if (job_count_startable(job) <= 0 || !fallback_has_room(job, &devices) ||
            !dispatch_task(job, job->fallback, devices)) {
            return;
        }
    }
}

/* ---- Overdue tasks ---- */

static int64_t time_allowed_ms(const job *job) {
    const job_record *record = &job->record;
    if (job->spec->overdue_ms > 0) {
        return job->spec->overdue_ms;
    }
    if (record->finished_count == record->failed_count) {
        return INT64_MAX;
    }
    int64_t estimate_ms = record->total_wall_ms / record->finished_count * MEAN_TIMES_UNTIL_OVERDUE;
    return estimate_ms > LEAST_ESTIMATE_MS ? estimate_ms : LEAST_ESTIMATE_MS;
}

static bool is_overdue(const task *task, int64_t now_ms) {
    if (task->is_recording || task->copy_count >= MOST_COPIES) {
        return false;
    }
    for (const attempt *each = LIST_FIRST(&task->attempts); each;
         each = LIST_NEXT(each, task_link)) {
        if (each->node->channel && now_ms - each->monotonic_start_ms < time_allowed_ms(task->job)) {
            return false;
        }
    }
    return true;
}

static bool is_running_on(const task *task, const node *node) {
    const attempt *each = LIST_FIRST(&task->attempts);
    while (each && each->node != node) {
        each = LIST_NEXT(each, task_link);
    }
    return each != NULL;
}

static bool may_take_copy(size_t number, const void *context) {
    const task *task = context;
    const node *node = task->job->manager->dispatch->nodes[number];
    return !is_running_on(task, node) && !task_is_suspect(task);
}

/* The client's machine comes after an idle node, but the last copy is for it. */
static node *find_node_for_copy(const task *task, device_set *devices) {
    job *job = task->job;
    bool can_fall_back = fallback_has_room(job, devices) && !is_running_on(task, job->fallback);
    placement placement;
    if (!(can_fall_back && task->copy_count == MOST_COPIES - 1) &&
        scheduler_find_idle(job->need->lane, may_take_copy, task, &placement)) {
        *devices = placement.devices;
        return job->manager->dispatch->nodes[placement.node];
    }
    return can_fall_back ? job->fallback : NULL;
}

static void copy_if_possible(task *task) {
    job *job = task->job;
    device_set devices = 0;
    node *node = find_node_for_copy(task, &devices);
    hydra_status status;
    if (node && task_start(task, node, devices, &status)) {
        task->copy_count++;
        log_info("job %" PRId64 " task %" PRId64 " is overdue, and starts on %s as well",
                 job->record.id, array_task_id(job->spec, task->number), node->name);
        standing_refresh(node);
    }
}

/* A task that is copied moves to the end of the list, where it is no longer overdue. */
static void copy_overdue_tasks(job *job, int64_t now_ms) {
    for (task *each = TAILQ_FIRST(&job->started), *next; each && job_count_room(job) > 0;
         each = next) {
        next = TAILQ_NEXT(each, link);
        if (is_overdue(each, now_ms)) {
            copy_if_possible(each);
        }
    }
}

void timeliness_act(manager *manager) {
    dispatch *dispatch = manager->dispatch;
    bool is_due = dispatch->is_timeliness_due;
    dispatch->is_timeliness_due = false;
    int64_t now_ms = monotonic_ms();
    for (job *each = LIST_FIRST(&dispatch->timely_jobs); each;
         each = LIST_NEXT(each, timely_link)) {
        if (is_due) {
            note_whether_stranded(each, now_ms);
        }
        if (is_due && has_opted_in(each)) {
            copy_overdue_tasks(each, now_ms);
        }
        start_stranded_tasks(each, now_ms);
    }
}

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    manager *manager = context;
    if (!LIST_EMPTY(&manager->dispatch->timely_jobs)) {
        manager->dispatch->is_timeliness_due = true;
        dispatch_soon(manager);
        timer_start(manager->dispatch->timeliness_timer, CHECK_INTERVAL_MS);
    }
}

void timeliness_start(manager *manager) {
    manager->dispatch->timeliness_timer = must(evtimer_new(manager->loop.base, on_timer, manager));
}
