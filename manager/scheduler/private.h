/* What the scheduler's files share. */
#ifndef HYDRA_MANAGER_SCHEDULER_PRIVATE_H
#define HYDRA_MANAGER_SCHEDULER_PRIVATE_H

#include <sys/queue.h>

#include "manager/scheduler/scheduler.h"

#define MOST_CLAIMS_PER_NODE 8

typedef struct machine {
    size_t number;
    capacity capacity;
    grades grades;
    uint64_t changed_at;
    TAILQ_ENTRY(machine) link;

    lane *claimants[MOST_CLAIMS_PER_NODE]; /* oldest first */
    int claim_sizes[MOST_CLAIMS_PER_NODE]; /* for how many tasks */
    int claimant_count;
} machine;

/* The nodes that have a free CPU, in the order of one set of weights. */
typedef struct ranking {
    LIST_ENTRY(ranking) link;
    weights weights;
    size_t lane_count;
    uint64_t *keys; /* a tree from 1, in which each is the larger of its two children */
    size_t leaf_count;
} ranking;

struct party {
    heap_item item;
    scheduler *scheduler;
    uint64_t number;
    double burden;
    heap lanes; /* those that have jobs and are not set aside */
};

struct lane {
    heap_item item;
    scheduler *scheduler;
    party *party;
    lane_options options;
    ranking *ranking;
    heap jobs;

    uint8_t *admissions; /* what `admits` said of each node, in two bits */
    uint64_t admissions_at;

    uint64_t served_round;
    uint64_t blocked_at; /* unless it is 0, no node that has not changed since then has room */
    bool is_set_aside;
    LIST_ENTRY(lane) aside_link;

    machine **claims;
    int claim_count;
    int most_claims;
    uint64_t first_claim_round;
    int64_t last_claim_ms;
};

struct scheduler {
    machine **machines;
    size_t machine_count;
    size_t free_machine_count;     /* those with a free CPU */
    TAILQ_HEAD(, machine) changed; /* all of them, the latest first */
    uint64_t change_count;         /* the clock for the members whose names end in "_at" */
    uint64_t reconsidered_at;
    LIST_HEAD(, ranking) rankings;

    heap parties; /* those that have such lanes */
    uint64_t party_count;
    LIST_HEAD(, lane) aside; /* those that found no room in this round */
    bool has_passed_claim;   /* a task has since started on a claimed node */
    int64_t newest_job_id;
    uint64_t turn_count;
    uint64_t round;
    int64_t now_ms;
    rank_seat *seats; /* of the last gang that was placed */
};

/* ---- ranking.c ---- */

ranking *ranking_join(scheduler *scheduler, const weights *weights);
void ranking_leave(ranking *ranking);
void rankings_update(scheduler *scheduler, const machine *machine);

/* Offers nodes to `accepts`, and passes over those that are worse than one that it has accepted. */
typedef bool node_visitor(size_t node, void *context);
void ranking_search(const ranking *ranking, node_visitor *accepts, void *context);

/* ---- lanes.c ---- */

bool lane_goes_before(const void *lane, const void *other);
bool party_goes_before(const void *party, const void *other);

/* The node's capacity, or if it is reserved `narrowed`, filled in for the lane. */
const capacity *lane_view(const lane *lane, const machine *machine, capacity *narrowed);

/* Whether the lane's task could run on the node if that were idle. */
bool lane_suits(lane *lane, const machine *machine);

/* Sends its first job behind the others that use as many CPUs. */
void lane_note_turn(lane *lane);

void lane_set_aside(lane *lane);
void lanes_bring_back(scheduler *scheduler);

/* ---- claims.c ---- */

/* What is free in the lane's view of the node, less what it must leave to others. */
resources claims_leave_for(const lane *lane, const machine *machine, const capacity *view);

bool claim_is_due(const lane *lane);
bool claim_is_possible(const lane *lane, const machine *machine);

/* For so many tasks. One that the lane has already keeps its place, and changes its size. */
void claim_make(lane *lane, machine *machine, int size);

/* 0 if it has none. */
int claim_size(const lane *lane, const machine *machine);

/* Each returns whether it dropped any. */
bool claims_drop_all(lane *lane);
bool claims_drop_unsuitable(lane *lane);

/* ---- seating.c ---- */

/* Sets the scheduler's seats, or else sees to the gang's claims. */
bool seat_gang(lane *lane, bool *met_claim);

#endif
