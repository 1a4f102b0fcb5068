/* One command's dealings with one job. */
#include "hydractl/jobs/job_session.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "hydractl/jobs/console.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"

#define FIRST_CONTACT_PATIENCE_MS 30000

bool job_session_open(job_session *session, const invocation *invocation, hydra_status *status) {
    *session = (job_session){.stopper = must(hydra_canceller_create())};
    session->stop_event = eventfd(0, EFD_CLOEXEC);
    if (session->stop_event < 0) {
        return hy_file_error(status, "create", "an event");
    }
    session->channel = manager_open(invocation, status);
    return session->channel != NULL;
}

void job_session_lend_machine(job_session *session, const invocation *invocation) {
    hydra_cluster_options options = {.manager = flag_value(invocation, "manager"),
                                     .token_file = flag_value(invocation, "token-file")};
    hydra_status status;
    if (!flag_given(invocation, "local-fallback") ||
        hy_fallback_start(&session->fallback, session->channel, &options, session->id, &status)) {
        return;
    }
    Hydra__V1__Job *job = job_session_get(session, session->id, NULL);
    if (!job || job->ended_ms == 0) {
        report_note("warning: no task will run on this machine: %s", status.message);
    }
    hydra_message_free(job);
}

void job_session_close(job_session *session) {
    hy_fallback_stop(&session->fallback);
    hydra_channel_destroy(session->channel);
    hydra_canceller_destroy(session->stopper);
    if (session->stop_event >= 0) {
        close(session->stop_event);
    }
}

void job_session_stop(job_session *session) {
    eventfd_write(session->stop_event, 1);
    hydra_canceller_cancel(session->stopper);
}

bool job_session_wait(const job_session *session, int fd, int timeout_ms) {
    struct pollfd sources[] = {{session->stop_event, POLLIN, 0}, {fd, POLLIN, 0}};
    while (poll(sources, COUNT_OF(sources), timeout_ms) < 0 && errno == EINTR) {
    }
    return !sources[0].revents;
}

void job_session_heard(job_session *session, int *failures) {
    if (*failures > 0) {
        *failures = 0;
        session->is_waiting = false;
    }
}

bool job_session_should_retry(job_session *session, const hydra_status *status, int *failures) {
    if (status->code != HYDRA_UNAVAILABLE && status->code != HYDRA_DEADLINE_EXCEEDED) {
        job_session_heard(session, failures);
        return false;
    }
    if (session->gives_up_ms != 0 && monotonic_ms() >= session->gives_up_ms) {
        return false;
    }
    if (!atomic_exchange(&session->is_waiting, true)) {
        console_note("cannot reach the manager (%s); waiting for it", status->message);
    }
    return job_session_wait(session, -1, (int)backoff_ms(failures));
}

Hydra__V1__Job *job_session_get(const job_session *session, int64_t id, hydra_status *status) {
    Hydra__V1__GetJobRequest request = HYDRA__V1__GET_JOB_REQUEST__INIT;
    request.job_id = id;
    return hydra_v1_computation_get_job(session->channel, &request, &prompt_call, status);
}

bool job_session_cancel(const job_session *session) {
    hydra_status status;
    Hydra__V1__CancelJobRequest request = HYDRA__V1__CANCEL_JOB_REQUEST__INIT;
    request.job_id = session->id;
    Hydra__V1__Job *reply =
        hydra_v1_computation_cancel_job(session->channel, &request, &prompt_call, &status);
    bool ok = reply != NULL;
    if (!ok) {
        report_note("job %" PRId64 " stays until you run \"hydractl job cancel %" PRId64 "\": %s",
                    session->id, session->id, status.message);
    }
    hydra_message_free(reply);
    return ok;
}

/* ---- Commands that name a job ---- */

bool parse_job_name(const char *text, int64_t *id) {
    *id = parse_id(text);
    return *id != 0 || !strcmp(text, "last");
}

static Hydra__V1__Job *find_job(job_session *session, int64_t id, int64_t patience_ms,
                                hydra_status *status) {
    session->gives_up_ms = monotonic_ms() + patience_ms;
    Hydra__V1__Job *job;
    int failures = 0;
    do {
        job = job_session_get(session, id, status);
    } while (job_session_should_retry(session, status, &failures));
    session->gives_up_ms = 0;
    session->id = job ? job->id : 0;
    return job;
}

static exit_status run_on_job(const invocation *invocation, int64_t patience_ms,
                              job_action *action) {
    int64_t id = 0;
    if (invocation->argument_count > 0 && !parse_job_name(invocation->arguments[0], &id)) {
        return report_usage(invocation, "ID is a number from \"hydractl job list\", or \"last\"");
    }
    hydra_status status;
    job_session session;
    Hydra__V1__Job *job = job_session_open(&session, invocation, &status)
                              ? find_job(&session, id, patience_ms, &status)
                              : NULL;
    exit_status result = job ? action(invocation, &session, job) : report_manager_failure(&status);
    hydra_message_free(job);
    job_session_close(&session);
    return result;
}

exit_status with_job(const invocation *invocation, job_action *action) {
    return run_on_job(invocation, 0, action);
}

exit_status with_job_patiently(const invocation *invocation, job_action *action) {
    return run_on_job(invocation, FIRST_CONTACT_PATIENCE_MS, action);
}
