/* The keys and values by which ranks tell each other where they are. */
#ifndef HYDRA_NODE_RANKS_LAUNCHER_PMI_PAIRS_H
#define HYDRA_NODE_RANKS_LAUNCHER_PMI_PAIRS_H

#include <hydra/status.h>

#include "hydra/v1/gangs.pb-c.h"

#define PMI_MAX_KEY_BYTES 64
#define PMI_MAX_VALUE_BYTES 1024

/* For one node's ranks. */
#define PMI_MAX_PAIRS 65536
#define PMI_MAX_PUBLISHED_BYTES (8 * 1024 * 1024)

/* Zeroed, it is empty. */
typedef struct pmi_pairs {
    Hydra__V1__Pair **own; /* this node's, by key */
    size_t own_count;
    size_t own_bytes;
    Hydra__V1__FenceResponse *all; /* as of the last fence, by key; or NULL */
} pmi_pairs;

/* It replaces any value that the key has. */
bool pmi_pairs_put(pmi_pairs *pairs, const char *key, const char *value, hydra_status *status);

/* Borrowed until the next change. NULL if there is none. */
const Hydra__V1__Pair *pmi_pairs_get(const pmi_pairs *pairs, const char *key);

void pmi_pairs_learn(pmi_pairs *pairs, const Hydra__V1__FenceResponse *all);
void pmi_pairs_free(pmi_pairs *pairs);

/*
 * The value of PMI_process_mapping, which tells MPICH which ranks share a node. For free(). NULL if
 * it is too long for a value; MPICH then compares host names.
 */
char *pmi_describe_mapping(const Hydra__V1__Gang *gang);

#endif
