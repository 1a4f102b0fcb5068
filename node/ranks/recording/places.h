/* The source lines of addresses in programs' files, from libdw if the node has it. */
#ifndef HYDRA_NODE_RANKS_RECORDING_PLACES_H
#define HYDRA_NODE_RANKS_RECORDING_PLACES_H

#include "hydra/v1/traffic.pb-c.h"

/* Beyond these, places are not known. */
#define PLACES_MOST_FILES 64
#define PLACES_MOST_PER_FILE 4096

typedef struct places places;

places *places_create(void);
void places_destroy(places *places);

/* The address is as the file was linked. The place belongs to `places`. NULL if it is not known. */
Hydra__V1__Place *places_find(places *places, const char *path, uint64_t address);

#endif
