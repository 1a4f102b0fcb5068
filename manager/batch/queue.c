/* Holding a pool's allocations against the jobs that its batch system lists. */
#include <stdio.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "manager/batch/private.h"

typedef struct listed {
    int64_t allocation;
    const batch_job *job;
} listed;

static int compare_listed(const void *first, const void *second) {
    int64_t a = ((const listed *)first)->allocation;
    int64_t b = ((const listed *)second)->allocation;
    return (a > b) - (a < b);
}

/* The extra arguments may have given the job another name. */
static const batch_job *find_by_id(const batch_jobs *jobs, const char *id) {
    for (size_t i = 0; i < jobs->count; i++) {
        if (!strcmp(jobs->items[i].id, id)) {
            return &jobs->items[i];
        }
    }
    return NULL;
}

static void on_gone(allocation *allocation) {
    switch (allocation->record.state) {
    case ALLOCATION_STATE(SUBMITTING):
        allocation_end(allocation, "the manager stopped before it was submitted");
        break;
    case ALLOCATION_STATE(QUEUED):
    case ALLOCATION_STATE(STARTING):
        allocation->has_log_to_read = true;
        allocation_fail(allocation, "the batch job was cancelled or ended before its node joined");
        break;
    case ALLOCATION_STATE(RUNNING):
        allocation_lose(allocation, "the batch system ended it");
        break;
    default:
        break;
    }
    allocation->is_gone = true;
}

static void on_stuck(allocation *allocation, const batch_job *job) {
    char *reason = format_text("the batch system will not start job %s: %s", job->id, job->reason);
    allocation_fail(allocation, reason);
    free(reason);
}

static void on_listed(allocation *allocation, const batch_job *job) {
    Hydra__V1__Allocation__State state = allocation->record.state;
    if (!allocation->batch_job[0]) {
        escape_text(job->id, allocation->batch_job, sizeof allocation->batch_job);
        allocation_save(allocation);
    }
    allocation->was_listed = true;
    allocation->has_tried_cancel = false;
    if (state == ALLOCATION_STATE(RUNNING)) {
        if (job->state != BATCH_RUNNING && allocation->was_running_when_asked) {
            allocation_lose(allocation, "the batch system put it back in its queue");
        }
    } else if (state != ALLOCATION_STATE(ENDING) && job->state == BATCH_STUCK) {
        on_stuck(allocation, job);
    } else if (state != ALLOCATION_STATE(ENDING)) {
        escape_text(job->reason, allocation->reason, sizeof allocation->reason);
        Hydra__V1__Allocation__State now =
            job->state == BATCH_QUEUED ? ALLOCATION_STATE(QUEUED) : ALLOCATION_STATE(STARTING);
        if (now != state) {
            allocation_set_state(allocation, now);
        }
    }
}

/* One that runs is on its way out, since its token is revoked. */
static void note_stray(pool *pool, const listed *each) {
    if (each->job->state != BATCH_RUNNING && !allocations_find(pool->manager, each->allocation)) {
        snprintf(pool->stray_job, sizeof pool->stray_job, "%s", each->job->id);
        pool->owes_list = true;
    }
}

void pool_match_queue(pool *pool, const batch_jobs *jobs) {
    listed *ours = allocate(jobs->count + 1, sizeof *ours);
    size_t count = 0;
    pool->owes_list = false;
    for (size_t i = 0; i < jobs->count; i++) {
        listed each = {batch_name_parse(pool->manager, jobs->items[i].name), &jobs->items[i]};
        if (each.allocation != 0) {
            ours[count++] = each;
            note_stray(pool, &each);
        }
    }
    qsort(ours, count, sizeof *ours, compare_listed);
    for (allocation *each = TAILQ_FIRST(&pool->allocations); each; each = TAILQ_NEXT(each, link)) {
        const listed *found = bsearch(&(listed){.allocation = each->record.id}, ours, count,
                                      sizeof *ours, compare_listed);
        const batch_job *job = found ? found->job : find_by_id(jobs, each->batch_job);
        if (job) {
            on_listed(each, job);
        } else {
            on_gone(each);
        }
    }
    free(ours);
}
