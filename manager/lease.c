/* Nodes' leases. */
#include "manager/lease.h"

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "manager/absence.h"
#include "manager/attempt.h"
#include "manager/gangs/gang.h"
#include "manager/guests/guest.h"
#include "manager/jobs.h"

/* A node may take longer to notice that the manager is back than to reconnect. */
#define LEASES_AFTER_RESTART 3

#define SECOND_TRY_MS 1000
#define RELEASE_DELAY_MS 100

/* While results cannot be written, a node holds this many beyond its running tasks. */
#define MOST_UNRECORDED_ATTEMPTS 256

static void start_timer(node *node, struct event **timer, event_callback_fn run, int64_t delay_ms) {
    if (!*timer) {
        *timer = must(evtimer_new(node->manager->loop.base, run, node));
    }
    timer_start(*timer, delay_ms);
}

static bool is_pending(const struct event *timer) {
    return timer && evtimer_pending(timer, NULL);
}

void lease_free(lease *lease) {
    absence_free(lease->absence);
    event_destroy(lease->expiry);
    event_destroy(lease->second_try);
    event_destroy(lease->release_timer);
    free(lease->released_ids);
}

bool lease_is_held(const node *node) {
    return node->lease.is_held;
}

bool lease_takes_tasks(const node *node) {
    const lease *lease = &node->lease;
    return node->channel && !node_is_emptying(node) && lease->is_on_disk && !lease->is_paused &&
           lease->attempt_count < node->cpus + MOST_UNRECORDED_ATTEMPTS;
}

/* ---- Releasing attempts ---- */

static void on_released(const Hydra__V1__ReleaseAttemptsResponse *reply, const hydra_status *status,
                        void *context) {
    node *node = context;
    /* A node that has lost its connection shows the attempts again when it attaches. */
    if (!reply && status->code != HYDRA_UNAVAILABLE && status->code != HYDRA_CANCELLED) {
        node_detach(node, status->message);
    }
}

static void send_releases(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    node *node = context;
    Hydra__V1__ReleaseAttemptsRequest request = HYDRA__V1__RELEASE_ATTEMPTS_REQUEST__INIT;
    request.ids = node->lease.released_ids;
    request.n_ids = node->lease.released_count;
    hydra_status status;
    if (node->channel && !hydra_v1_node_tasks_release_attempts_async(node->channel, &request, NULL,
                                                                     on_released, node, &status)) {
        on_released(NULL, &status, node);
    }
    free(node->lease.released_ids);
    node->lease.released_ids = NULL;
    node->lease.released_count = 0;
}

void lease_release_attempt(node *node, uint64_t id, bool is_running) {
    lease *lease = &node->lease;
    if (!node->channel) {
        return;
    }
    lease->released_ids = grow(lease->released_ids, lease->released_count, sizeof id);
    lease->released_ids[lease->released_count++] = id;
    if (is_running || !is_pending(lease->release_timer)) {
        start_timer(node, &lease->release_timer, send_releases, is_running ? 0 : RELEASE_DELAY_MS);
    }
}

/* ---- Trying again ---- */

static void resume_all(node *node) {
    for (attempt *each = LIST_FIRST(&node->lease.attempts); each;
         each = LIST_NEXT(each, node_link)) {
        attempt_resume(each);
    }
}

static void try_again(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    node *node = context;
    node->lease.is_paused = false;
    resume_all(node);
    dispatch_note_node(node);
}

void lease_resume_later(node *node) {
    if (!is_pending(node->lease.second_try)) {
        start_timer(node, &node->lease.second_try, try_again, SECOND_TRY_MS);
    }
}

void lease_pause(node *node, const char *problem) {
    if (problem[0] && !node->problem[0]) {
        log_warning("%s cannot run tasks, and will be tried again: %s", node->name, problem);
    }
    escape_text(problem, node->problem, sizeof node->problem);
    node->lease.is_paused = true;
    dispatch_note_node(node);
    lease_resume_later(node);
}

/* ---- Losing the lease ---- */

static attempt *find_attempt(const node *node, uint64_t id) {
    attempt *each = LIST_FIRST(&node->lease.attempts);
    while (each && each->key.id != id) {
        each = LIST_NEXT(each, node_link);
    }
    return each;
}

static bool is_known(uint64_t attempt_id, void *context) {
    const manager *manager = context;
    for (size_t i = 0; i < manager->node_count; i++) {
        if (find_attempt(manager->nodes[i], attempt_id)) {
            return true;
        }
    }
    return false;
}

static void stop_waiting(node *node) {
    manager *manager = node->manager;
    if (node->lease.expiry) {
        event_del(node->lease.expiry);
    }
    if (node->lease.is_awaited && --manager->awaited_node_count == 0) {
        gangs_resolve_doubts(manager);
        store_sweep_attempts(manager->store, is_known, manager);
        dispatch_note_all_jobs(manager);
    }
    node->lease.is_awaited = false;
    dispatch_note_node(node);
}

static bool is_listed(const attempt *attempt, const Hydra__V1__AttachRequest *request) {
    for (size_t i = 0; request && i < request->n_attempts; i++) {
        if (request->attempts[i]->id == attempt->key.id) {
            return true;
        }
    }
    return false;
}

/* One loss can drop the task's other attempts too, so the walk starts again after each. */
static void lose_unlisted(node *node, const Hydra__V1__AttachRequest *request, attempt_loss loss) {
    for (attempt *each = LIST_FIRST(&node->lease.attempts); each;) {
        if (each->outcome || is_listed(each, request)) {
            each = LIST_NEXT(each, node_link);
        } else {
            task_on_loss(each, loss);
            each = LIST_FIRST(&node->lease.attempts);
        }
    }
}

static void end_lease(node *node, attempt_loss loss) {
    if (node->lease.is_held) {
        node->lease.is_held = node->lease.is_on_disk = false;
        lose_unlisted(node, NULL, loss);
        store_remove_lease(node->manager->store, node->id);
        stop_waiting(node);
    }
}

static void on_expired(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    node *node = context;
    int64_t excused_until_ms = node->lease.excused_until_ms;
    if (monotonic_ms() < excused_until_ms) {
        timer_start(node->lease.expiry, node->manager->lease_ms);
    } else if (!node->manager->stopping) {
        end_lease(node, excused_until_ms != 0 ? INTERRUPTED : LOST_WITH_NODE);
    }
}

void lease_on_detach(node *node) {
    dispatch_note_node(node);
    if (node->lease.is_held) {
        start_timer(node, &node->lease.expiry, on_expired, node->manager->lease_ms);
    }
}

void lease_on_remove(node *node) {
    end_lease(node, INTERRUPTED);
    absence_end(node);
}

/* ---- Taking it up ---- */

/* An attempt that this manager does not know is from before its start, or from an earlier lease. */
static void adopt(node *node, const Hydra__V1__AttemptKey *key) {
    job *job = attempt_key_is_genuine(key, node) ? jobs_find(node->manager, key->job) : NULL;
    task *task = job ? job_recall_task(job, key->task) : NULL;
    /* Two lives of a virtual cluster's guest would take its node from each other for ever. */
    bool is_twin = task && job->virtual_cluster && !LIST_EMPTY(&task->attempts);
    if (!task || task->is_recording || key->saved_id != save_id(task) || is_twin ||
        (job->gang && !gang_adopts(job->gang, key))) {
        lease_release_attempt(node, key->id, true);
        return;
    }
    attempt *attempt = attempt_create(task, node, key);
    store_resume_output(node->manager->store, &attempt->output);
    absence_note_return(attempt);
    hydra_status status;
    if (attempt->guest && !guest_carry_on(attempt->guest, &status)) {
        task_on_loss(attempt, INTERRUPTED);
    }
}

static void on_saved(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    node *node = context;
    node->lease.is_on_disk = node->lease.is_held && status->code == HYDRA_OK;
    dispatch_note_node(node);
}

void lease_on_attach(node *node, const Hydra__V1__AttachRequest *request, bool is_same_daemon) {
    lease *lease = &node->lease;
    if (!lease->is_held) {
        lease->is_held = true;
        store_add_lease(node->manager->store, node->id, on_saved, node);
    }
    lease->is_paused = false;
    lease->excused_until_ms = 0;
    node->problem[0] = '\0';
    lose_unlisted(node, request, is_same_daemon ? NEVER_RAN : LOST_WITH_NODE);
    for (size_t i = 0; i < request->n_attempts; i++) {
        if (!find_attempt(node, request->attempts[i]->id)) {
            adopt(node, request->attempts[i]);
        }
    }
    absence_end(node);
    resume_all(node);
    stop_waiting(node);
    gangs_on_attach(node);
}

bool leases_load(manager *manager, hydra_status *status) {
    for (int64_t id = 0; store_next_lease(manager->store, id, &id, status);) {
        node *node = nodes_find(manager, id);
        if (node) {
            node->lease.is_held = node->lease.is_on_disk = node->lease.is_awaited = true;
            manager->awaited_node_count++;
            start_timer(node, &node->lease.expiry, on_expired,
                        LEASES_AFTER_RESTART * manager->lease_ms);
        }
    }
    if (manager->awaited_node_count == 0) {
        store_sweep_attempts(manager->store, is_known, manager);
    }
    return status->code == HYDRA_NOT_FOUND;
}
