/* Sending a job's unit and input files, through any restart of the manager. */
#ifndef HYDRACTL_JOBS_JOB_UPLOAD_H
#define HYDRACTL_JOBS_JOB_UPLOAD_H

#include <hydra/archive.h>

#include "cluster/program/placeholders.h"
#include "hydractl/jobs/job_session.h"

/* Start with the first two members set. */
typedef struct job_sender {
    job_session *session;
    bool waits_for_room; /* on the manager's disk, instead of failing */
    bool is_waiting;
    hydra_uploader *uploader;
} job_sender;

void job_sender_free(job_sender *sender);

/* As job_session_should_retry(), and also for a full disk if the sender waits for room. */
bool job_sender_should_retry(job_sender *sender, const hydra_status *status, int *failures);

/* As in <hydra/archive.h>. */
bool job_sender_add_unit(job_sender *sender, const char *location, hydra_digest *digest,
                         hydra_status *status);
bool job_sender_add_inputs(job_sender *sender, const word_list *paths, hydra_digest *digest,
                           hydra_status *status);
bool job_sender_flush(job_sender *sender, hydra_status *status);

#endif
