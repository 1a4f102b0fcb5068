/* The scheduler. */
#include "manager/scheduler/scheduler.h"

static scheduler_job *choose_job(const scheduler_view *view) {
    scheduler_job *best = NULL;
    for (size_t i = 0; i < view->job_count; i++) {
        scheduler_job *job = &view->jobs[i];
        if (job->waiting_tasks > 0 && (!best || job->running_tasks < best->running_tasks)) {
            best = job;
        }
    }
    return best;
}

static scheduler_node *choose_node(const scheduler_view *view) {
    scheduler_node *best = NULL;
    for (size_t i = 0; i < view->node_count; i++) {
        scheduler_node *node = &view->nodes[i];
        if (node->free_cpus > 0 && (!best || node->free_cpus > best->free_cpus)) {
            best = node;
        }
    }
    return best;
}

size_t schedule(scheduler_view *view, placement *placements, size_t capacity) {
    size_t count = 0;
    while (count < capacity) {
        scheduler_job *job = choose_job(view);
        scheduler_node *node = job ? choose_node(view) : NULL;
        if (!node) {
            break;
        }
        job->waiting_tasks--;
        job->running_tasks++;
        node->free_cpus--;
        placements[count++] = (placement){(size_t)(job - view->jobs), (size_t)(node - view->nodes)};
    }
    return count;
}
