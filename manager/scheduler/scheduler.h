/* The scheduler: a pure function from nodes and jobs to placements. */
#ifndef HYDRA_MANAGER_SCHEDULER_H
#define HYDRA_MANAGER_SCHEDULER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct scheduler_node {
    int free_cpus;
} scheduler_node;

/* Each task takes one CPU. */
typedef struct scheduler_job {
    int64_t waiting_tasks;
    int64_t running_tasks;
    int32_t priority;
    bool is_choosy; /* it can run only on the nodes that suit it */
} scheduler_job;

/* Jobs are oldest first. */
typedef struct scheduler_view {
    scheduler_node *nodes;
    size_t node_count;
    scheduler_job *jobs;
    size_t job_count;
    bool (*suits)(size_t job, size_t node, const void *context);
    const void *context;
} scheduler_view;

/* Start one task of this job on this node. Both are indexes into the view. */
typedef struct placement {
    size_t job;
    size_t node;
} placement;

/*
 * Makes up to `capacity` placements, and returns how many. It updates the view as if they had
 * started. Among the jobs of the highest priority, the one with the fewest running tasks goes
 * first, on the node with the most free CPUs; ties go to the earlier one. The number of waiting
 * tasks does not affect the cost.
 */
size_t schedule(scheduler_view *view, placement *placements, size_t capacity);

#endif
