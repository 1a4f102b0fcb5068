/* What a gang's spec must satisfy, and what the manager adds to it. */
#ifndef HYDRA_MANAGER_GANGS_SPEC_H
#define HYDRA_MANAGER_GANGS_SPEC_H

#include <hydra/status.h>

#include "hydra/v1/computation.pb-c.h"

typedef struct rank_array {
    Hydra__V1__IndexRange range;
    Hydra__V1__IndexRange *list[1];
} rank_array;

/* Gives a gang its tasks, in `array`, which must outlast the spec. Other specs stay as they are. */
bool gang_complete_spec(Hydra__V1__JobSpec *spec, rank_array *array, hydra_status *status);

#endif
