/* Going through a job's recorded results, a page at a time. */
#ifndef HYDRACTL_JOBS_JOB_RESULTS_H
#define HYDRACTL_JOBS_JOB_RESULTS_H

#include "hydractl/jobs/job_session.h"

typedef bool result_visitor(const Hydra__V1__Result *result, void *context, hydra_status *status);

/* In task order. It stops at a visitor that fails. */
bool job_visit_results(job_session *session, bool only_failed, result_visitor *visit, void *context,
                       hydra_status *status);

#endif
