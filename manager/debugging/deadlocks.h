/*
 * Finding the ranks that can never go on. This is a pure function of what nodes report, none of
 * which it trusts. Whatever is in doubt counts as able to go on.
 */
#ifndef HYDRA_MANAGER_DEBUGGING_DEADLOCKS_H
#define HYDRA_MANAGER_DEBUGGING_DEADLOCKS_H

#include "hydra/v1/traffic.pb-c.h"
#include "manager/debugging/scraps.h"

/*
 * Each array has a rank's traffic, or NULL, for every rank. All the earlier must have been read
 * before any of the later, so that the ranks which are the same in both stood so at one moment.
 * The result borrows from the later ones and the scraps.
 */
Hydra__V1__Deadlock **find_deadlocks(Hydra__V1__RankTraffic *const *earlier,
                                     Hydra__V1__RankTraffic *const *later, int rank_count,
                                     scraps *scraps, size_t *count);

#endif
