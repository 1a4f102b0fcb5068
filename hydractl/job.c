/* hydractl job list and job cancel. */
#include <inttypes.h>

#include "hydra/v1/computation.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

static const char *name_state(const Hydra__V1__Job *job) {
    switch (job->state) {
    case HYDRA__V1__JOB__STATE__ACTIVE:
        return job->sealed ? "active" : "active, input open";
    case HYDRA__V1__JOB__STATE__SUCCEEDED:
        return "succeeded";
    case HYDRA__V1__JOB__STATE__FAILED:
        return "failed";
    case HYDRA__V1__JOB__STATE__CANCELLED:
        return "cancelled";
    default:
        return "unknown";
    }
}

/* ---- job list ---- */

static void print_jobs(const Hydra__V1__ListJobsResponse *listing) {
    table table = table_with_headings(
        (const char *[]){"ID", "STATE", "FINISHED", "FAILED", "SUBMITTED", "COMMAND", NULL});
    for (size_t i = 0; i < listing->n_jobs; i++) {
        const Hydra__V1__Job *job = listing->jobs[i];
        table_add(&table, "%" PRId64, job->id);
        table_add(&table, "%s", name_state(job));
        table_add(&table, "%" PRId64 "/%" PRId64, job->finished_count, job->task_count);
        table_add(&table, "%" PRId64, job->failed_count);
        table_add_date(&table, job->created_ms);
        table_add(&table, "%s", job->command);
    }
    table_print(&table);
    if (listing->has_older && listing->n_jobs > 0) {
        report_note("there are older jobs: add --before %" PRId64,
                    listing->jobs[listing->n_jobs - 1]->id);
    }
}

static exit_status list_jobs(const invocation *invocation, hydra_channel *channel) {
    Hydra__V1__ListJobsRequest request = HYDRA__V1__LIST_JOBS_REQUEST__INIT;
    request.only_active = flag_given(invocation, "active");
    if (!flag_integer(invocation, "before", 1, INT64_MAX, &request.before_id)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    Hydra__V1__ListJobsResponse *reply =
        hydra_v1_computation_list_jobs(channel, &request, &prompt_call, &status);
    exit_status result = EXIT_OK;
    if (!reply) {
        result = report_manager_failure(&status);
    } else if (flag_given(invocation, "json")) {
        result = print_as_json(&hydra_v1_computation_proto, &reply->base);
    } else {
        print_jobs(reply);
    }
    hydra_message_free(reply);
    return result;
}

static exit_status run_job_list(const invocation *invocation) {
    return with_manager(invocation, list_jobs);
}

const command job_list_command = {
    .name = "job list",
    .summary = "List your newest jobs, or as an administrator everyone's",
    .usage = "[--active] [--before ID] [--json]",
    .example = "hydractl job list --active",
    .flags = (const flag[]){{"active", 0, NULL, "only those that have not ended"},
                            {"before", 0, "ID", "only those older than this one"},
                            JSON_FLAG,
                            {0}},
    .run = run_job_list,
};

/* ---- job cancel ---- */

static exit_status cancel_job(const invocation *invocation, hydra_channel *channel) {
    hydra_status status;
    Hydra__V1__CancelJobRequest request = HYDRA__V1__CANCEL_JOB_REQUEST__INIT;
    request.job_id = parse_id(invocation->arguments[0]);
    Hydra__V1__Job *job = hydra_v1_computation_cancel_job(channel, &request, &prompt_call, &status);
    if (!job) {
        return report_manager_failure(&status);
    }
    if (job->state == HYDRA__V1__JOB__STATE__CANCELLED) {
        report_note("cancelled job %" PRId64, job->id);
    } else {
        report_note("job %" PRId64 " had already %s", job->id, name_state(job));
    }
    hydra_message_free(job);
    return EXIT_OK;
}

static exit_status run_job_cancel(const invocation *invocation) {
    if (parse_id(invocation->arguments[0]) == 0) {
        return report_usage(invocation, "ID is a number from \"hydractl job list\"");
    }
    return with_manager(invocation, cancel_job);
}

const command job_cancel_command = {
    .name = "job cancel",
    .summary = "End a job's running tasks, and start no more",
    .usage = "ID",
    .description = "Use it for a job whose \"hydractl map\" was killed. Recorded results stay.",
    .example = "hydractl job cancel 7",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_job_cancel,
};
