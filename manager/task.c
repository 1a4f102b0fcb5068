/* Starting a task's attempts, and deciding what follows when each ends. */
#include <inttypes.h>
#include <stdio.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "manager/absence.h"
#include "manager/accounting/meter.h"
#include "manager/array.h"
#include "manager/assignment.h"
#include "manager/attempt.h"
#include "manager/gangs/gang.h"
#include "manager/guests/guest.h"
#include "manager/jobs.h"
#include "manager/placing/need.h"

#define SHOWN_BUILD_LOG_BYTES 4096

bool task_is_suspect(const task *task) {
    return task->setbacks.losses > 0 && task->setbacks.losses + 1 >= job_max_node_losses(task->job);
}

int64_t task_time_limit_ms(const task *task) {
    int64_t limit_ms = task->job->record.time_limit_ms;
    if (limit_ms == 0 || !task->save) {
        return limit_ms;
    }
    return limit_ms > task->save->wall_ms ? limit_ms - task->save->wall_ms : 1;
}

static void drop_attempts(task *task, const attempt *spared) {
    for (attempt *each = LIST_FIRST(&task->attempts), *next; each; each = next) {
        next = LIST_NEXT(each, task_link);
        if (each != spared) {
            attempt_drop(each);
        }
    }
}

void task_abandon(task *task) {
    if (!task->is_recording) {
        drop_attempts(task, NULL);
        job_remove_task(task->job, task);
    }
}

/* ---- A result ---- */

/* The write fails only if the manager is stopping, and the node then keeps the attempt. */
static void on_recorded(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    task *task = context;
    job *job = task->job;
    job->unrecorded_failure_count -= !outcome_succeeded(LIST_FIRST(&task->attempts)->outcome);
    task->is_recording = false;
    if (status->code == HYDRA_OK) {
        save_drop(task);
    }
    task_abandon(task);
    jobs_note_change(job);
    job_release(job);
}

/* Copies of an overdue task were asked for. Other company comes of an absent node or manager. */
static void count_or_excuse(const attempt *one_of_several) {
    if (one_of_several->task->copy_count > 0) {
        meter_count_attempt(one_of_several);
    } else {
        meter_excuse_attempt(one_of_several);
    }
}

static void count_losers(const attempt *winner) {
    for (const attempt *each = LIST_FIRST(&winner->task->attempts); each;
         each = LIST_NEXT(each, task_link)) {
        if (each != winner) {
            count_or_excuse(each);
        }
    }
}

task_result task_result_of(const attempt *attempt) {
    return (task_result){
        .output = attempt->output,
        .attempt = attempt->key.number,
        .outcome = attempt->outcome,
        .traffic = attempt->traffic,
        .node = attempt->node->name,
        .spent = meter_read(attempt),
    };
}

static void record(attempt *attempt) {
    task *task = attempt->task;
    bool may_stop_job =
        !outcome_succeeded(attempt->outcome) && hydra__v1__job_spec__has_max_fails(task->job->spec);
    count_losers(attempt);
    drop_attempts(task, attempt);
    task->is_recording = true;
    task->job->unrecorded_failure_count += !outcome_succeeded(attempt->outcome);
    char *running = may_stop_job ? meter_list_running(task->job) : NULL;
    task_result result = task_result_of(attempt);
    result.running = running;
    if (attempt->guest) {
        guest_complete_outcome(attempt->guest, attempt->outcome);
    }
    store_add_result(job_retain(task->job)->manager->store, &result, on_recorded, task);
    free(running);
}

static void fail(attempt *attempt, Hydra__V1__Outcome__Kind kind, const char *reason) {
    char text[HYDRA_STATUS_MESSAGE_SIZE];
    Hydra__V1__Outcome outcome = outcome_with_reason(kind, escape_text(reason, text, sizeof text));
    attempt_conclude(attempt, &outcome);
    if (attempt->task->job->gang) {
        gang_on_outcome(attempt);
    } else {
        record(attempt);
    }
}

/* ---- Another attempt ---- */

static bool has_company(const attempt *attempt) {
    return LIST_FIRST(&attempt->task->attempts) != attempt || LIST_NEXT(attempt, task_link);
}

static void give_up(attempt *attempt) {
    task *task = attempt->task;
    attempt_drop(attempt);
    if (LIST_EMPTY(&task->attempts)) {
        job_requeue(task->job, task);
    }
}

static void save_as_run(const attempt *attempt) {
    task *task = attempt->task;
    if (task->setbacks.attempts < attempt->key.number) {
        task->setbacks.attempts = attempt->key.number;
    }
    store_save_setbacks(task->job->manager->store, task->job->record.id, task->number,
                        &task->setbacks);
}

void task_save_attempts(const task *task) {
    for (const attempt *each = LIST_FIRST(&task->attempts); each;
         each = LIST_NEXT(each, task_link)) {
        save_as_run(each);
    }
}

static void give_up_after_running(attempt *attempt) {
    save_as_run(attempt);
    give_up(attempt);
}

/* A node may show an attempt again if its release was lost, or after the job has been retried. */
static bool is_news(const attempt *attempt) {
    const task *task = attempt->task;
    return attempt->key.generation == task->job->record.generation &&
           attempt->key.number > task->setbacks.last_failure;
}

static void on_failure(attempt *attempt) {
    task *task = attempt->task;
    if (is_news(attempt) && !has_company(attempt)) {
        if (task->setbacks.failures >= task->job->spec->retries) {
            record(attempt);
            return;
        }
        task->setbacks.failures++;
        task->setbacks.last_failure = attempt->key.number;
        save_drop(task);
    }
    if (has_company(attempt)) {
        count_or_excuse(attempt);
    } else {
        meter_count_attempt(attempt);
    }
    give_up_after_running(attempt);
}

/* ---- A guest that is moving ---- */

static void on_guest_kept(task *task) {
    job *job = task->job;
    task->is_recording = false;
    if (job->is_over) {
        save_drop(task);
        task_abandon(task);
    } else {
        give_up(LIST_FIRST(&task->attempts));
    }
    job_release(job);
}

/* It carries on under the same attempt number. If a copy runs elsewhere, that carries on instead.
 */
static void on_guest_saved(attempt *attempt) {
    task *task = attempt->task;
    hydra_status status = {HYDRA_INVALID_ARGUMENT, "it has none"};
    if (has_company(attempt)) {
        count_or_excuse(attempt);
        give_up_after_running(attempt);
    } else if (attempt->guest && guest_keep(attempt->guest, on_guest_kept, &status)) {
        meter_count_attempt(attempt);
        task->is_recording = true;
        job_retain(task->job);
    } else {
        log_warning("cannot keep the guest that %s saved: %s", attempt->node->name, status.message);
        task_on_loss(attempt, INTERRUPTED);
    }
}

/* ---- A unit that did not build ---- */

static bool may_yet_build(job *job) {
    const manager *manager = job->manager;
    for (size_t i = 0; i < manager->node_count; i++) {
        const node *node = manager->nodes[i];
        bool is_candidate = !node->is_drained && node->only_job == 0;
        if (lease_is_held(node) && (is_candidate || attempts_run_job(node, job->record.id)) &&
            need_is_met_by(job, node, NULL)) {
            return true;
        }
    }
    return false;
}

void task_save_build_failure(const attempt *attempt) {
    job *job = attempt->task->job;
    store *store = job->manager->store;
    Hydra__V1__BuildFailure failure = HYDRA__V1__BUILD_FAILURE__INIT;
    failure.node = attempt->node->name;
    failure.reason = attempt->outcome->reason;
    failure.log =
        store_read_last_output(store, &attempt->output, STANDARD_ERROR, SHOWN_BUILD_LOG_BYTES);
    store_add_build_failure(store, job->record.id, &failure);
    free(failure.log.data);
    job_note_build_failure(job, attempt->node);
}

/* When no node is left, one task carries the log to the user, and the others never run. */
static void on_build_failure(attempt *attempt) {
    job *job = attempt->task->job;
    if (attempt->key.generation != job->record.generation) {
        give_up(attempt);
        return;
    }
    if (!job_failed_to_build_on(job, attempt->node)) {
        task_save_build_failure(attempt);
    }
    if (job->is_stopping || may_yet_build(job)) {
        give_up(attempt);
        return;
    }
    record(attempt);
    job_stop_for(job, "its unit did not build on any node");
}

/* ---- The interface ---- */

void task_on_outcome(attempt *attempt) {
    const Hydra__V1__Outcome *outcome = attempt->outcome;
    if (attempt->task->job->gang) {
        gang_on_outcome(attempt);
        return;
    }
    if (outcome->kind == HYDRA__V1__OUTCOME__KIND__NODE_FAULT) {
        lease_pause(attempt->node, outcome->reason);
        give_up(attempt);
        return;
    }
    attempt->node->problem[0] = '\0';
    if (outcome->kind == HYDRA__V1__OUTCOME__KIND__BUILD_FAILED) {
        on_build_failure(attempt);
    } else if (outcome->kind == HYDRA__V1__OUTCOME__KIND__SAVED) {
        on_guest_saved(attempt);
    } else if (outcome_succeeded(outcome)) {
        record(attempt);
    } else {
        on_failure(attempt);
    }
}

void task_displace(attempt *attempt, int64_t user) {
    if (user == attempt->task->job->record.owner) {
        meter_count_attempt(attempt);
    } else {
        meter_excuse_attempt(attempt);
    }
    if (attempt->task->job->gang) {
        gang_on_displaced(attempt);
    } else {
        give_up_after_running(attempt);
    }
}

void task_on_loss(attempt *attempt, attempt_loss loss) {
    task *task = attempt->task;
    if (task->job->gang) {
        gang_on_loss(attempt, loss);
        return;
    }
    if (loss == NEVER_RAN) {
        give_up(attempt);
        return;
    }
    log_info("job %" PRId64 " task %" PRId64 " was lost with %s", task->job->record.id,
             array_task_id(task->job->spec, task->number), attempt->node->name);
    task->setbacks.losses += loss == LOST_WITH_NODE;
    if (task->setbacks.losses < job_max_node_losses(task->job) || has_company(attempt)) {
        if (loss == LOST_WITH_NODE) {
            absence_note_loss(attempt);
        }
        give_up_after_running(attempt);
        return;
    }
    char reason[HYDRA_STATUS_MESSAGE_SIZE];
    snprintf(reason, sizeof reason,
             "its node was lost %d time%s while it ran, so it may be what kills them (if not, use "
             "\"hydractl job retry\")",
             task->setbacks.losses, task->setbacks.losses == 1 ? "" : "s");
    fail(attempt, HYDRA__V1__OUTCOME__KIND__NODES_LOST, reason);
}

static int32_t next_attempt_number(const task *task) {
    int32_t last = task->setbacks.attempts;
    for (const attempt *each = LIST_FIRST(&task->attempts); each;
         each = LIST_NEXT(each, task_link)) {
        last = each->key.number > last ? each->key.number : last;
    }
    return last + 1;
}

static size_t name_devices(const node *node, device_set devices, char *ids[REPORT_MAX_DEVICES]) {
    size_t count = 0;
    for (; devices; devices &= devices - 1) {
        ids[count++] = node->report->devices[__builtin_ctzll(devices)]->id;
    }
    return count;
}

bool task_start(task *task, node *node, device_set devices, hydra_status *status) {
    job *job = task->job;
    task_entry entry;
    char *device_ids[REPORT_MAX_DEVICES];
    Hydra__V1__AttemptKey key = HYDRA__V1__ATTEMPT_KEY__INIT;
    key.job = job->record.id;
    key.task = task->number;
    key.number = job->gang ? job->gang->setbacks.attempts : next_attempt_number(task);
    key.gang_id = job->gang ? job->gang->id : 0;
    key.devices = device_ids;
    key.n_devices = name_devices(node, devices, device_ids);
    key.generation = job->record.generation;
    key.started_ms = wall_clock_ms();
    key.saved_id = save_id(task);
    if (!hy_random(&key.id, sizeof key.id, status) ||
        !find_entry(job->manager->store, key.job, job->spec, key.task, &entry, status)) {
        return false;
    }
    key.id |= 1;
    attempt *attempt = attempt_create(task, node, &key);
    assignment made;
    hydra_status fault;
    if (attempt->guest && !guest_carry_on(attempt->guest, status)) {
        give_up(attempt);
        task_entry_free(&entry);
        return false;
    }
    if (assignment_make(&made, task, node, &key, &entry, &fault)) {
        attempt_start(attempt, &made.message);
    } else {
        fail(attempt, HYDRA__V1__OUTCOME__KIND__NOT_STARTED, fault.message);
    }
    assignment_free(&made);
    task_entry_free(&entry);
    return true;
}
