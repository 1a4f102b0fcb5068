/* hydractl job why. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "hydra/v1/placement.hydra.h"
#include "hydractl/jobs/job_session.h"
#include "hydractl/jobs/job_text.h"
#include "hydractl/manager.h"
#include "hydractl/placement/placement_flags.h"
#include "hydractl/placement/ranking.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

static void print_line(const char *label, const char *text) {
    if (text[0]) {
        printf("%-10s", label);
        print_text(stdout, text);
        putchar('\n');
    }
}

static void print_prospects(const Hydra__V1__Explanation *explanation) {
    table table = table_with_headings((const char *[]){"POOL", "CAN RUN IT", "NOTE", NULL});
    for (size_t i = 0; i < explanation->n_pools; i++) {
        table_add(&table, "%s", explanation->pools[i]->pool);
        table_add(&table, "%s", explanation->pools[i]->could_run ? "yes" : "no");
        table_add(&table, "%s", explanation->pools[i]->outlook);
    }
    putchar('\n');
    table_print(&table);
}

static void print_explanation(const void *message) {
    const Hydra__V1__Explanation *explanation = message;
    print_line("Class", explanation->job_class);
    print_line("Subgroup", explanation->subgroup);
    print_ranking(explanation->ranking, "has room");
    if (explanation->n_pools > 0) {
        print_prospects(explanation);
    }
}

static exit_status explain_job(const invocation *invocation, job_session *session,
                               const Hydra__V1__Job *job) {
    Hydra__V1__ExplainJobRequest request = HYDRA__V1__EXPLAIN_JOB_REQUEST__INIT;
    request.job_id = job->id;
    hydra_status status;
    Hydra__V1__Explanation *reply =
        hydra_v1_placement_explain_job(session->channel, &request, &prompt_call, &status);
    if (reply && !flag_given(invocation, "json")) {
        printf("Job       %" PRId64 " (%s)%s\n", job->id, job_state_name(job),
               job->ended_ms ? ", as if it were submitted now" : "");
        char *flags = placement_as_flags(job->spec);
        print_line("Needs", flags);
        free(flags);
        print_line("Notice",
                   strstr(job->notice, "job why") ? "no node that is up can run it" : job->notice);
    }
    return show_reply(invocation, &hydra_v1_placement_proto, reply, &status, print_explanation);
}

static exit_status run_job_why(const invocation *invocation) {
    return with_job(invocation, explain_job);
}

const command job_why_command = {
    .name = "job why",
    .summary = "Show what excludes each node from a job, or the grades behind its score",
    .usage = "[ID|last] [--json]",
    .description =
        "The next task goes to the first node in the list that has room.\n"
        "Each pool is listed too, with whether a node that it borrows could run the job.",
    .example = "hydractl job why 7",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .max_arguments = 1,
    .run = run_job_why,
};
