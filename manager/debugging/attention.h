/* Stopping a debug run that nobody attends, since its ranks would hold their CPUs for ever. */
#ifndef HYDRA_MANAGER_DEBUGGING_ATTENTION_H
#define HYDRA_MANAGER_DEBUGGING_ATTENTION_H

#include "manager/job.h"

/* These do nothing for a job that is not debugged. */
void attention_start(job *job);
void attention_stop(job *job);

/* A client is there, and will be for at least `wait_ms`. Accepts NULL. */
void attention_renew(job *job, int64_t wait_ms);

#endif
