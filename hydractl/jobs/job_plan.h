/* The flags that map and submit share, and the job that they describe. */
#ifndef HYDRACTL_JOBS_JOB_PLAN_H
#define HYDRACTL_JOBS_JOB_PLAN_H

#include "hydractl/jobs/entry_reader.h"
#include "hydractl/jobs/job_follow.h"
#include "hydractl/placement/placement_flags.h"
#include "hydractl/process_flags.h"

// clang-format off
#define GANG_FLAGS                                                                                 \
    {"mpi", 0, "N", "run one MPI program, with this many ranks"},                                  \
    {"ranks-per-node", 0, "N", "put at most N of its ranks on one node"}

#define JOB_FLAGS                                                                                  \
    {"array", 0, "RANGES", "one task for each index, as in 1-100, 0-90:10 or 3,7"},                \
    {"each-line", 0, "FILE", "one task for each line; - is standard input"},                       \
    {"null", '0', NULL, "a NUL ends each entry, instead of a newline"},                            \
    {"colsep", 0, "TEXT", "read a table, with this between columns; \\t is a tab"},                \
    {"header", 0, NULL, "the table's first row names its columns"},                                \
    SHELL_FLAG,                                                                                    \
    ENV_FLAG,                                                                                      \
    {"unit", 0, "DIR", "send this directory or archive, and run its deploy.sh"},                   \
    {"input", 0, "PATH", "send this file or directory; it can repeat"},                            \
    {"output", 0, "GLOB", "keep these files for \"job fetch\"; it can repeat"},                    \
    {"vm", 0, "IMAGE", "run each task in a virtual machine; see \"image list\""},                 \
    {"name", 0, "NAME", "what listings call the job"},                                             \
    {"after", 0, "JOB", "start once this job has succeeded; it can repeat"},                       \
    {"priority", 0, "N", "from -1000 to 1000; higher goes first"},                                 \
    {"max-running", 'j', "N", "run at most N of its tasks at once"},                               \
    {"time-limit", 0, "TIME", "end an attempt after this long, as in 90s or 1h30m"},               \
    {"retries", 0, "N", "run a task that fails up to N more times"},                               \
    {"max-fails", 0, "N", "stop the job once more than N tasks have failed"},                      \
    {"max-node-losses", 0, "N", "fail a task once N nodes were lost under it (3)"},                \
    PLACEMENT_FLAGS,                                                                               \
    NO_PROGRESS_FLAG
// clang-format on

typedef struct job_plan {
    Hydra__V1__JobSpec spec; /* it has no archives yet, and 0 in `after` stands for "last" */
    Hydra__V1__Image image;
    Hydra__V1__GangSpec gang;
    const char *unit; /* a path, or NULL */
    word_list shared_inputs;
    word_list own_inputs; /* those with placeholders */
    word_list outputs;
    bool reads_entries;
    entry_reader reader;
} job_plan;

/*
 * With no flag that gives the tasks, it reads standard input if `reads_by_default`, and otherwise
 * plans one task. It prints any error. Free the plan either way.
 */
exit_status job_plan_read(job_plan *plan, const invocation *invocation, bool reads_by_default);
void job_plan_free(job_plan *plan);

/* Whether its tasks run in the submitter's directory, on the nodes that have that. */
bool job_plan_runs_in_place(const job_plan *plan);

/* Whether its tasks are added after it is submitted. */
bool job_plan_adds_tasks(const job_plan *plan);

#endif
