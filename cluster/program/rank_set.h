/* Sets of an MPI program's ranks, written as in "0-3,7". */
#ifndef HYDRA_PROGRAM_RANK_SET_H
#define HYDRA_PROGRAM_RANK_SET_H

#include <hydra/status.h>

#define GANG_MAX_RANKS 1024
#define GANG_MAX_RANKS_PER_NODE 256

/* Zeroed, it is empty. */
typedef struct rank_set {
    uint64_t words[GANG_MAX_RANKS / 64];
} rank_set;

/* The rank must be from 0 to GANG_MAX_RANKS - 1. */
void rank_set_add(rank_set *set, int rank);
void rank_set_remove(rank_set *set, int rank);
bool rank_set_has(const rank_set *set, int rank);
int rank_set_count(const rank_set *set);

/* Among `rank_count` ranks. "" and "all" mean all of them. */
bool rank_set_parse(rank_set *set, const char *text, int rank_count, hydra_status *status);

/* For free(). */
char *rank_set_format(const rank_set *set);

/* "rank" or "ranks", to go before a set's text. */
const char *rank_noun(const char *ranks);

#endif
