/* Words for jobs and their results, which several commands share. */
#ifndef HYDRACTL_JOBS_JOB_TEXT_H
#define HYDRACTL_JOBS_JOB_TEXT_H

#include "hydra/v1/computation.pb-c.h"

const char *job_state_name(const Hydra__V1__Job *job);

/* Each is safe on a terminal, and for free(). */

/* Such as "task 2 (a.txt) on node1: exited with status 3", and "rank 2 on node1: timed out". */
char *describe_failure(const Hydra__V1__Result *result);
char *describe_rank_failure(const Hydra__V1__Result *result);

/* The last lines of a program's output, indented, each with its newline. */
char *quote_last_lines(ProtobufCBinaryData output, int most_lines);

/* The indented log of the job's build failure at `index`, or which earlier one has the same. */
char *quote_build_log(const Hydra__V1__Job *job, size_t index);

#endif
