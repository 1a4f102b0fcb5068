/*
 * Merging what ranks report, so that those which agree are shown once. Every report has a status
 * with a valid rank. The results borrow from the reports and the scraps.
 */
#ifndef HYDRA_MANAGER_DEBUGGING_MERGING_H
#define HYDRA_MANAGER_DEBUGGING_MERGING_H

#include "hydra/v1/debugging.pb-c.h"
#include "manager/debugging/scraps.h"

#define MOST_MERGED_BREAKPOINTS 1000

/* One for each report. */
Hydra__V1__RankStatus **list_statuses(const Hydra__V1__RankReports *reports, scraps *scraps);

Hydra__V1__RankProblem **merge_problems(const Hydra__V1__RankReports *reports, scraps *scraps,
                                        size_t *count);
Hydra__V1__Values__Group **merge_values(const Hydra__V1__RankReports *reports, scraps *scraps,
                                        size_t *count);
Hydra__V1__Breakpoint **merge_breakpoints(const Hydra__V1__RankReports *reports, scraps *scraps,
                                          size_t *count);
Hydra__V1__StackBranch **merge_stacks(const Hydra__V1__RankReports *reports, bool shows_libraries,
                                      scraps *scraps, size_t *count);

#endif
