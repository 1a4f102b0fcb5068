/* How the scheduler sees each node: its grades, or what excludes it. */
#ifndef HYDRACTL_PLACEMENT_RANKING_H
#define HYDRACTL_PLACEMENT_RANKING_H

#include "hydra/v1/placement.pb-c.h"

/* `ready` is said of a node that nothing delays, such as "has room". */
void print_ranking(const Hydra__V1__Ranking *ranking, const char *ready);

#endif
