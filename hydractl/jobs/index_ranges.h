/* The value of --array. */
#ifndef HYDRACTL_JOBS_INDEX_RANGES_H
#define HYDRACTL_JOBS_INDEX_RANGES_H

#include <hydra/status.h>

#include "hydra/v1/computation.pb-c.h"

/*
 * Reads text such as "1-100", "0-90:10,5000" or "1-100%4" into the spec's `array`, in ascending
 * order, and a number after "%" into its `max_running`. Free the ranges even if it fails.
 */
bool index_ranges_parse(const char *text, Hydra__V1__JobSpec *spec, hydra_status *status);
void index_ranges_free(Hydra__V1__JobSpec *spec);

#endif
