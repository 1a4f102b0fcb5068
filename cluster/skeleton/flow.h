/*
 * How items flow through a run: which worker gets which, and what becomes of its answer or its
 * loss. It does no I/O and takes no lock.
 */
#ifndef HYDRA_CLUSTER_SKELETON_FLOW_H
#define HYDRA_CLUSTER_SKELETON_FLOW_H

#include <hydra/run.h>
#include <hydra/worker.h>
#include <sys/queue.h>

#include "cluster/skeleton/pace.h"
#include "cluster/skeleton/queue.h"
#include "hydra/v1/skeleton.pb-c.h"

/* A worker with quick items holds its next batch too, so that it never waits for the network. */
#define BATCHES_PER_WORKER 2

/* An item fails when it has been alone on this many workers that died, or nodes that were lost. */
#define ITEM_MAX_DEATHS 3
#define ITEM_MAX_NODE_LOSSES 10

/* How many workers an overdue batch is given to in all. */
#define BATCH_MAX_COPIES 3

typedef struct batch {
    item *items; /* a list; NULL if another copy has been answered, so that this one is void */
    size_t count;
    size_t stage;
    struct workload *holder;

    /* The copies that are out form a ring, and share their items. */
    struct batch *twin;
    int copy_number;  /* from 1 */
    int copy_count;   /* of those that were ever sent */
    int64_t since_us; /* when the last copy was sent, or when this one became void */
} batch;

/* What one worker holds, and how fast it is. Set the first two, and zero the rest. */
typedef struct workload {
    const char *node;
    double horsepower; /* above 0 */

    TAILQ_ENTRY(workload) link;
    size_t rank;
    batch batches[BATCHES_PER_WORKER]; /* a ring */
    size_t oldest;
    size_t batch_count;
    pace paces[HYDRA_MAX_STAGES];
    int64_t spared_until_us; /* it leaves the last items to faster workers until then */
} workload;

typedef struct flow_stage {
    item_queue waiting;
    size_t batches_out;
    size_t max_batches_out; /* 0 for any number */
    bool reduces;
    group_pace pace;
} flow_stage;

typedef struct flow {
    /* Set these after hy_flow_init(). */
    bool keeps_order;
    size_t max_queued_bytes;
    int64_t overdue_ms; /* as in hydra_run_options */
    bool is_closing;    /* no more items are expected. Adding one clears it */

    flow_stage stages[HYDRA_MAX_STAGES];
    size_t stage_count; /* 0 until a worker has told */
    item_queue results;
    int64_t added_count;
    int64_t taken_count;

    TAILQ_HEAD(, workload) workers; /* by rank */
    size_t worker_count;
} flow;

/* The worker's oldest batch is its 0th. */
static inline batch *hy_workload_batch(workload *workload, size_t age) {
    return &workload->batches[(workload->oldest + age) % BATCHES_PER_WORKER];
}

static inline bool hy_stage_has_room(const flow_stage *stage) {
    return stage->max_batches_out == 0 || stage->batches_out < stage->max_batches_out;
}

void hy_flow_init(flow *flow);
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

/* A worker that joins gets the next rank. One that leaves holds nothing; those above move down. */
void hy_flow_join(flow *flow, workload *workload);
void hy_flow_leave(flow *flow, workload *workload);

/* Whether some item could start, given a worker. */
bool hy_flow_has_work(flow *flow);

/* Adds a batch to what the worker holds and returns it, or NULL if it should get none now. */
const batch *hy_flow_assign(flow *flow, workload *workload, int64_t now_us);

/* Gives an idle worker a copy of another's batch, and returns it. */
const batch *hy_flow_assign_copy(flow *flow, workload *workload, batch *original, int64_t now_us);

/* Undoes either, for a batch that could not be sent. */
void hy_flow_unassign(flow *flow, workload *workload);

/*
 * Takes the answer to the worker's oldest batch, which makes any other copy void. If it fails, the
 * run cannot go on.
 */
bool hy_flow_answer(flow *flow, workload *workload, const Hydra__V1__BatchAnswer *answer,
                    int64_t now_us, hydra_status *status);

typedef enum loss {
    LOSS_OF_WORKER,
    LOSS_OF_NODE,
    LOSS_BLAMELESS, /* no item's doing, such as that of the manager */
} loss;

/* Queues a lost worker's items again, but returns one that has used up its chances. */
item *hy_flow_recover(flow *flow, workload *workload, loss loss);

/* Makes `failure` the result of an item that is in no queue. Returns false when out of memory. */
bool hy_flow_fail(flow *flow, item *item, const hydra_status *failure);

#endif
