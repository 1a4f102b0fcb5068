/* The scheduler. */
#include "manager/scheduler/scheduler.h"

static bool goes_before(const scheduler_job *job, const scheduler_job *other) {
    return job->priority != other->priority ? job->priority > other->priority
                                            : job->running_tasks < other->running_tasks;
}

static scheduler_job *choose_job(const scheduler_view *view) {
    scheduler_job *best = NULL;
    for (size_t i = 0; i < view->job_count; i++) {
        scheduler_job *job = &view->jobs[i];
        if (job->waiting_tasks > 0 && (!best || goes_before(job, best))) {
            best = job;
        }
    }
    return best;
}

static scheduler_node *choose_node(const scheduler_view *view, const scheduler_job *job) {
    scheduler_node *best = NULL;
    for (size_t i = 0; i < view->node_count; i++) {
        scheduler_node *node = &view->nodes[i];
        if (node->free_cpus > (best ? best->free_cpus : 0) &&
            (!job->is_choosy || view->suits((size_t)(job - view->jobs), i, view->context))) {
            best = node;
        }
    }
    return best;
}

size_t schedule(scheduler_view *view, placement *placements, size_t capacity) {
    size_t count = 0;
    for (scheduler_job *job; count < capacity && (job = choose_job(view));) {
        scheduler_node *node = choose_node(view, job);
        if (node) {
            job->waiting_tasks--;
            job->running_tasks++;
            node->free_cpus--;
            placements[count++] =
                (placement){(size_t)(job - view->jobs), (size_t)(node - view->nodes)};
        } else if (job->is_choosy) {
            job->waiting_tasks = 0;
        } else {
            break;
        }
    }
    return count;
}
