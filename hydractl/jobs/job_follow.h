/* Following a job to its end: its progress, what holds it up, and its tasks' output. */
#ifndef HYDRACTL_JOBS_JOB_FOLLOW_H
#define HYDRACTL_JOBS_JOB_FOLLOW_H

#include "hydractl/jobs/job_session.h"
#include "hydractl/jobs/rank_output.h"

#define NO_PROGRESS_FLAG                                                                           \
    { "no-progress", 0, NULL, "draw no progress bar on the terminal" }

typedef struct follow_options {
    bool has_unit; /* so there may be failed builds to show */
    bool hides_bar;
    bool cancels_without_reader;
} follow_options;

/* Says nothing if it has none. */
void job_show_notice(const Hydra__V1__Job *job);

/* Each stops the session, and reports how the job ended. */
exit_status job_await(job_session *session, follow_options options);

/* Prints the output that `request` asks for. Its job and place are filled in. */
exit_status job_print_output(job_session *session, Hydra__V1__WatchJobRequest request,
                             follow_options options);

/* The same for an MPI job's ranks. */
exit_status job_print_ranks(job_session *session, rank_view view, follow_options options);

#endif
