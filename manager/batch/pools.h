/* Borrowing machines from batch systems, as the rest of the manager sees it. */
#ifndef HYDRA_MANAGER_BATCH_POOLS_H
#define HYDRA_MANAGER_BATCH_POOLS_H

#include "manager/job.h"
#include "manager/nodes.h"

/* Once the nodes are loaded: takes up the pools, and the allocations that they had. */
bool pools_load(manager *manager, hydra_status *status);

/* For a manager that is stopping, and one that has stopped. The allocations stay. */
void pools_stop(manager *manager);
void pools_free(manager *manager);

/* After each round of placement: requests and cancels allocations to suit what still waits. */
void pools_review(manager *manager);

/*
 * Says what the pools are doing for a job that no node can run. Returns whether any could run it.
 * If not, the notice says why, and it is left alone if there are no pools.
 */
bool pools_explain(job *job, hydra_status *notice);

/* Whether a node of any pool could run one of its tasks. */
bool pools_could_run(job *job);

/* Whether the pools, at their limits, could give a gang the seats that the other nodes lack. */
struct gang_room;
bool pools_could_seat(job *job, const struct gang_room *room);

/* Whether the pool at `index` could run the job. `outlook` gets words for people either way. */
bool pools_foresee(job *job, size_t index, hydra_status *outlook);

/* The pools, from 0. A description borrows from its pool. */
size_t pools_count(const manager *manager);
Hydra__V1__Pool pools_describe(const manager *manager, size_t index);

/* Whether the allocation's node may still join. */
bool pools_expect(const manager *manager, int64_t allocation);

/* ---- What a borrowed node's own code tells ---- */

/* If its allocation has ended meanwhile, the node is removed. */
void borrowed_on_join(node *node);
void borrowed_on_attach(node *node, int64_t time_left_ms);
void borrowed_on_report(node *node);
void borrowed_on_remove(node *node);

/* Call it before its busy CPUs change. */
void borrowed_count_use(node *node);
void borrowed_on_outcome(node *node);

/* Ends its allocation if it is stopping, or has been idle for long enough. */
void borrowed_on_leave(node *node, const Hydra__V1__LeaveRequest *request);

#endif
