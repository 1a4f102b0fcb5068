/* hydractl debug: starts or joins a debug run. */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "hydractl/debug/session.h"
#include "hydractl/debug/sources.h"
#include "hydractl/duration.h"
#include "hydractl/jobs/console.h"
#include "hydractl/jobs/job_submission.h"
#include "hydractl/jobs/job_text.h"
#include "hydractl/jobs/rank_output.h"
#include "hydractl/manager.h"
#include "hydractl/report.h"
#include "hydractl/scratch.h"
#include "hydractl/signals.h"

/* ---- The session ---- */

static void *follow_output(void *job) {
    hydra_status ignored;
    rank_output_follow(job, (rank_view){0}, &ignored);
    return NULL;
}

static void show_build_failures(const job_session *job) {
    Hydra__V1__Job *details = job_session_get(job, job->id, NULL);
    for (size_t i = 0; details && i < details->n_build_failures; i++) {
        char *log = quote_build_log(details, i);
        report_note("the unit did not build on %s:", details->build_failures[i]->node);
        fputs(log, stderr);
        free(log);
    }
    hydra_message_free(details);
}

static bool converse(debug_session *session) {
    hydra_status status;
    bool ok = session->ends_job ? watching_wait(session, &status) : watching_look(session, &status);
    if (!ok) {
        report_manager_failure(&status);
        return false;
    }
    if (session->ends_job && session->has_told_end) {
        show_build_failures(session->job);
        return false;
    }
    if (!session->ends_job) {
        watching_tell_news(session);
    }
    return prompt_run(session);
}

/* Returns whether it has ended by itself, so that the rest of its output is on its way. */
static bool leave(const debug_session *session, bool *ok) {
    Hydra__V1__Job *job = job_session_get(session->job, session->job->id, NULL);
    bool has_ended = job && job->ended_ms != 0;
    if (has_ended) {
        *ok = *ok && job->state == HYDRA__V1__JOB__STATE__SUCCEEDED;
    } else if (session->ends_job) {
        *ok = job_session_cancel(session->job) && *ok;
    } else {
        report_note("job %" PRId64 " stays for a while: \"hydractl debug --attach %" PRId64
                    "\" returns to it",
                    session->job->id, session->job->id);
    }
    hydra_message_free(job);
    return has_ended;
}

static exit_status debug_job(job_session *job, int rank_count, bool is_own) {
    debug_session session = {.job = job, .rank_count = rank_count, .frame = -1, .ends_job = is_own};
    session.signals = signals_open((const int[]){SIGINT, SIGTERM, SIGHUP, SIGPIPE, 0});
    rank_set_parse(&session.focus, "all", rank_count, NULL);
    watching_start(&session);
    hydra_status status;
    pthread_t output;
    bool has_console = console_open(job->stopper, &status);
    bool has_output = has_console && pthread_create(&output, NULL, follow_output, job) == 0;
    if (!has_output) {
        report_failure("cannot start a thread");
    }
    bool ok = has_output && converse(&session);
    if (!leave(&session, &ok)) {
        job_session_stop(job);
    }
    if (has_output) {
        pthread_join(output, NULL);
    }
    if (has_console) {
        console_close();
    }
    watching_stop(&session);
    free(session.source_file);
    hydra_message_free(session.source);
    close(session.signals);
    return ok ? EXIT_OK : EXIT_FAILED;
}

/* ---- Joining or starting a run ---- */

static exit_status attach(const invocation *invocation, job_session *session,
                          const Hydra__V1__Job *job) {
    (void)invocation;
    if (!job->gang || !job->gang->is_debugged) {
        return report_failure("job %" PRId64 " was not started in the debugger%s", job->id,
                              job->gang ? ", but \"hydractl job stacks\" shows where it is" : "");
    }
    return debug_job(session, job->gang->rank_count, false);
}

static exit_status submit_and_debug(const invocation *invocation, job_plan *plan,
                                    scratch *sources) {
    hydra_status status;
    job_session session;
    bool ok =
        job_session_open(&session, invocation, &status) && job_submit(&session, plan, &status);
    scratch_remove(sources);
    if (ok) {
        report_note("job %" PRId64 " is starting; \"help\" lists the commands", session.id);
    }
    exit_status result = ok ? debug_job(&session, plan->spec.gang->rank_count, true)
                            : report_manager_failure(&status);
    job_session_close(&session);
    return result;
}

static exit_status start(const invocation *invocation) {
    job_plan plan;
    scratch sources = {0};
    hydra_status status;
    exit_status result = job_plan_read(&plan, invocation, false);
    if (result == EXIT_OK &&
        !flag_duration(invocation, "abandon-after", &plan.spec.gang->abandon_ms)) {
        result = EXIT_USAGE;
    }
    if (result == EXIT_OK && flag_given(invocation, "source")) {
        plan.unit = sources.directory.text;
        if (!plan.spec.name[0]) {
            plan.spec.name = basename(flag_next(invocation, "source", &(int){0}));
        }
        if (!scratch_create(&sources, "sources", &status) ||
            !sources_gather(invocation, plan.unit, &status)) {
            result = report_status(&status);
        }
    }
    if (result == EXIT_OK) {
        plan.spec.gang->is_debugged = true;
        result = submit_and_debug(invocation, &plan, &sources);
    }
    scratch_remove(&sources);
    job_plan_free(&plan);
    return result;
}

/* The words are then only the program's arguments. */
static exit_status start_from_sources(const invocation *given) {
    invocation whole = *given;
    whole.arguments = allocate((size_t)++whole.argument_count + 1, sizeof *whole.arguments);
    whole.arguments[0] = SOURCES_PROGRAM;
    for (int i = 0; i < given->argument_count; i++) {
        whole.arguments[i + 1] = given->arguments[i];
    }
    exit_status result = start(&whole);
    free(whole.arguments);
    return result;
}

/* The first that was given of those that describe a new job, or NULL. */
static const char *find_job_flag(const invocation *given) {
    for (const flag *each = given->command->flags; each->name; each++) {
        if (strcmp(each->name, "attach") != 0 && flag_given(given, each->name)) {
            return each->name;
        }
    }
    return NULL;
}

static exit_status run_debug(const invocation *given) {
    if (flag_given(given, "attach")) {
        const char *job_flag = find_job_flag(given);
        if (job_flag || given->argument_count > 0) {
            return report_usage(given, "--attach joins a run as it is, so it takes no %s%s",
                                job_flag ? "--" : "", job_flag ? job_flag : "program");
        }
        invocation named = *given;
        named.arguments = (char *[]){flag_or_empty(given, "attach"), NULL};
        named.argument_count = 1;
        return with_job(&named, attach);
    }
    if (!flag_given(given, "mpi")) {
        return report_usage(given, "say how many ranks to start with --mpi, or give --attach");
    }
    if (flag_given(given, "source") && flag_given(given, "unit")) {
        return report_usage(given, "give --source or --unit, but not both");
    }
    return flag_given(given, "source") ? start_from_sources(given) : start(given);
}

const command debug_command = {
    .name = "debug",
    .summary = "Run an MPI program under gdb on every rank, and control them all from here",
    .usage = "--mpi N [--source FILE | --unit DIR] [FLAGS] [-- COMMAND...] | --attach ID",
    .description =
        "The ranks first stop at main(). Commands come from standard input, and \"help\"\n"
        "lists them. With --source, the nodes build the files, and the words after -- are\n"
        "the program's arguments. Otherwise build it with -g. Leaving ends the job.",
    .example = "hydractl debug --mpi 4 --source ring.c\n"
               "hydractl debug --mpi 16 --unit . -- ./solver --steps 10\n"
               "hydractl debug --attach last",
    .flags = (const flag[]){GANG_FLAGS,
                            {"source", 0, "FILE", "build this C or C++ file; it can repeat"},
                            {"unit", 0, "DIR", "send this directory, and run its deploy.sh"},
                            {"input", 0, "PATH", "send this file or directory; it can repeat"},
                            {"output", 0, "GLOB", "keep these files for \"job fetch\""},
                            ENV_FLAG,
                            {"name", 0, "NAME", "what listings call the job"},
                            {"time-limit", 0, "TIME", "end it after this long, as in 1h30m"},
                            {"abandon-after", 0, "TIME", "end it after this long unattended (5m)"},
                            {"attach", 0, "ID", "join a debug run, which then outlasts you"},
                            REQUIREMENT_FLAGS,
                            {0}},
    .max_arguments = ANY_NUMBER,
    .runs_program = true,
    .run = run_debug,
};
