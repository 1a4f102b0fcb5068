/*
 * How items flow through a run: which worker gets which, and what becomes of its answer or its
 * loss. It does no I/O and takes no lock.
 */
#ifndef HYDRA_CLUSTER_SKELETON_FLOW_H
#define HYDRA_CLUSTER_SKELETON_FLOW_H

#include <hydra/worker.h>

#include "cluster/skeleton/common.h"
#include "cluster/skeleton/queue.h"
#include "hydra/v1/skeleton.pb-c.h"

/* A worker with quick items holds its next batch too, so that it never waits for the network. */
#define BATCHES_PER_WORKER 2

/* An item fails when it has been alone on this many workers that died, or nodes that were lost. */
#define ITEM_MAX_DEATHS 3
#define ITEM_MAX_NODE_LOSSES 10

typedef struct batch {
    item *items; /* a list */
    size_t count;
    size_t stage;
} batch;

/* What one worker holds, and how fast it is. A zeroed one is a new worker's. */
typedef struct workload {
    batch batches[BATCHES_PER_WORKER]; /* oldest first */
    size_t batch_count;
    struct pace {
        size_t batch_items; /* 0 until it is measured */
        bool is_quick;
    } paces[HYDRA_MOST_STAGES];
} workload;

typedef struct flow_stage {
    item_queue waiting;
    size_t batches_out;
    size_t max_batches_out; /* 0 for any number */
    bool reduces;
} flow_stage;

/* Set the first two, and zero the rest. */
typedef struct flow {
    bool keeps_order;
    size_t max_queued_bytes;

    flow_stage stages[HYDRA_MOST_STAGES];
    size_t stage_count; /* 0 until a worker has told */
    item_queue results;
    int64_t added_count;
    int64_t taken_count;
} flow;

void hy_flow_free(flow *flow);

/* Gives the item its index, and owns it from then on. */
void hy_flow_add(flow *flow, item *item);
bool hy_flow_is_full(const flow *flow);

/* The items that no worker holds, and that have stages to go. */
size_t hy_flow_waiting_count(const flow *flow);

/* The next item whose result is due, for hy_item_free(), or NULL. */
item *hy_flow_take_result(flow *flow);
bool hy_flow_has_result(const flow *flow);

/* Learns the stages from the first worker, and checks that the others have the same. */
bool hy_flow_meet(flow *flow, const Hydra__V1__Introduction *introduction, hydra_status *status);

/* Adds a batch to what the worker holds and returns it, or NULL if it should get none now. */
const batch *hy_flow_assign(flow *flow, workload *workload);

/* Undoes that, for a batch that could not be sent. */
void hy_flow_unassign(flow *flow, workload *workload);

/* Takes the answer to the worker's oldest batch. If it fails, the run cannot go on. */
bool hy_flow_answer(flow *flow, workload *workload, const Hydra__V1__BatchAnswer *answer,
                    const char *node, hydra_status *status);

typedef enum loss {
    LOSS_OF_WORKER,
    LOSS_OF_NODE,
    LOSS_OF_MANAGER, /* which no item is blamed for */
} loss;

/* Queues a lost worker's items again, but returns one that has used up its chances. */
item *hy_flow_recover(flow *flow, workload *workload, loss loss);

/* Makes `failure` the result of an item that is in no queue. Returns false when out of memory. */
bool hy_flow_fail(flow *flow, item *item, const hydra_status *failure);

#endif
