/* Ending a command's new job if SIGINT or SIGTERM ends the command. There is one guard. */
#ifndef HYDRACTL_JOBS_JOB_GUARD_H
#define HYDRACTL_JOBS_JOB_GUARD_H

#include "hydractl/jobs/job_session.h"

/* It also says what it did. It runs on the guard's thread, even if the session has no job yet. */
typedef void job_undo(job_session *session);

/* Call it before starting other threads. It also ignores SIGPIPE. */
bool job_guard_start(job_session *session, job_undo *undo, hydra_status *status);

/* A first signal waits while the guard is held, as it must be to set the session's id. */
void job_guard_hold(void);
void job_guard_release(void);

/* With the guard held: later signals leave the job alone. */
void job_guard_disarm(void);

#endif
