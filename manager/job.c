/* One active job: which of its tasks comes next, and those that are in memory. */
#include "manager/job.h"

#include <search.h>

#include "cluster/program/memory.h"
#include "manager/accounting/meter.h"
#include "manager/attempt.h"
#include "manager/debugging/attention.h"
#include "manager/gangs/gang.h"
#include "manager/guests/clusters.h"
#include "manager/guests/guest.h"
#include "manager/jobs.h"
#include "manager/placing/shares.h"
#include "manager/reserving/reservations.h"
#include "manager/runs.h"
#include "manager/scheduler/requirements.h"

/* Enough that the tasks released do not run out while the next release is written. */
#define LEAST_RELEASE_DISTANCE 512
#define RELEASED_TASKS_PER_CPU 4

job *job_create(manager *manager, const job_record *record, Hydra__V1__JobSpec *spec, bool is_new) {
    job *job = allocate(1, sizeof *job);
    job->manager = manager;
    job->record = *record;
    job->spec = spec;
    job->references = 1;
    job->demand = demand_of(spec->requirements);
    job->queue_place = (scheduler_job){.id = record->id, .owner = job};
    job->share = share_of(job);
    reservation_add_job(job);
    job->next_old = 1;
    if (!is_new) {
        job->last_old = record->released_through < record->task_count ? record->released_through
                                                                      : record->task_count;
    }
    job->next_new = job->last_old + 1;
    TAILQ_INIT(&job->queued);
    TAILQ_INIT(&job->started);
    job->run = run_create(job, is_new);
    job->virtual_cluster = virtual_cluster_create(job);
    job->gang = gang_create(job, is_new);
    attention_start(job);
    return job;
}

job *job_retain(job *job) {
    job->references++;
    return job;
}

void job_release(job *job) {
    if (--job->references == 0) {
        hydra_message_free(job->spec);
        gang_destroy(job->gang);
        free(job->broken_nodes);
        free(job);
    }
}

static void go_over_old_tasks_again(job *job) {
    job->next_old = 1;
    job->last_old = job->next_new - 1;
}

void job_update(job *job, const job_record *record) {
    if (record->generation != job->record.generation) {
        job->broken_node_count = 0;
        job->has_failed_to_build_on_pool = false;
        job->is_stopping = false;
        go_over_old_tasks_again(job);
    }
    job->record = *record;
    gang_update(job->gang);
    /* A result is not recorded if it is written between a stop and a retry. */
    bool is_idle = job->queued_count + job->started_count == 0 && job->next_old > job->last_old;
    if (is_idle && record->finished_count < job->next_new - 1) {
        go_over_old_tasks_again(job);
    }
}

static void abandon_all(task_list *tasks) {
    for (task *each = TAILQ_FIRST(tasks), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        task_abandon(each);
    }
}

void job_end(job *job) {
    job->is_over = true;
    attention_stop(job);
    gang_end(job->gang);
    run_destroy(job->run);
    job->run = NULL;
    virtual_cluster_destroy(job->virtual_cluster);
    job->virtual_cluster = NULL;
    abandon_all(&job->queued);
    abandon_all(&job->started);
    dispatch_forget_job(job);
    reservation_remove_job(job);
    job_release(job);
}

static void on_written(const hydra_status *status, int64_t id, void *context) {
    (void)status, (void)id;
    job *job = context;
    job->is_releasing = false;
    jobs_note_change(job);
    job_release(job);
}

void job_stop_for(job *job, const char *reason) {
    if (!job->is_stopping) {
        job->is_stopping = true;
        char *running = meter_list_running(job);
        store_stop_job(job->manager->store, &job->record, reason, running, on_written,
                       job_retain(job));
        free(running);
    }
}

/* ---- What can start ---- */

int32_t job_max_node_losses(const job *job) {
    return job->spec->max_node_losses > 0 ? job->spec->max_node_losses : DEFAULT_MAX_NODE_LOSSES;
}

bool job_is_in_doubt(const job *job) {
    if (job->gang) {
        return gang_is_in_doubt(job->gang);
    }
    return job->manager->awaited_node_count > 0 && job->next_old <= job->last_old;
}

static int64_t count_new(const job *job) {
    const job_record *record = &job->record;
    int64_t last = record->released_through < record->task_count ? record->released_through
                                                                 : record->task_count;
    return last - job->next_new + 1;
}

static int64_t count_old(const job *job) {
    return job_is_in_doubt(job) ? 0 : job->last_old - job->next_old + 1;
}

/* The store stops the job, but only once the failure that is one too many has reached the disk. */
static bool has_too_many_failures(const job *job) {
    return hydra__v1__job_spec__has_max_fails(job->spec) &&
           job->record.failed_count + job->unrecorded_failure_count > job->spec->max_fails;
}

int64_t job_count_room(const job *job) {
    const Hydra__V1__JobSpec *spec = job->spec;
    if (job->is_stopping || has_too_many_failures(job) || job->awaited_job != 0 ||
        (job->reservation && !job->reservation->has_begun) ||
        (job->virtual_cluster && !job->virtual_cluster->token) ||
        (spec->waits_for_seal && !job->record.sealed)) {
        return 0;
    }
    if (spec->max_running == 0) {
        return INT64_MAX;
    }
    /* Tasks in doubt may be running. */
    return job_is_in_doubt(job) ? 0 : spec->max_running - job->running_count;
}

int64_t job_count_startable(const job *job) {
    int64_t count = job->queued_count + count_old(job) + count_new(job);
    if (job->gang) {
        count = gang_is_waiting(job->gang) ? job->gang->rank_count : 0;
    }
    int64_t room = job_count_room(job);
    return count < room ? count : room;
}

static bool next_is_suspect(const job *job) {
    return !TAILQ_EMPTY(&job->queued) && task_is_suspect(TAILQ_FIRST(&job->queued));
}

bool job_is_choosy(const job *job) {
    return job->broken_node_count > 0 || next_is_suspect(job);
}

bool job_suits(const job *job, const node *node) {
    return !job_failed_to_build_on(job, node) &&
           !(next_is_suspect(job) && attempts_include_suspect(node));
}

bool job_failed_to_build_on(const job *job, const node *node) {
    for (size_t i = 0; i < job->broken_node_count; i++) {
        if (job->broken_nodes[i] == node->id) {
            return true;
        }
    }
    return false;
}

void job_note_build_failure(job *job, const node *node) {
    job->broken_nodes =
        must(reallocarray(job->broken_nodes, job->broken_node_count + 1, sizeof node->id));
    job->broken_nodes[job->broken_node_count++] = node->id;
    job->has_failed_to_build_on_pool |= node->allocation_id != 0;
    dispatch_note_job(job);
}

/* ---- Tasks in memory ---- */

static int compare_numbers(const void *first, const void *second) {
    int64_t a = ((const task *)first)->number;
    int64_t b = ((const task *)second)->number;
    return (a > b) - (a < b);
}

task *job_find_task(const job *job, int64_t number) {
    task *const *found = tfind(&(task){.number = number}, &job->tasks_by_number, compare_numbers);
    return found ? *found : NULL;
}

static task *add_task(job *job, int64_t number, const setbacks *setbacks) {
    task *task = allocate(1, sizeof *task);
    task->job = job;
    task->number = number;
    task->setbacks = *setbacks;
    task->is_queued = true;
    LIST_INIT(&task->attempts);
    must(tsearch(task, &job->tasks_by_number, compare_numbers));
    TAILQ_INSERT_TAIL(&job->queued, task, link);
    job->queued_count++;
    dispatch_note_job(job);
    return task;
}

static void unlist(job *job, task *task) {
    TAILQ_REMOVE(task->is_queued ? &job->queued : &job->started, task, link);
    --*(task->is_queued ? &job->queued_count : &job->started_count);
}

static void move_task(job *job, task *task, bool is_queued) {
    unlist(job, task);
    task->is_queued = is_queued;
    TAILQ_INSERT_TAIL(is_queued ? &job->queued : &job->started, task, link);
    ++*(is_queued ? &job->queued_count : &job->started_count);
}

void job_note_started(job *job, task *task) {
    move_task(job, task, false);
    meter_note_start(job);
}

void job_requeue(job *job, task *task) {
    move_task(job, task, true);
    dispatch_note_job(job);
}

void job_remove_task(job *job, task *task) {
    unlist(job, task);
    tdelete(task, &job->tasks_by_number, compare_numbers);
    save_free(task->save);
    free(task);
}

/* ---- Taking tasks from the store ---- */

/* `*last_finished` is as in store_find_finished_run(). */
static task *load_old_task(job *job, int64_t number, int64_t *last_finished, hydra_status *status) {
    store *store = job->manager->store;
    setbacks setbacks;
    if (!store_find_finished_run(store, job->record.id, number, last_finished, status) ||
        !store_get_setbacks(store, job->record.id, number, &setbacks, status)) {
        return NULL;
    }
    saved_guest *save = NULL;
    if (*last_finished < number && !save_load(job, number, &save, status)) {
        return NULL;
    }
    status->code = HYDRA_OK;
    task *task = *last_finished < number ? add_task(job, number, &setbacks) : NULL;
    if (task) {
        task->save = save;
    }
    return task;
}

task *job_recall_task(job *job, int64_t number) {
    task *found = job_find_task(job, number);
    int64_t last_finished;
    hydra_status status;
    return found || number >= job->next_new ? found
                                            : load_old_task(job, number, &last_finished, &status);
}

/* It gives up after one run of finished tasks, so that the loop is never held for long. */
static task *take_old_task(job *job, hydra_status *status) {
    while (job->next_old <= job->last_old && job_find_task(job, job->next_old)) {
        job->next_old++;
    }
    if (job->next_old > job->last_old) {
        return NULL;
    }
    int64_t last_finished;
    task *task = load_old_task(job, job->next_old, &last_finished, status);
    if (status->code == HYDRA_OK) {
        int64_t last_seen = task ? task->number : last_finished;
        job->next_old = (last_seen < job->last_old ? last_seen : job->last_old) + 1;
    }
    return task;
}

int64_t job_release_distance(const manager *manager) {
    return LEAST_RELEASE_DISTANCE + RELEASED_TASKS_PER_CPU * manager->offered_cpus;
}

void job_release_more_if_due(job *job) {
    int64_t distance = job_release_distance(job->manager);
    const job_record *record = &job->record;
    if (!job->is_releasing && !job->is_stale && record->released_through < record->task_count &&
        record->released_through < job->next_new + distance / 2) {
        job->is_releasing = true;
        store_release_tasks(job->manager->store, record->id, job->next_new + distance, on_written,
                            job_retain(job));
    }
}

task *job_take_task(job *job, hydra_status *status) {
    status->code = HYDRA_OK;
    if (!TAILQ_EMPTY(&job->queued)) {
        return TAILQ_FIRST(&job->queued);
    }
    if (count_old(job) > 0) {
        return take_old_task(job, status);
    }
    return count_new(job) > 0 ? add_task(job, job->next_new++, &(setbacks){0}) : NULL;
}
