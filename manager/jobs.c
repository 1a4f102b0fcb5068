/* The list of active jobs, and how one waits for others. */
#include "manager/jobs.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/accounting/hook.h"
#include "manager/placing/fallback.h"
#include "manager/placing/need.h"
#include "manager/placing/rules.h"
#include "manager/retention.h"
#include "manager/services/services.h"
#include "manager/store/saves.h"
#include "manager/task.h"

/* The index of the job with this id, or of the place where it belongs. */
static size_t find_place(const manager *manager, int64_t id) {
    size_t low = 0;
    for (size_t high = manager->job_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (manager->jobs[middle]->record.id < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

job *jobs_find(const manager *manager, int64_t id) {
    size_t place = find_place(manager, id);
    bool is_there = place < manager->job_count && manager->jobs[place]->record.id == id;
    return is_there ? manager->jobs[place] : NULL;
}

/* ---- Jobs that come after others ---- */

/*
 * One that has been forgotten did not stop this job while it was known, so it holds nothing up.
 * A job that is still being submitted gets all its tasks before it is stopped, so that a retry has
 * them.
 */
static void check_prerequisites(job *job) {
    job->awaited_job = 0;
    dispatch_note_job(job);
    if (job->spec->waits_for_seal && !job->record.sealed) {
        return;
    }
    for (size_t i = job->spec->n_after; i-- > 0;) {
        int64_t id = job->spec->after[i];
        job_record other;
        hydra_status status;
        if (!store_get_job(job->manager->store, id, &other, &status)) {
            job->awaited_job = status.code == HYDRA_NOT_FOUND ? job->awaited_job : id;
        } else if (other.ended_ms == 0) {
            job->awaited_job = id;
        } else if (job_record_state(&other) != HYDRA__V1__JOB__STATE__SUCCEEDED) {
            char reason[JOB_SUMMARY_SIZE];
            snprintf(reason, sizeof reason, "it comes after job %" PRId64 ", which %s", id,
                     other.stop == STOPPED_BY_CANCEL ? "was cancelled" : "failed");
            job_stop_for(job, reason);
        }
    }
}

static bool comes_after(const job *job, int64_t id) {
    for (size_t i = 0; i < job->spec->n_after; i++) {
        if (job->spec->after[i] == id) {
            return true;
        }
    }
    return false;
}

/* ---- The list ---- */

static bool add_job(manager *manager, const job_record *record, bool is_new, hydra_status *status) {
    Hydra__V1__JobSpec *spec = store_get_job_spec(manager->store, record->id, status);
    if (!spec) {
        return false;
    }
    job *job = job_create(manager, record, spec, is_new);
    size_t place = find_place(manager, record->id);
    manager->jobs = grow(manager->jobs, manager->job_count, sizeof job);
    memmove(manager->jobs + place + 1, manager->jobs + place,
            (manager->job_count++ - place) * sizeof job);
    manager->jobs[place] = job;
    check_prerequisites(job);
    job_release_more_if_due(job);
    return true;
}

static void save_attempts(const job *job) {
    if (job->gang) {
        return; /* it saves each start as it makes it */
    }
    for (const task *each = TAILQ_FIRST(&job->started); each; each = TAILQ_NEXT(each, link)) {
        task_save_attempts(each);
    }
}

static void mark_fresh(job *job) {
    if (job->is_stale) {
        job->is_stale = false;
        LIST_REMOVE(job, stale_link);
    }
}

static void add_to_history(const job *job, const job_record *ended) {
    if (job->need && job->need->job_class != NO_CLASS && ended->stop != STOPPED_BY_CANCEL) {
        rules_remember(job->manager, job->need->job_class,
                       job_record_state(ended) == HYDRA__V1__JOB__STATE__SUCCEEDED);
    }
}

static void remove_job(manager *manager, job *removed) {
    int64_t id = removed->record.id;
    mark_fresh(removed);
    save_attempts(removed);
    if (removed->spec->local_fallback || removed->virtual_cluster) {
        fallbacks_dismiss(manager);
    }
    if (removed->spec->image) {
        store_drop_spent_saves(manager->store);
    }
    size_t place = find_place(manager, id);
    memmove(manager->jobs + place, manager->jobs + place + 1,
            (--manager->job_count - place) * sizeof removed);
    job_end(removed);
    for (size_t i = place; i < manager->job_count; i++) {
        if (manager->jobs[i]->awaited_job != 0 && comes_after(manager->jobs[i], id)) {
            check_prerequisites(manager->jobs[i]);
        }
    }
}

static void update_job(job *job, const job_record *record) {
    bool was_retried = record->generation != job->record.generation;
    bool was_sealed = record->sealed && !job->record.sealed;
    mark_fresh(job);
    job_update(job, record);
    dispatch_note_job(job);
    if (was_retried) {
        hook_check_soon(job->manager);
    }
    if (was_retried || was_sealed) {
        check_prerequisites(job);
    }
    job_release_more_if_due(job);
}

bool jobs_refresh(manager *manager, int64_t id, bool is_new, job_record *record,
                  hydra_status *status) {
    bool ok = store_get_job(manager->store, id, record, status);
    bool is_active = ok && record->ended_ms == 0;
    job *job = jobs_find(manager, id);
    if (is_active && job) {
        update_job(job, record);
    } else if (is_active) {
        ok = add_job(manager, record, is_new, status);
    } else if (ok || status->code == HYDRA_NOT_FOUND) {
        if (job && ok) {
            add_to_history(job, record);
        }
        if (job) {
            remove_job(manager, job);
        }
        waiters_wake(manager, id);
        retention_check_soon(manager);
        hook_check_soon(manager);
    }
    watchers_wake(manager, id);
    return ok;
}

/* A write can outlive its job, and a retry may have put another in that one's place. */
void jobs_note_change(job *changed) {
    manager *manager = changed->manager;
    job *current = changed->is_over ? jobs_find(manager, changed->record.id) : changed;
    if (current && !current->is_stale) {
        current->is_stale = true;
        LIST_INSERT_HEAD(&manager->stale_jobs, current, stale_link);
    }
    dispatch_soon(manager);
}

void jobs_refresh_changed(manager *manager) {
    for (job *stale; (stale = LIST_FIRST(&manager->stale_jobs));) {
        int64_t id = stale->record.id;
        job_record record;
        hydra_status status;
        if (!jobs_refresh(manager, id, false, &record, &status) && status.code != HYDRA_NOT_FOUND) {
            log_error("cannot read job %" PRId64 ": %s", id, status.message);
            return;
        }
    }
}

bool jobs_load(manager *manager, hydra_status *status) {
    job_record record = {0};
    while (store_next_active_job(manager->store, record.id, &record, status)) {
        if (!add_job(manager, &record, false, status)) {
            return false;
        }
    }
    return status->code == HYDRA_NOT_FOUND;
}

void jobs_save(const manager *manager) {
    for (size_t i = 0; i < manager->job_count; i++) {
        save_attempts(manager->jobs[i]);
    }
}

void jobs_free(manager *manager) {
    for (size_t i = 0; i < manager->job_count; i++) {
        mark_fresh(manager->jobs[i]);
        job_end(manager->jobs[i]);
    }
    free(manager->jobs);
    manager->job_count = 0;
}
