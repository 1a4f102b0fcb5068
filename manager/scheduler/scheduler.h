/*
 * The scheduler: it is told of nodes, jobs and the time, and answers with placements.
 *
 * Jobs that ask the same of a node share a lane, and only a lane's first job is looked at. So a
 * decision costs the same however many jobs and tasks wait.
 */
#ifndef HYDRA_MANAGER_SCHEDULER_H
#define HYDRA_MANAGER_SCHEDULER_H

#include "manager/scheduler/heap.h"
#include "manager/scheduler/qos.h"
#include "manager/scheduler/resources.h"

/* A task that waits for room claims one more node each time it has waited for so long. */
#define CLAIM_PATIENCE_MS 10000
#define MOST_CLAIMS_PER_LANE 4
#define MOST_WEIGHTINGS 64

typedef struct scheduler scheduler;
typedef struct party party;
typedef struct lane lane;

scheduler *scheduler_create(void);

/* Its parties must be gone. Accepts NULL. */
void scheduler_destroy(scheduler *scheduler);

/* ---- Nodes ---- */

/* Returns its number, which counts from 0. It takes no task until it has a capacity. */
size_t scheduler_add_node(scheduler *scheduler);
void scheduler_set_capacity(scheduler *scheduler, size_t node, const capacity *capacity);
void scheduler_set_grades(scheduler *scheduler, size_t node, const grades *grades);

/* ---- Parties, which share the cluster ---- */

party *party_create(scheduler *scheduler);

/* Its lanes must be gone. */
void party_destroy(party *party);

/* The party with the least goes first. */
void party_set_burden(party *party, double burden);

/* ---- Lanes ---- */

typedef bool node_filter(size_t node, const void *context);

typedef struct lane_options {
    demand demand;
    weights weights;
    /* Its answers are remembered until scheduler_reconsider(), unless `is_fickle`. */
    node_filter *admits;
    const void *context;
    bool is_fickle;
    /* Cuts down the capacity of a node that `is_reserved`. It may be NULL if none ever is. */
    void (*narrow)(size_t node, const void *context, capacity *capacity);
    const void *reservation; /* the one that its tasks run in, or NULL; it is only compared */
    struct {
        gang_shape shape;
        bool (*are_alike)(size_t node, size_t other, const void *context); /* so may share one */
    } gang;
} lane_options;

lane *lane_create(party *party, const lane_options *options);

/* It must have no jobs. */
void lane_destroy(lane *lane);

/* Says that lanes may now admit other nodes. */
void scheduler_reconsider(scheduler *scheduler);

/* Whether the weights are in use, or fewer than MOST_WEIGHTINGS are. Each slows every decision. */
bool scheduler_has_room_for(const scheduler *scheduler, const weights *weights);

/* ---- Jobs ---- */

/* Start with all zeros, and set the members after `lane`. */
typedef struct scheduler_job {
    heap_item item;
    int64_t turn_after_id; /* once it has had a turn: the newest job then, */
    uint64_t turn_number;  /* and which turn it was */
    lane *lane;            /* NULL unless it has a task to start */

    int64_t id; /* an older job's is smaller */
    int32_t priority;
    int32_t preference; /* a priority among its own party's jobs */
    int64_t running_cpus;
    void *owner;
} scheduler_job;

/* Puts the job in a lane, or with NULL in none. Call it again after changing the job. */
void scheduler_queue(scheduler_job *job, lane *lane);

/* ---- Decisions ---- */

typedef struct rank_seat {
    size_t node;
    device_set devices;
} rank_seat;

typedef struct placement {
    scheduler_job *job;
    size_t node;
    device_set devices;
    /* For a gang: one for each rank, and a node's together. They last until the next placement. */
    const rank_seat *seats;
} placement;

/* A round is this, and then any number of calls to scheduler_next(). */
void scheduler_begin_round(scheduler *scheduler, int64_t now_ms);

/*
 * The next task to start, if there is one. Tell the scheduler how that has changed the job and the
 * node before asking again.
 *
 * Jobs go by priority, party, preference, the fewest CPUs in use, and the longest wait. Each gets
 * the node with the best QoS that has room, and among equals that with the most free CPUs. A job
 * that finds no room claims a node, which later jobs then leave to it.
 *
 * A gang gets the fewest nodes that have room for all of it, or else claims enough for all of it.
 */
bool scheduler_next(scheduler *scheduler, placement *placement);

/* The best node for one more task of the lane among those that pass `filter`, if one is idle. */
bool scheduler_find_idle(lane *lane, node_filter *filter, const void *context,
                         placement *placement);

/* A job other than the lane's own for which room is being made on the node, or NULL. */
const scheduler_job *scheduler_claimant(const scheduler *scheduler, size_t node, const lane *lane);

#endif
