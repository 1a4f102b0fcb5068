/* How many allocations each pool should have on their way, given what waits. It does no I/O. */
#ifndef HYDRA_MANAGER_BATCH_DEMAND_H
#define HYDRA_MANAGER_BATCH_DEMAND_H

#include <stddef.h>

#include "manager/scheduler/resources.h"

#define MOST_POOLS 32

/* Nothing is borrowed for tasks that would start within this time anyway. */
#define SOON_MS 10000

/* A job that has just started its first tasks has this long to show that they are short. */
#define FIRST_RESULT_PATIENCE_MS 2000

typedef struct job_pace {
    int64_t waiting_count;
    int64_t running_count;
    int64_t finished_count;
    int64_t total_wall_ms; /* of those that have finished */
    int64_t age_ms;
} job_pace;

/* The waiting tasks that the CPUs which the job has now will not reach soon. */
int64_t count_uncovered(const job_pace *job);

/* Tasks that all ask for the same. */
typedef struct backlog {
    demand demand;
    int64_t count;
    uint32_t pools;    /* a bit for each whose nodes could run them */
    int most_per_node; /* or 0 */
} backlog;

typedef struct supply {
    capacity shape;    /* of one of its nodes */
    int pending_count; /* allocations that are on their way */
    int room;          /* how many more it may request */
    int64_t idle_cpus; /* 0 if that is not known */
    bool is_stalled;   /* one of them has been queued for long */

    int wanted_count; /* the answer: how many should be on their way */
} supply;

/*
 * Fills allocations with the tasks: first those that are on their way, then new ones where most
 * CPUs are idle, then those in stalled queues, then new ones anywhere. The backlogs are left with
 * the tasks that found no place.
 */
void plan_allocations(backlog *backlogs, size_t backlog_count, supply *supplies,
                      size_t supply_count);

#endif
