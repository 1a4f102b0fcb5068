/* Following a job to its end. */
#include "hydractl/jobs/job_follow.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "hydractl/jobs/job_text.h"
#include "hydractl/jobs/progress.h"
#include "hydractl/report.h"

void job_show_notice(const Hydra__V1__Job *job) {
    if (job->notice[0]) {
        console_note("job %" PRId64 ": %s", job->id, job->notice);
    }
}

/* ---- The job's state ---- */

typedef struct monitor {
    job_session *session;
    follow_options options;
    Hydra__V1__Job *latest;
    pace pace;
    Hydra__V1__Job shown; /* only its build failures, which are those that have been shown */
} monitor;

static bool was_shown(const monitor *monitor, const Hydra__V1__BuildFailure *failure) {
    for (size_t i = 0; i < monitor->shown.n_build_failures; i++) {
        if (!strcmp(monitor->shown.build_failures[i]->node, failure->node)) {
            return true;
        }
    }
    return false;
}

static void show_build_failure(monitor *monitor, const Hydra__V1__BuildFailure *failure) {
    Hydra__V1__Job *shown = &monitor->shown;
    size_t index = shown->n_build_failures++;
    shown->build_failures = grow(shown->build_failures, index, sizeof(Hydra__V1__BuildFailure *));
    shown->build_failures[index] = copy_message(&failure->base);
    char *log = quote_build_log(shown, index);
    console_note("the unit did not build on %s: %s", failure->node, failure->reason);
    console_write_errors(text_as_bytes(log));
    free(log);
}

static void show_new_build_failures(monitor *monitor) {
    hydra_status status;
    Hydra__V1__Job *job = monitor->options.has_unit
                              ? job_session_get(monitor->session, monitor->session->id, &status)
                              : NULL;
    for (size_t i = 0; job && i < job->n_build_failures; i++) {
        if (!was_shown(monitor, job->build_failures[i])) {
            show_build_failure(monitor, job->build_failures[i]);
        }
    }
    hydra_message_free(job);
}

static void show_job(monitor *monitor, const Hydra__V1__Job *job) {
    show_new_build_failures(monitor);
    if (job->state == HYDRA__V1__JOB__STATE__ACTIVE &&
        (!monitor->latest || strcmp(monitor->latest->notice, job->notice) != 0)) {
        job_show_notice(job);
    }
    int64_t left_ms = progress_estimate(&monitor->pace, job, monotonic_ms());
    char bar[CONSOLE_BAR_SIZE] = "";
    bar_style style;
    if (!monitor->options.hides_bar && !job->gang && progress_find_style(&style)) {
        progress_format(job, left_ms, style, bar);
    }
    console_set_bar(bar);
    hydra_message_free(monitor->latest);
    monitor->latest = copy_message(&job->base);
}

static bool monitor_to_end(monitor *monitor, hydra_status *status) {
    job_session *session = monitor->session;
    Hydra__V1__WaitJobRequest request = HYDRA__V1__WAIT_JOB_REQUEST__INIT;
    request.job_id = session->id;
    hydra_call_options options = {.canceller = session->stopper};
    int failures = 0;
    bool ok;
    do {
        hydra_v1_computation_wait_job_stream *stream =
            hydra_v1_computation_wait_job(session->channel, &request, &options, status);
        for (const Hydra__V1__Job *job; (job = hydra_v1_computation_wait_job_read(stream));) {
            job_session_heard(session, &failures);
            show_job(monitor, job);
        }
        ok = hydra_v1_computation_wait_job_close(stream, status);
    } while (!ok && job_session_should_retry(session, status, &failures));
    return ok;
}

static void monitor_free(monitor *monitor) {
    for (size_t i = 0; i < monitor->shown.n_build_failures; i++) {
        hydra_message_free(monitor->shown.build_failures[i]);
    }
    free(monitor->shown.build_failures);
    hydra_message_free(monitor->latest);
}

static void note_failures(int64_t id, int64_t failed_count, int64_t finished_count, bool is_whole) {
    if (failed_count > 0) {
        report_note("%" PRId64 " of %" PRId64 " %s failed: see \"hydractl job info %" PRId64
                    " --failed\"",
                    failed_count, finished_count, is_whole ? "tasks" : "finished tasks", id);
    }
}

static exit_status report_end(const Hydra__V1__Job *job) {
    if (job->state == HYDRA__V1__JOB__STATE__SUCCEEDED) {
        job_show_notice(job);
        return EXIT_OK;
    }
    if (job->state == HYDRA__V1__JOB__STATE__CANCELLED) {
        report_note("job %" PRId64 " was cancelled", job->id);
    } else if (job->gang && job->failed_count > 0) {
        report_note("job %" PRId64 " failed: %s", job->id, job->notice);
        return EXIT_FAILED;
    } else if (job->notice[0]) {
        report_note("job %" PRId64 " was stopped: %s", job->id, job->notice);
    }
    note_failures(job->id, job->failed_count, job->finished_count,
                  job->finished_count == job->task_count);
    return EXIT_FAILED;
}

exit_status job_await(job_session *session, follow_options options) {
    hydra_status status;
    if (!console_open(session->stopper, &status)) {
        return report_status(&status);
    }
    monitor monitor = {.session = session, .options = options};
    bool ok = monitor_to_end(&monitor, &status) && monitor.latest;
    job_session_stop(session);
    console_close();
    exit_status result = ok ? report_end(monitor.latest) : report_status(&status);
    monitor_free(&monitor);
    return result;
}

/* ---- Its output ---- */

typedef struct watch {
    job_session *session;
    Hydra__V1__WatchJobRequest request;
    Hydra__V1__WatchPlace place;
    int64_t finished_count;
    int64_t failed_count;
    uint8_t *failed_tasks; /* a bit for each; NULL until one has failed */
} watch;

/* After "job retry", a task that failed has a second result, which takes the place of its first. */
static void count_result(watch *watch, int64_t task, bool has_failed) {
    if (!watch->failed_tasks && has_failed) {
        watch->failed_tasks = allocate(JOB_MAX_TASKS / CHAR_BIT + 1, 1);
    }
    bool had_failed = false;
    if (watch->failed_tasks && task >= 0 && task <= JOB_MAX_TASKS) {
        uint8_t *byte = &watch->failed_tasks[task / CHAR_BIT];
        uint8_t bit = 1U << task % CHAR_BIT;
        had_failed = *byte & bit;
        *byte = has_failed ? *byte | bit : *byte & ~bit;
    }
    watch->finished_count += !had_failed;
    watch->failed_count += has_failed - had_failed;
}

static void show_event(watch *watch, const Hydra__V1__TaskEvent *event) {
    const Hydra__V1__Result *result = event->result;
    /* The monitor shows a failed build once, instead of with each of its tasks. */
    bool is_unbuilt = result && result->outcome->kind == HYDRA__V1__OUTCOME__KIND__BUILD_FAILED;
    if (event->starts_again) {
        console_note("task %" PRId64 " starts again, and its output so far does not count",
                     event->task_id);
    }
    console_write_output(event->output);
    if (!is_unbuilt) {
        console_write_errors(event->error_output);
    }
    watch->place = *event->place;
    bool has_failed = result && !outcome_succeeded(result->outcome);
    if (result) {
        count_result(watch, result->task, has_failed);
    }
    if (has_failed && !is_unbuilt) {
        char *failure = describe_failure(result);
        console_note("%s", failure);
        free(failure);
    }
}

static bool watch_to_end(watch *watch, hydra_status *status) {
    job_session *session = watch->session;
    hydra_call_options options = {.canceller = session->stopper};
    int failures = 0;
    bool ok;
    do {
        hydra_v1_computation_watch_job_stream *stream =
            hydra_v1_computation_watch_job(session->channel, &watch->request, &options, status);
        for (const Hydra__V1__TaskEvent *event;
             (event = hydra_v1_computation_watch_job_read(stream));) {
            job_session_heard(session, &failures);
            show_event(watch, event);
        }
        ok = hydra_v1_computation_watch_job_close(stream, status);
    } while (!ok && job_session_should_retry(session, status, &failures));
    return ok;
}

static void *run_monitor(void *monitor) {
    hydra_status status;
    monitor_to_end(monitor, &status);
    return NULL;
}

/* The monitor has a thread and a call of its own, so that a slow reader hides no notice. */
static bool watch_with_monitor(watch *watch, follow_options options, hydra_status *status) {
    monitor monitor = {.session = watch->session, .options = options};
    pthread_t thread;
    bool has_thread =
        !watch->request.does_not_wait && pthread_create(&thread, NULL, run_monitor, &monitor) == 0;
    bool ok = watch_to_end(watch, status);
    job_session_stop(watch->session);
    if (has_thread) {
        pthread_join(thread, NULL);
    }
    show_new_build_failures(&monitor);
    monitor_free(&monitor);
    return ok;
}

static exit_status report_unwritten(int error) {
    return error == EPIPE ? EXIT_FAILED
                          : report_failure("cannot write to standard output: %s", strerror(error));
}

/* In task order, the output has already passed a task by the time that it is retried. */
static bool has_missed_retry(const watch *watch) {
    Hydra__V1__Job *job = watch->request.keep_order && watch->failed_count > 0
                              ? job_session_get(watch->session, watch->session->id, NULL)
                              : NULL;
    bool has_missed = job && job->failed_count < watch->failed_count;
    hydra_message_free(job);
    return has_missed;
}

exit_status job_print_output(job_session *session, Hydra__V1__WatchJobRequest request,
                             follow_options options) {
    hydra_status status;
    if (!console_open(session->stopper, &status)) {
        return report_status(&status);
    }
    watch watch = {.session = session, .request = request, .place = HYDRA__V1__WATCH_PLACE__INIT};
    watch.request.job_id = session->id;
    watch.request.place = &watch.place;
    bool ok = watch_with_monitor(&watch, options, &status);
    free(watch.failed_tasks);
    int error = console_close();
    if (error && options.cancels_without_reader) {
        job_session_cancel(session);
    }
    if (session->is_interrupted) {
        return EXIT_FAILED;
    }
    if (error) {
        return report_unwritten(error);
    }
    if (!ok) {
        report_status(&status);
    }
    if (ok && has_missed_retry(&watch)) {
        report_note(
            "tasks were retried after their turn in this output: \"hydractl job cat %" PRId64
            "\" prints it whole",
            session->id);
    } else {
        note_failures(session->id, watch.failed_count, watch.finished_count,
                      ok && !request.does_not_wait);
    }
    return ok && (watch.failed_count == 0 || request.does_not_wait) ? EXIT_OK : EXIT_FAILED;
}

/* ---- Its ranks' output ---- */

/* When all the output has come the job has ended, so the monitor is about to return. */
static bool follow_ranks(monitor *monitor, rank_view view, hydra_status *status) {
    pthread_t thread;
    bool has_thread =
        !view.does_not_wait && pthread_create(&thread, NULL, run_monitor, monitor) == 0;
    bool ok = rank_output_follow(monitor->session, view, status);
    if (!ok) {
        job_session_stop(monitor->session);
    }
    if (has_thread) {
        pthread_join(thread, NULL);
    }
    if (!ok || view.does_not_wait) {
        show_new_build_failures(monitor);
        return ok;
    }
    return (monitor->latest && monitor->latest->ended_ms != 0) || monitor_to_end(monitor, status);
}

exit_status job_print_ranks(job_session *session, rank_view view, follow_options options) {
    hydra_status status;
    if (!console_open(session->stopper, &status)) {
        return report_status(&status);
    }
    monitor monitor = {.session = session, .options = options};
    bool ok = follow_ranks(&monitor, view, &status);
    job_session_stop(session);
    int error = console_close();
    exit_status result = EXIT_OK;
    if (error || !ok) {
        result = error ? report_unwritten(error) : report_status(&status);
    } else if (monitor.latest) {
        result = report_end(monitor.latest);
    }
    monitor_free(&monitor);
    return result;
}
