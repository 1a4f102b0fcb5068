/* Turning a plan into a job on the manager, and then into its tasks. */
#ifndef HYDRACTL_JOBS_JOB_SUBMISSION_H
#define HYDRACTL_JOBS_JOB_SUBMISSION_H

#include "hydractl/jobs/job_plan.h"

/*
 * Sends the files that all tasks share, submits the job and sets the session's id. Start any guard
 * first. It fails at once if the manager is away, but waits if it goes away later.
 */
bool job_submit(job_session *session, job_plan *plan, hydra_status *status);

typedef enum feed_result {
    FEED_DONE,
    FEED_BAD_ENTRY, /* unless the job waits for its seal, it is sealed with the tasks before */
    FEED_FAILED,
} feed_result;

/*
 * Adds the plan's tasks and seals the job. If the job does not wait for that, it adds tasks as they
 * come, and waits for room on a full disk.
 */
feed_result job_feed(job_session *session, job_plan *plan, hydra_status *status);

#endif
