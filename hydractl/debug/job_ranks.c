/* hydractl job stacks and job messages, which look into any MPI job. */
#include "hydractl/debug/calls.h"
#include "hydractl/debug/views.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/table.h"

/* ---- job stacks ---- */

static void print_stack_tree(const void *stacks) {
    print_stacks(stacks, false);
}

static exit_status show_stacks(const invocation *invocation, job_session *session,
                               const Hydra__V1__Job *job) {
    Hydra__V1__GetStacksRequest request = HYDRA__V1__GET_STACKS_REQUEST__INIT;
    request.job_id = job->id;
    request.ranks = flag_or_empty(invocation, "ranks");
    request.shows_libraries = flag_given(invocation, "full");
    hydra_status status;
    Hydra__V1__Stacks *stacks =
        hydra_v1_debugging_get_stacks(session->channel, &request, &debug_call, &status);
    bool has_stacks = stacks && stacks->n_branches > 0;
    exit_status result =
        show_reply(invocation, &hydra_v1_debugging_proto, stacks, &status, print_stack_tree);
    if (!has_stacks) {
        return EXIT_FAILED;
    }
    if (!flag_given(invocation, "json") &&
        (job->gang->records_messages || job->gang->is_debugged)) {
        Hydra__V1__Messages *messages = ask_for_messages(session, NULL);
        if (messages) {
            print_deadlocks(messages);
        }
        hydra_message_free(messages);
    }
    return result;
}

static exit_status run_job_stacks(const invocation *invocation) {
    return with_job(invocation, show_stacks);
}

const command job_stacks_command = {
    .name = "job stacks",
    .summary = "Show where a running MPI job's ranks are, with equal stacks merged",
    .usage = "[ID|last] [--ranks SET] [--full] [--json]",
    .description = "Each rank is stopped for a moment, by gdb on its node. If the job records its\n"
                   "messages, any deadlock is named too.",
    .example = "hydractl job stacks last\nhydractl job stacks 7 --ranks 0-3 --full",
    .flags = (const flag[]){{"ranks", 0, "SET", "only these, as in 0-3,7"},
                            {"full", 0, NULL, "show the frames inside libraries too"},
                            JSON_FLAG,
                            {0}},
    .max_arguments = 1,
    .run = run_job_stacks,
};

/* ---- job messages ---- */

static void print_all_messages(const void *messages) {
    print_messages(messages);
}

static exit_status show_messages(const invocation *invocation, job_session *session,
                                 const Hydra__V1__Job *job) {
    hydra_status status;
    Hydra__V1__Messages *messages = ask_for_messages(session, &status);
    bool has_record = messages && messages->n_ranks > 0;
    exit_status result =
        show_reply(invocation, &hydra_v1_debugging_proto, messages, &status, print_all_messages);
    if (!has_record && job->state == HYDRA__V1__JOB__STATE__CANCELLED) {
        return report_failure("a cancelled job keeps no record: look first, or use --time-limit");
    }
    return result;
}

static exit_status run_job_messages(const invocation *invocation) {
    return with_job(invocation, show_messages);
}

const command job_messages_command = {
    .name = "job messages",
    .summary = "Show what an MPI job's ranks sent and wait for, and any deadlock",
    .usage = "[ID|last] [--json]",
    .description = "The job must have been submitted with --record-messages, or be a debug run.",
    .example = "hydractl job messages last",
    .flags = (const flag[]){JSON_FLAG, {0}},
    .max_arguments = 1,
    .run = run_job_messages,
};
