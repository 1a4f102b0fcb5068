/* The output of an MPI job's ranks as it comes, with each line labelled by its rank. */
#ifndef HYDRACTL_JOBS_RANK_OUTPUT_H
#define HYDRACTL_JOBS_RANK_OUTPUT_H

#include "hydractl/jobs/job_session.h"

#define NO_LABELS_FLAG                                                                             \
    { "no-labels", 0, NULL, "do not start an MPI job's lines with their rank" }

typedef struct rank_view {
    bool omits_labels;
    bool omits_errors;
    bool does_not_wait; /* only what has come so far */
} rank_view;

/*
 * Writes it to the console, which must be open, until the job has ended or the session is stopped.
 * It outlasts a lost manager. Any thread.
 */
bool rank_output_follow(job_session *session, rank_view view, hydra_status *status);

#endif
