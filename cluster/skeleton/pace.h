/* How fast a run's workers are at one stage, and how many items each should get at a time. */
#ifndef HYDRA_CLUSTER_SKELETON_PACE_H
#define HYDRA_CLUSTER_SKELETON_PACE_H

#include "cluster/skeleton/common.h"

/* One worker's. It is zeroed until the worker has answered. */
typedef struct pace {
    int answer_count; /* it stops once the mean has settled */
    size_t last_count;
    double last_item_us;
    double mean_item_us;
} pace;

/* That of all the workers. */
typedef struct group_pace {
    double work_us; /* what an item has lately taken at a horsepower of 1; 0 before any has */
    double items_per_us;
    size_t worker_count; /* of those that are measured */
} group_pace;

void hy_pace_note(group_pace *group, pace *pace, double horsepower, size_t count, int64_t busy_us);

/* For a worker that leaves. */
void hy_pace_forget(group_pace *group, pace *pace);

/* Whether its items are so quick that one may wait behind another. */
bool hy_pace_is_quick(const pace *pace);

size_t hy_pace_batch_items(const group_pace *group, const pace *pace, double horsepower);

/* What an item takes on a usual worker, or 0 if nobody knows yet. */
double hy_pace_usual_item_us(const group_pace *group);

/* ---- When `left_count` items are all that remain ---- */

/* How many of them are this worker's, if all workers are to finish together. */
double hy_pace_share(const group_pace *group, const pace *pace, size_t left_count);

/* The most that its next batch should have: at least 1. */
size_t hy_pace_last_batch_items(const group_pace *group, const pace *pace, size_t left_count);

/* Whether the others would finish them all before this worker finishes one. */
bool hy_pace_would_lag(const group_pace *group, const pace *pace, size_t left_count);

#endif
