/*
 * Each rank's outcome, from what the supervisor saw of the whole crew and what the launcher said of
 * each. The launcher may lie, but it cannot hide time that was used, or blame the node.
 */
#ifndef HYDRA_NODE_RANKS_VERDICT_H
#define HYDRA_NODE_RANKS_VERDICT_H

#include "node/slots/protocol.h"

#define NO_CULPRIT (-1)

typedef struct rank_ending {
    int rank;
    slot_outcome outcome; /* it has no kind until the launcher has told of it */
} rank_ending;

/* Takes what a launcher may say of a rank. It fails for an outcome that no launcher gives. */
bool rank_ending_take(rank_ending *ending, const Hydra__V1__Outcome *told);

bool rank_ending_is_success(const rank_ending *ending);

typedef struct crew_ending {
    const slot_outcome *slot;
    rank_ending *ranks;
    size_t count;
    int culprit;            /* the position of the rank that failed first, if one is known to */
    const char *end_reason; /* NULL unless the daemon ended the crew */
} crew_ending;

/* Makes each rank's outcome final, and finds the culprit. */
void verdict_reach(crew_ending *ending);

/* Why the others end, when a rank has this outcome. For free(). */
char *verdict_blame(int rank, const Hydra__V1__Outcome *outcome);

#endif
