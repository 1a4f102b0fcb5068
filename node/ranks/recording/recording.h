/*
 * The MPI calls of one launcher's ranks. A library that is preloaded into each rank writes them to
 * memory that it shares with the launcher, so they can be read while the rank is stuck, stopped or
 * dead. The rank can write anything there, so nothing in it is taken on trust.
 */
#ifndef HYDRA_NODE_RANKS_RECORDING_RECORDING_H
#define HYDRA_NODE_RANKS_RECORDING_RECORDING_H

#include <hydra/status.h>

#include "hydra/v1/ranks.pb-c.h"

typedef struct recording recording;

/* For a gang of so many ranks. NULL on failure. */
recording *recording_create(int rank_count, hydra_status *status);

/* Accepts NULL. */
void recording_destroy(recording *recording);

/*
 * What a rank's process must be given. It all belongs to the recording. The variables name the
 * caller's descriptors in /proc, so it must stay dumpable.
 */
typedef struct recording_supplies {
    char *variables[3]; /* NAME=VALUE pairs to lay over its own; NULL follows the last */
} recording_supplies;

/* `preload` is the LD_PRELOAD that the rank would otherwise have, or NULL. */
const recording_supplies *recording_add_rank(recording *recording, int rank, const char *preload,
                                             hydra_status *status);

/* For hydra_message_free(). NULL if the rank has recorded nothing. */
Hydra__V1__RankTraffic *recording_read(recording *recording, int rank);

/*
 * Makes a RUNNING rank WAITING, with its detail and place, if it has been in one MPI call for a
 * while. The status borrows from the recording until this is next called for the same rank.
 */
void recording_refine_status(recording *recording, Hydra__V1__RankStatus *status);

#endif
