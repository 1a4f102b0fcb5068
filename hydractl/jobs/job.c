/* hydractl job list, wait, cat, cancel, retry and forget. */
#include <inttypes.h>
#include <strings.h>

#include "cluster/secret.h"
#include "hydractl/jobs/job_follow.h"
#include "hydractl/jobs/job_text.h"
#include "hydractl/jobs/job_upload.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

static follow_options options_for(const invocation *invocation, const Hydra__V1__Job *job) {
    return (follow_options){.has_unit = job->spec->unit[0] != '\0',
                            .hides_bar = flag_given(invocation, "no-progress")};
}

/* ---- job list ---- */

static void print_jobs(const void *message) {
    const Hydra__V1__ListJobsResponse *listing = message;
    table table = table_with_headings((const char *[]){
        "ID", "STATE", "FINISHED", "FAILED", "SUBMITTED", "USER", "PROJECT", "COMMAND", NULL});
    for (size_t i = 0; i < listing->n_jobs; i++) {
        const Hydra__V1__Job *job = listing->jobs[i];
        table_add(&table, "%" PRId64, job->id);
        table_add(&table, "%s", job_state_name(job));
        table_add(&table, "%" PRId64 "/%" PRId64, job->finished_count, job->task_count);
        table_add(&table, "%" PRId64, job->failed_count);
        table_add_date(&table, job->created_ms);
        table_add(&table, "%s", job->user);
        table_add(&table, "%s", job->project);
        table_add(&table, "%s", job->command);
    }
    table_print(&table);
    if (listing->has_older && listing->n_jobs > 0) {
        report_note("there are older jobs: add --before %" PRId64,
                    listing->jobs[listing->n_jobs - 1]->id);
    }
}

static bool read_state(const invocation *invocation, Hydra__V1__Job__State *state) {
    const char *name = flag_value(invocation, "state");
    const ProtobufCEnumDescriptor *states = &hydra__v1__job__state__descriptor;
    for (unsigned i = 0; name && i < states->n_values; i++) {
        if (!strcasecmp(name, states->values[i].name)) {
            *state = states->values[i].value;
        }
    }
    if (name && *state == HYDRA__V1__JOB__STATE__STATE_UNSPECIFIED) {
        report_usage(invocation, "--state needs active, succeeded, failed or cancelled");
        return false;
    }
    return true;
}

static exit_status list_jobs(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ListJobsRequest request = HYDRA__V1__LIST_JOBS_REQUEST__INIT;
    request.only_active = flag_given(invocation, "active");
    request.user = flag_or_empty(invocation, "user");
    request.project = flag_or_empty(invocation, "project");
    if (!flag_integer(invocation, "before", 1, INT64_MAX, &request.before_id) ||
        !read_state(invocation, &request.state)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    Hydra__V1__ListJobsResponse *reply =
        hydra_v1_computation_list_jobs(channel, &request, &prompt_call, &status);
    return show_reply(invocation, &hydra_v1_computation_proto, reply, &status, print_jobs);
}

const command job_list_command = {
    .name = "job list",
    .summary = "List the newest jobs: yours, and those of the projects that you own",
    .usage = "[--active] [--state active|succeeded|failed|cancelled] [FLAGS]",
    .description = "An administrator sees everyone's.",
    .example = "hydractl job list --active\nhydractl job list --project genomes --state failed",
    .flags =
        (const flag[]){{"active", 0, NULL, "only those that have not ended"},
                       {"state", 0, "STATE", "only the active, succeeded, failed or cancelled"},
                       {"user", 0, "NAME", "only this user's"},
                       {"project", 0, "NAME", "only this project's"},
                       {"before", 0, "ID", "only those older than this one"},
                       JSON_FLAG,
                       {0}},
    .run_with_manager = list_jobs,
};

/* ---- job wait ---- */

static exit_status wait_for_job(const invocation *invocation, job_session *session,
                                const Hydra__V1__Job *job) {
    return job_await(session, options_for(invocation, job));
}

static exit_status run_job_wait(const invocation *invocation) {
    return with_job_patiently(invocation, wait_for_job);
}

const command job_wait_command = {
    .name = "job wait",
    .summary = "Wait for a job to end, and exit with 1 unless it succeeded",
    .usage = "[ID|last]",
    .description = "It carries on if the manager restarts. Ctrl-C leaves the job running.",
    .example = "hydractl job wait 7 && hydractl job cat 7",
    .flags = (const flag[]){NO_PROGRESS_FLAG, {0}},
    .max_arguments = 1,
    .run = run_job_wait,
};

/* ---- job cat ---- */

static exit_status print_rank_output(const invocation *invocation, job_session *session,
                                     const Hydra__V1__Job *job) {
    rank_view view = {.omits_labels = flag_given(invocation, "no-labels"),
                      .omits_errors = !flag_given(invocation, "errors"),
                      .does_not_wait = !flag_given(invocation, "follow")};
    exit_status result = job_print_ranks(session, view, options_for(invocation, job));
    if (view.does_not_wait && job->ended_ms == 0) {
        report_note("job %" PRId64 " has not ended: --follow waits for the rest", job->id);
    } else if (view.does_not_wait && job->finished_count == 0) {
        report_note("job %" PRId64 " (%s) has no results", job->id, job_state_name(job));
    } else if (view.does_not_wait) {
        job_show_notice(job);
    }
    return result;
}

static exit_status print_job_output(const invocation *invocation, job_session *session,
                                    const Hydra__V1__Job *job) {
    if (job->gang) {
        return print_rank_output(invocation, session, job);
    }
    Hydra__V1__WatchJobRequest request = HYDRA__V1__WATCH_JOB_REQUEST__INIT;
    request.keep_order = true;
    request.live = flag_given(invocation, "follow");
    request.does_not_wait = !request.live;
    request.omits_error_output = !flag_given(invocation, "errors");
    exit_status result = job_print_output(session, request, options_for(invocation, job));
    if (!request.live && job->finished_count < job->task_count) {
        report_note("job %" PRId64 " (%s) had results for only %" PRId64 " of %" PRId64 " tasks%s",
                    job->id, job_state_name(job), job->finished_count, job->task_count,
                    job->ended_ms ? "" : ": --follow waits for the rest");
    }
    return result;
}

static exit_status run_job_cat(const invocation *invocation) {
    return flag_given(invocation, "follow") ? with_job_patiently(invocation, print_job_output)
                                            : with_job(invocation, print_job_output);
}

const command job_cat_command = {
    .name = "job cat",
    .summary = "Print the standard output of a job's tasks, in task order",
    .usage = "[ID|last] [--follow] [--errors]",
    .description =
        "With --follow it prints each task's output as it is written, until the job\n"
        "ends, and then exits as \"job wait\" does. An MPI job's lines start with their rank.",
    .example = "hydractl job cat 7 > results.txt\nhydractl job cat --follow --errors",
    .flags = (const flag[]){{"follow", 'f', NULL, "also wait for unfinished tasks, and show them"},
                            {"errors", 0, NULL, "also print their error output, on standard error"},
                            NO_LABELS_FLAG,
                            NO_PROGRESS_FLAG,
                            {0}},
    .max_arguments = 1,
    .run = run_job_cat,
};

/* ---- job cancel ---- */

static exit_status cancel_job(const invocation *invocation, job_session *session,
                              const Hydra__V1__Job *before) {
    (void)invocation;
    hydra_status status;
    Hydra__V1__CancelJobRequest request = HYDRA__V1__CANCEL_JOB_REQUEST__INIT;
    request.job_id = before->id;
    Hydra__V1__Job *job =
        hydra_v1_computation_cancel_job(session->channel, &request, &prompt_call, &status);
    if (!job) {
        return report_manager_failure(&status);
    }
    if (job->state == HYDRA__V1__JOB__STATE__CANCELLED) {
        report_note("cancelled job %" PRId64, job->id);
    } else {
        report_note("job %" PRId64 " had already %s", job->id, job_state_name(job));
    }
    hydra_message_free(job);
    return EXIT_OK;
}

static exit_status run_job_cancel(const invocation *invocation) {
    return with_job(invocation, cancel_job);
}

const command job_cancel_command = {
    .name = "job cancel",
    .summary = "End a job's running tasks, and start no more",
    .usage = "[ID|last]",
    .description = "Recorded results stay, and \"job retry\" runs the rest after all.",
    .example = "hydractl job cancel 7",
    .max_arguments = 1,
    .run = run_job_cancel,
};

/* ---- job retry ---- */

static Hydra__V1__Job *send_retry(job_session *session, const char *unit_path,
                                  hydra_status *status) {
    char request_id[RANDOM_ID_SIZE];
    hydra_digest unit = {""};
    job_sender sender = {.session = session};
    bool ok = hy_random_id(request_id, status) &&
              (!unit_path || job_sender_add_unit(&sender, unit_path, &unit, status)) &&
              job_sender_flush(&sender, status);
    job_sender_free(&sender);
    if (!ok) {
        return NULL;
    }
    Hydra__V1__RetryJobRequest request = HYDRA__V1__RETRY_JOB_REQUEST__INIT;
    request.request_id = request_id;
    request.job_id = session->id;
    request.unit = unit.text;
    Hydra__V1__Job *job;
    int failures = 0;
    do {
        job = hydra_v1_computation_retry_job(session->channel, &request, &prompt_call, status);
    } while (job_session_should_retry(session, status, &failures));
    return job;
}

static exit_status retry_job(const invocation *invocation, job_session *session,
                             const Hydra__V1__Job *before) {
    if (before->state == HYDRA__V1__JOB__STATE__SUCCEEDED) {
        report_note("job %" PRId64 " succeeded, so there is nothing to retry", before->id);
        return EXIT_OK;
    }
    hydra_status status;
    const char *unit = flag_value(invocation, "unit");
    Hydra__V1__Job *job = send_retry(session, unit, &status);
    if (!job) {
        return report_manager_failure(&status);
    }
    report_note("job %" PRId64 " has %" PRId64 " of %" PRId64 " %s to run", job->id,
                job->task_count - job->finished_count, job->task_count,
                job->gang ? "ranks" : "tasks");
    if (!flag_given(invocation, "wait")) {
        job_show_notice(job);
    }
    hydra_message_free(job);
    follow_options options = options_for(invocation, before);
    options.has_unit |= unit != NULL;
    return flag_given(invocation, "wait") ? job_await(session, options) : EXIT_OK;
}

static exit_status run_job_retry(const invocation *invocation) {
    return with_job(invocation, retry_job);
}

const command job_retry_command = {
    .name = "job retry",
    .summary = "Run a job's failed tasks again, and any that never ran",
    .usage = "[ID|last] [--unit DIR] [--wait]",
    .description = "The job keeps its id, and the results of the tasks that succeeded.\n"
                   "An MPI job runs whole again.",
    .example = "hydractl job retry 7 --unit . --wait",
    .flags = (const flag[]){{"unit", 0, "DIR", "replace the job's unit with a corrected one"},
                            {"wait", 0, NULL, "then wait, and exit with 1 unless it succeeds"},
                            NO_PROGRESS_FLAG,
                            {0}},
    .max_arguments = 1,
    .run = run_job_retry,
};

/* ---- job forget ---- */

static exit_status forget_job(const invocation *invocation, job_session *session,
                              const Hydra__V1__Job *job) {
    (void)invocation;
    hydra_status status;
    Hydra__V1__ForgetJobRequest request = HYDRA__V1__FORGET_JOB_REQUEST__INIT;
    request.job_id = job->id;
    Hydra__V1__ForgetJobResponse *reply =
        hydra_v1_computation_forget_job(session->channel, &request, &prompt_call, &status);
    return confirm_reply(reply, &status, "forgot job %" PRId64, job->id);
}

static exit_status run_job_forget(const invocation *invocation) {
    return with_job(invocation, forget_job);
}

const command job_forget_command = {
    .name = "job forget",
    .summary = "Delete a job that has ended, with its output and files",
    .usage = "ID|last",
    .description = "\"hydractl settings --retention TIME\" does this to every job, in time.",
    .example = "hydractl job forget 7",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_job_forget,
};
