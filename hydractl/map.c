/* hydractl map: one task for each line of standard input. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "cluster/secret.h"
#include "hydra/v1/computation.hydra.h"
#include "hydra/v1/monitoring.hydra.h"
#include "hydractl/manager.h"
#include "hydractl/map_job.h"
#include "hydractl/process_flags.h"
#include "hydractl/report.h"

#define SHOWN_ENTRY_SIZE 120

/* ---- Output ---- */

typedef struct watch {
    map_job *job;
    Hydra__V1__WatchJobRequest request;
    Hydra__V1__WatchPlace place;
    int64_t finished_count;
    int64_t failed_count;
    int failures; /* of the connection, in a row */
    int write_error;
} watch;

static void report_failed_task(const Hydra__V1__Result *result) {
    char entry[SHOWN_ENTRY_SIZE];
    char *cause = outcome_describe(result->outcome);
    report_note("task %" PRId64 " (%s) on %s: %s", result->task_id,
                escape_bytes(result->entry.data, result->entry.len, entry, sizeof entry),
                result->node, cause);
    free(cause);
}

static bool show_event(watch *watch, const Hydra__V1__TaskEvent *event) {
    if (!hy_write_all(STDOUT_FILENO, event->output.data, event->output.len)) {
        watch->write_error = errno;
        return false;
    }
    hy_write_all(STDERR_FILENO, event->error_output.data, event->error_output.len);
    watch->place = *event->place;
    watch->finished_count += event->result != NULL;
    if (event->result && !outcome_succeeded(event->result->outcome)) {
        watch->failed_count++;
        report_failed_task(event->result);
    }
    return true;
}

static bool watch_once(watch *watch, hydra_status *status) {
    hydra_call_options options = {.canceller = watch->job->stopper};
    hydra_v1_computation_watch_job_stream *stream =
        hydra_v1_computation_watch_job(watch->job->channel, &watch->request, &options, status);
    for (const Hydra__V1__TaskEvent *event;
         (event = hydra_v1_computation_watch_job_read(stream));) {
        watch->failures = 0;
        if (!show_event(watch, event)) {
            hydra_call_destroy(stream->base);
            return hydra_status_set(status, HYDRA_ABORTED, "cannot write to standard output: %s",
                                    strerror(watch->write_error));
        }
    }
    return hydra_v1_computation_watch_job_close(stream, status);
}

static bool watch_to_end(watch *watch, hydra_status *status) {
    while (!watch_once(watch, status)) {
        if (status->code == HYDRA_UNAVAILABLE && watch->failures == 0) {
            report_note("lost the manager (%s); job %" PRId64 " is kept, so waiting for it",
                        status->message, watch->job->id);
        }
        if (!map_job_should_retry(watch->job, status, &watch->failures)) {
            return false;
        }
    }
    return true;
}

static exit_status print_results(map_job *job, bool keep_order) {
    watch watch = {.job = job, .request = HYDRA__V1__WATCH_JOB_REQUEST__INIT};
    hydra__v1__watch_place__init(&watch.place);
    watch.request.place = &watch.place;
    watch.request.job_id = job->id;
    watch.request.keep_order = keep_order;
    hydra_status status;
    if (!watch_to_end(&watch, &status)) {
        if (watch.write_error) {
            map_job_cancel(job);
        }
        return watch.write_error == EPIPE || job->is_interrupted ? EXIT_FAILED
                                                                 : report_status(&status);
    }
    if (watch.failed_count > 0) {
        return report_failure("%" PRId64 " of %" PRId64 " tasks failed", watch.failed_count,
                              watch.finished_count);
    }
    return job->input_failed ? EXIT_FAILED : EXIT_OK;
}

/* ---- Signals ---- */

static sigset_t interrupts(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    return set;
}

/* It has a thread to itself, because the others may be stuck on a reader or a writer. */
static void *cancel_on_interrupt(void *context) {
    map_job *job = context;
    sigset_t set = interrupts();
    int fd = signalfd(-1, &set, SFD_CLOEXEC);
    struct signalfd_siginfo caught;
    if (map_job_wait(job, fd, -1) && read(fd, &caught, sizeof caught) == sizeof caught) {
        /* A second signal ends the program at once. */
        signal((int)caught.ssi_signo, SIG_DFL);
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
        job->is_interrupted = true;
        if (map_job_cancel(job)) {
            report_note("cancelled job %" PRId64, job->id);
        }
        raise((int)caught.ssi_signo);
    }
    if (fd >= 0) {
        close(fd);
    }
    return NULL;
}

/* ---- The job ---- */

static exit_status run_threads(map_job *job, bool keep_order) {
    void *(*const bodies[])(void *) = {cancel_on_interrupt, map_job_feed};
    pthread_t threads[COUNT_OF(bodies)];
    sigset_t set = interrupts();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    size_t started = 0;
    while (started < COUNT_OF(bodies) &&
           pthread_create(&threads[started], NULL, bodies[started], job) == 0) {
        started++;
    }
    exit_status result = started == COUNT_OF(bodies) ? print_results(job, keep_order)
                                                     : report_failure("cannot start a thread");
    eventfd_write(job->stop_event, 1);
    hydra_canceller_cancel(job->stopper);
    while (started > 0) {
        pthread_join(threads[--started], NULL);
    }
    return result;
}

static exit_status run_job(hydra_channel *channel, int64_t id, bool keep_order) {
    map_job job = {.channel = channel, .id = id, .stop_event = eventfd(0, EFD_CLOEXEC)};
    if (job.stop_event < 0) {
        return report_failure("cannot create an event: %s", strerror(errno));
    }
    job.stopper = must(hydra_canceller_create());
    exit_status result = run_threads(&job, keep_order);
    hydra_canceller_destroy(job.stopper);
    close(job.stop_event);
    return result;
}

static void explain_waiting(hydra_channel *channel) {
    if (isatty(STDIN_FILENO)) {
        report_note("reading one task from each line of the terminal; Ctrl-D ends them");
    }
    Hydra__V1__GetStatusRequest request = HYDRA__V1__GET_STATUS_REQUEST__INIT;
    Hydra__V1__ClusterStatus *cluster =
        hydra_v1_monitoring_get_status(channel, &request, &prompt_call, NULL);
    if (cluster && cluster->cpus == 0) {
        report_note("no node is offering a CPU; the tasks will wait for one");
    }
    hydra_message_free(cluster);
}

static exit_status submit(const invocation *invocation, hydra_channel *channel,
                          Hydra__V1__Process *process) {
    hydra_status status;
    char request_id[RANDOM_ID_SIZE];
    if (!hy_random_id(request_id, &status)) {
        return report_status(&status);
    }
    Hydra__V1__JobSpec spec = HYDRA__V1__JOB_SPEC__INIT;
    spec.process = process;
    spec.shell = flag_given(invocation, "shell");
    Hydra__V1__SubmitJobRequest request = HYDRA__V1__SUBMIT_JOB_REQUEST__INIT;
    request.request_id = request_id;
    request.spec = &spec;
    Hydra__V1__Job *job = hydra_v1_computation_submit_job(channel, &request, &prompt_call, &status);
    if (!job) {
        return report_manager_failure(&status);
    }
    int64_t id = job->id;
    hydra_message_free(job);
    explain_waiting(channel);
    return run_job(channel, id, flag_given(invocation, "keep-order"));
}

static exit_status run_map(const invocation *invocation) {
    Hydra__V1__Process *process = process_from_flags(invocation);
    if (!process) {
        return EXIT_USAGE;
    }
    hydra_status status;
    hydra_channel *channel = manager_open(invocation, &status);
    exit_status result = channel ? submit(invocation, channel, process) : report_status(&status);
    hydra_channel_destroy(channel);
    hydra_message_free(process);
    return result;
}

const command map_command = {
    .name = "map",
    .summary = "Run a command for each line of standard input, on the cluster's free CPUs",
    .usage = "[-k] [FLAGS] -- COMMAND...",
    .description =
        "In the command, {} is the line, {.} the line without its extension, {/} its last\n"
        "path component and {#} its number. With none of them, the line is the last\n"
        "argument. Each task's output is printed whole, when it has finished. A task\n"
        "whose node is lost runs again. Ctrl-C cancels the job.",
    .example = "find . -type f | hydractl map -k -- sha256sum\n"
               "ls *.txt | hydractl map --shell 'sort {} > {.}.sorted'",
    .flags = (const flag[]){{"keep-order", 'k', NULL, "print output in the order of the input"},
                            SHELL_FLAG,
                            ENV_FLAG,
                            {0}},
    .max_arguments = ANY_NUMBER,
    .runs_program = true,
    .run = run_map,
};
