/* hydractl map: one task for each line of standard input, with their output as they finish. */
#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

#include "hydractl/jobs/console.h"
#include "hydractl/jobs/job_guard.h"
#include "hydractl/jobs/job_submission.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"

typedef struct feeding {
    job_session *session;
    job_plan *plan;
    feed_result result;
    hydra_status status;
} feeding;

static void cancel_and_say(job_session *session) {
    if (session->id != 0 && job_session_cancel(session)) {
        report_note("cancelled job %" PRId64, session->id);
    }
}

static void *feed(void *context) {
    feeding *feeding = context;
    job_session *session = feeding->session;
    feeding->result = job_feed(session, feeding->plan, &feeding->status);
    hydra_code code = feeding->status.code;
    bool has_ended =
        code == HYDRA_ABORTED || code == HYDRA_CANCELLED || !job_session_wait(session, -1, 0);
    if (feeding->result == FEED_BAD_ENTRY) {
        console_note("%s; it and those after it will not run", feeding->status.message);
    } else if (feeding->result == FEED_FAILED && !has_ended) {
        console_note("cannot add tasks: %s", feeding->status.message);
        if (!job_session_cancel(session)) {
            job_session_stop(session);
        }
    }
    return NULL;
}

static exit_status print_output(const invocation *invocation, job_session *session,
                                const job_plan *plan) {
    Hydra__V1__WatchJobRequest request = HYDRA__V1__WATCH_JOB_REQUEST__INIT;
    request.keep_order = flag_given(invocation, "keep-order");
    bool is_typed = plan->reads_entries && isatty(plan->reader.fd);
    follow_options options = {.has_unit = plan->unit != NULL,
                              .hides_bar = is_typed || flag_given(invocation, "no-progress"),
                              .cancels_without_reader = true};
    exit_status result = job_print_output(session, request, options);
    if (plan->outputs.count > 0) {
        report_note("the output files are on the manager: \"hydractl job fetch %" PRId64
                    " DIR\" gets them",
                    session->id);
    }
    return result;
}

static exit_status run_job(const invocation *invocation, job_session *session, job_plan *plan) {
    job_session_lend_machine(session, invocation);
    if (!job_plan_adds_tasks(plan)) {
        return print_output(invocation, session, plan);
    }
    feeding feeding = {.session = session, .plan = plan};
    pthread_t feeder;
    if (pthread_create(&feeder, NULL, feed, &feeding) != 0) {
        cancel_and_say(session);
        return report_failure("cannot start a thread");
    }
    exit_status result = print_output(invocation, session, plan);
    job_session_stop(session);
    pthread_join(feeder, NULL);
    return feeding.result == FEED_DONE ? result : EXIT_FAILED;
}

static exit_status map(const invocation *invocation, job_plan *plan) {
    hydra_status status;
    job_session session;
    exit_status result = job_session_open(&session, invocation, &status) &&
                                 job_guard_start(&session, cancel_and_say, &status) &&
                                 job_submit(&session, plan, &status)
                             ? run_job(invocation, &session, plan)
                             : report_manager_failure(&status);
    job_guard_hold();
    job_guard_disarm();
    job_guard_release();
    job_session_close(&session);
    return result;
}

static exit_status run_map(const invocation *invocation) {
    if (flag_given(invocation, "mpi")) {
        return report_usage(invocation, "an MPI program is one job: use \"hydractl submit --mpi\"");
    }
    job_plan plan;
    exit_status result = job_plan_read(&plan, invocation, true);
    if (result == EXIT_OK) {
        result = map(invocation, &plan);
    }
    job_plan_free(&plan);
    return result;
}

const command map_command = {
    .name = "map",
    .summary = "Run a command for each line of standard input, on the cluster's free CPUs",
    .usage = "[-k] [FLAGS] -- COMMAND...",
    .description =
        "In the command, {} is the line, {.} the line without its extension, {/} its last\n"
        "path component and {#} its number; in a table, {1} and {name} are columns. With\n"
        "none of them, the line is the last argument. Each task's output is printed whole,\n"
        "when it has finished. --output files stay on the manager, for \"job fetch\".\n"
        "A task whose node is lost runs again. Ctrl-C cancels the job.",
    .example = "find . -type f | hydractl map -k -- sha256sum\n"
               "ls *.txt | hydractl map --input {} --shell 'sort {} | uniq -d'\n"
               "hydractl map --header --unit . -- ./train --rate {rate} < runs.csv",
    .flags = (const flag[]){{"keep-order", 'k', NULL, "print output in the order of the input"},
                            JOB_FLAGS,
                            {"wait", 0, NULL, "as for submit; map always waits"},
                            {"mpi", 0, "N", "only for submit"},
                            {0}},
    .max_arguments = ANY_NUMBER,
    .runs_program = true,
    .run = run_map,
};
