/* The index that "job fetch" writes: CSV, with a row for each result. */
#ifndef HYDRACTL_JOBS_JOB_INDEX_H
#define HYDRACTL_JOBS_JOB_INDEX_H

#include <stdio.h>

#include "hydra/v1/computation.pb-c.h"

void job_index_write_header(FILE *index);
void job_index_write_row(FILE *index, const Hydra__V1__Result *result);

#endif
