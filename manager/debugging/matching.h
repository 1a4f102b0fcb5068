/* Whether an operation can be completed by what the ranks that stand still have already begun. */
#ifndef HYDRA_MANAGER_DEBUGGING_MATCHING_H
#define HYDRA_MANAGER_DEBUGGING_MATCHING_H

#include "cluster/program/rank_set.h"
#include "hydra/v1/traffic.pb-c.h"

/* Whether a node's account of a rank keeps to the limits, and its numbers to their ranges. */
bool traffic_is_sound(const Hydra__V1__RankTraffic *traffic, int rank, int rank_count);

typedef struct standstill {
    /* For each rank: sound, and with evidence; or NULL if it may yet do anything. */
    const Hydra__V1__RankTraffic **ranks;
    int rank_count;
} standstill;

/* The ranks that must go on before an operation can complete. If there are none, it may. */
typedef struct need {
    rank_set ranks;
    bool is_met_by_one;
} need;

need find_need(const standstill *standstill, int rank, const Hydra__V1__Operation *operation);

/* For a collective: whether that rank has begun another in its place. */
bool has_other_collective(const standstill *standstill, int rank,
                          const Hydra__V1__Operation *operation, int other_rank);

#endif
