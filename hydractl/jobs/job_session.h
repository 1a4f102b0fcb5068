/* One command's dealings with one job, which its threads share and which outlast a lost manager. */
#ifndef HYDRACTL_JOBS_JOB_SESSION_H
#define HYDRACTL_JOBS_JOB_SESSION_H

#include <hydra/channel.h>
#include <stdatomic.h>

#include "cluster/fallback.h"
#include "hydra/v1/computation.hydra.h"
#include "hydractl/command.h"

typedef struct job_session {
    hydra_channel *channel;
    int64_t id;
    bool is_sandboxed;        /* known only to the session that submitted the job */
    hydra_canceller *stopper; /* give it to calls that may wait */
    int stop_event;           /* readable once the threads should stop */
    int64_t gives_up_ms;      /* on an absent manager, by monotonic_ms(); 0 means never */
    atomic_bool is_waiting;   /* the user has been told that the manager is away */
    atomic_bool is_interrupted;
    fallback_node fallback;
} job_session;

/* Close it even if this fails. */
bool job_session_open(job_session *session, const invocation *invocation, hydra_status *status);
void job_session_close(job_session *session);

/* With --local-fallback, lends this machine to the job until the session closes, or warns. */
void job_session_lend_machine(job_session *session, const invocation *invocation);

/* Ends the session's calls and waits, in every thread. */
void job_session_stop(job_session *session);

/* Waits for `fd` to be readable, or `timeout_ms` unless it is -1. Returns false on a stop. */
bool job_session_wait(const job_session *session, int fd, int timeout_ms);

/*
 * For after each try of a call. If `status` is a lost manager it says so, waits a little and
 * returns true. `failures` counts those in a row, from 0.
 */
bool job_session_should_retry(job_session *session, const hydra_status *status, int *failures);

/* Notes that the manager has answered. */
void job_session_heard(job_session *session, int *failures);

/* Tries once. 0 is the caller's newest job. For hydra_message_free(), or NULL. */
Hydra__V1__Job *job_session_get(const job_session *session, int64_t id, hydra_status *status);

/* Says so if it fails. */
bool job_session_cancel(const job_session *session);

/* Reads an id, or "last" as 0. */
bool parse_job_name(const char *text, int64_t *id);

/* Runs `action` on the job that the first argument names, or by default the caller's newest. */
typedef exit_status job_action(const invocation *invocation, job_session *session,
                               const Hydra__V1__Job *job);
exit_status with_job(const invocation *invocation, job_action *action);

/* The same, for a command that waits anyway: it gives a restarting manager time to return. */
exit_status with_job_patiently(const invocation *invocation, job_action *action);

#endif
