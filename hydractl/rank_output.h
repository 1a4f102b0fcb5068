/* The output of an MPI job's ranks as it comes, with each line labelled by its rank. */
#ifndef HYDRACTL_RANK_OUTPUT_H
#define HYDRACTL_RANK_OUTPUT_H

#include "hydractl/job_session.h"

/*
 * Writes it to the console, which must be open, until the job has ended or the session is stopped.
 * It outlasts a lost manager. Any thread.
 */
bool rank_output_follow(job_session *session, hydra_status *status);

#endif
