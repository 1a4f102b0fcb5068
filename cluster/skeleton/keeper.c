/*
 * The keeper is a thread that stays in touch with the manager: it leads the run, again after each
 * break, follows the job, and adds the tasks that crew.c wants.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/skeleton/private.h"
#include "hydra/v1/monitoring.hydra.h"

/* Rounds come quickly after news, and slow down while there is none. */
#define SHORTEST_PAUSE_US (10 * US_PER_MS)
#define LONGEST_PAUSE_US (500 * US_PER_MS)

/* How often it looks for overdue batches, in a run that repeats them. */
#define OVERDUE_CHECK_US (20 * US_PER_MS)

#define LEAD_SIZE 256

typedef struct keeper {
    hydra_run *run;
    hydra_call_options call_options;
    int64_t pause_us;
    bool has_lost_manager;
    char notice[HYDRA_STATUS_MESSAGE_SIZE]; /* the last that was logged */
} keeper;

static bool may_pass(hydra_code code) {
    return code == HYDRA_UNAVAILABLE || code == HYDRA_DEADLINE_EXCEEDED ||
           code == HYDRA_CANCELLED || code == HYDRA_RESOURCE_EXHAUSTED;
}

/* ---- Leading ---- */

/* Whatever ended the call, the next round finds out too. */
static void on_lead_ended(hydra_v1_skeletons_lead_run_stream *stream, const hydra_status *status,
                          void *context) {
    hydra_run *run = context;
    hydra_v1_skeletons_lead_run_destroy(stream);
    pthread_mutex_lock(&run->lock);
    run->is_leading = false;
    if (!may_pass(status->code) && status->code != HYDRA_FAILED_PRECONDITION) {
        hy_run_fail(run, status->code ? status->code : HYDRA_INTERNAL, "cannot lead the run: %s",
                    status->message);
    }
    pthread_mutex_unlock(&run->lock);
}

static void on_leading(hydra_v1_skeletons_lead_run_stream *stream,
                       const Hydra__V1__LeadRunEvent *event, void *context) {
    (void)stream;
    (void)event;
    hydra_run *run = context;
    pthread_mutex_lock(&run->lock);
    hy_run_wake_keeper(run);
    pthread_mutex_unlock(&run->lock);
}

static bool lead(hydra_run *run, hydra_status *status) {
    static const hydra_v1_skeletons_lead_run_callbacks callbacks = {.message = on_leading,
                                                                    .done = on_lead_ended};
    Hydra__V1__LeadRunRequest request = HYDRA__V1__LEAD_RUN_REQUEST__INIT;
    request.job_id = run->job;
    pthread_mutex_lock(&run->lock);
    if (!run->is_leading) {
        run->is_leading = hydra_v1_skeletons_lead_run_async(run->channel, &request, NULL,
                                                            &callbacks, run, status) != NULL;
    }
    bool ok = run->is_leading;
    pthread_mutex_unlock(&run->lock);
    return ok;
}

/* ---- Following the job ---- */

static void note_result(hydra_run *run, const Hydra__V1__Result *result) {
    hydra_status description;
    pthread_mutex_lock(&run->lock);
    bool is_failure = hy_crew_note_result(run, result, &description);
    pthread_mutex_unlock(&run->lock);
    if (is_failure) {
        hy_run_log(run, HYDRA_LOG_WARNING, "%s", description.message);
    }
}

/* Only this thread changes the crew's counts, so it reads them without the lock. */
static bool read_results(keeper *keeper, const Hydra__V1__Job *job, hydra_status *status) {
    hydra_run *run = keeper->run;
    Hydra__V1__ListResultsRequest request = HYDRA__V1__LIST_RESULTS_REQUEST__INIT;
    request.job_id = run->job;
    request.after_task = run->crew.all_ended_until;
    for (bool has_more = job->finished_count > run->crew.ended_count; has_more;) {
        Hydra__V1__ListResultsResponse *page = hydra_v1_computation_list_results(
            run->channel, &request, &keeper->call_options, status);
        if (!page) {
            return false;
        }
        for (size_t i = 0; i < page->n_results; i++) {
            note_result(run, page->results[i]);
            request.after_task = page->results[i]->task;
        }
        has_more = page->has_more && page->n_results > 0;
        hydra_message_free(page);
        keeper->pause_us = SHORTEST_PAUSE_US;
    }
    return true;
}

static bool check_active(const Hydra__V1__Job *job, hydra_status *status) {
    if (job->state == HYDRA__V1__JOB__STATE__ACTIVE) {
        return true;
    }
    if (job->state == HYDRA__V1__JOB__STATE__FAILED && job->n_build_failures > 0) {
        const Hydra__V1__BuildFailure *failure = job->build_failures[0];
        char lead[LEAD_SIZE];
        snprintf(lead, sizeof lead, "the unit did not build on %s (%s)", failure->node,
                 failure->reason);
        hy_status_with_output(status, HYDRA_FAILED_PRECONDITION, lead, failure->log);
        return false;
    }
    return hydra_status_set(status, HYDRA_ABORTED, "the run's job, %" PRId64 ", was %s%s%s",
                            job->id,
                            job->state == HYDRA__V1__JOB__STATE__CANCELLED ? "cancelled" : "ended",
                            job->notice[0] ? ": " : "", job->notice);
}

static void pass_on_notice(keeper *keeper, const Hydra__V1__Job *job) {
    if (strncmp(keeper->notice, job->notice, sizeof keeper->notice - 1) != 0) {
        snprintf(keeper->notice, sizeof keeper->notice, "%s", job->notice);
        if (job->notice[0]) {
            hy_run_log(keeper->run, HYDRA_LOG_INFO, "job %" PRId64 ": %s", job->id, job->notice);
        }
    }
}

/* ---- Adding workers ---- */

static bool add_tasks(keeper *keeper, int64_t present, int64_t wanted, hydra_status *status) {
    Hydra__V1__AddTasksRequest request = HYDRA__V1__ADD_TASKS_REQUEST__INIT;
    request.job_id = keeper->run->job;
    request.first_task = present + 1;
    request.n_entries = (size_t)(wanted - present);
    request.entries = calloc(request.n_entries, sizeof *request.entries);
    if (!request.entries) {
        return hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    }
    Hydra__V1__Job *job = hydra_v1_computation_add_tasks(keeper->run->channel, &request,
                                                         &keeper->call_options, status);
    bool ok = job != NULL;
    hydra_message_free(job);
    free(request.entries);
    keeper->pause_us = SHORTEST_PAUSE_US;
    return ok;
}

static bool staff(keeper *keeper, const Hydra__V1__Job *job, hydra_status *status) {
    hydra_run *run = keeper->run;
    Hydra__V1__GetStatusRequest request = HYDRA__V1__GET_STATUS_REQUEST__INIT;
    Hydra__V1__ClusterStatus *cluster =
        hydra_v1_monitoring_get_status(run->channel, &request, &keeper->call_options, status);
    if (!cluster) {
        return false;
    }
    pthread_mutex_lock(&run->lock);
    hy_crew_settle_culprits(run);
    int64_t wanted = hy_crew_plan(run, job, cluster->cpus - cluster->busy_cpus);
    pthread_mutex_unlock(&run->lock);
    hydra_message_free(cluster);
    hy_last_resort_consider(run, job);
    return wanted <= job->task_count || add_tasks(keeper, job->task_count, wanted, status);
}

/* ---- The thread ---- */

/* For hydra_message_free(). NULL unless it is active. */
static Hydra__V1__Job *get_active_job(keeper *keeper, hydra_status *status) {
    Hydra__V1__GetJobRequest request = HYDRA__V1__GET_JOB_REQUEST__INIT;
    request.job_id = keeper->run->job;
    Hydra__V1__Job *job =
        hydra_v1_computation_get_job(keeper->run->channel, &request, &keeper->call_options, status);
    if (job && !check_active(job, status)) {
        hydra_message_free(job);
        return NULL;
    }
    return job;
}

static bool do_round(keeper *keeper, hydra_status *status) {
    Hydra__V1__Job *job = get_active_job(keeper, status);
    if (!job) {
        return false;
    }
    pass_on_notice(keeper, job);
    bool ok = lead(keeper->run, status) && read_results(keeper, job, status) &&
              staff(keeper, job, status);
    hydra_message_free(job);

    /* If the job has ended meanwhile, it has the better explanation. */
    hydra_status cause;
    if (!ok && !may_pass(status->code)) {
        job = get_active_job(keeper, &cause);
        *status = job || may_pass(cause.code) ? *status : cause;
        hydra_message_free(job);
    }
    return ok;
}

static void note_trouble(keeper *keeper, const hydra_status *status) {
    hydra_run *run = keeper->run;
    if (!may_pass(status->code)) {
        pthread_mutex_lock(&run->lock);
        if (!run->is_ending) {
            hy_run_fail(run, status->code, "%s", status->message);
        }
        pthread_mutex_unlock(&run->lock);
    } else if (!keeper->has_lost_manager && status->code != HYDRA_CANCELLED) {
        hy_run_log(run, HYDRA_LOG_WARNING, "waiting for the manager: %s", status->message);
    }
}

/* It needs the lock. */
static void watch_clock_until(hydra_run *run, int64_t until_us) {
    for (int64_t now_us; !run->keeper_has_news && (now_us = hy_monotonic_us()) < until_us;) {
        bool is_soon = run->flow.overdue_ms != 0 && now_us + OVERDUE_CHECK_US < until_us;
        hy_run_sleep(run, &run->keeper_wakeup, is_soon ? now_us + OVERDUE_CHECK_US : until_us);
        run->keeper_has_news |= hy_exchanges_check_time(run);
    }
}

/* Returns whether another round is due. */
static bool pause_between_rounds(keeper *keeper) {
    hydra_run *run = keeper->run;
    int64_t until_us = hy_monotonic_us() + keeper->pause_us;
    keeper->pause_us =
        2 * keeper->pause_us < LONGEST_PAUSE_US ? 2 * keeper->pause_us : LONGEST_PAUSE_US;
    pthread_mutex_lock(&run->lock);
    watch_clock_until(run, until_us);
    if (run->keeper_has_news) {
        run->keeper_has_news = false;
        keeper->pause_us = SHORTEST_PAUSE_US;
    }
    bool goes_on = !run->is_ending && !hy_run_has_failed(run);
    pthread_mutex_unlock(&run->lock);
    return goes_on;
}

static void *keep(void *context) {
    hydra_run *run = context;
    keeper keeper = {
        .run = run,
        .call_options = {.timeout_ms = MANAGER_CALL_TIMEOUT_MS, .canceller = run->canceller},
        .pause_us = SHORTEST_PAUSE_US,
    };
    do {
        hydra_status status;
        bool ok = do_round(&keeper, &status);
        if (!ok) {
            note_trouble(&keeper, &status);
        }
        keeper.has_lost_manager = !ok;
    } while (pause_between_rounds(&keeper));
    return NULL;
}

/* The thread takes none of the program's signals. */
bool hy_keeper_start(hydra_run *run, hydra_status *status) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&run->keeper, NULL, keep, run);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    run->has_keeper = error == 0;
    return run->has_keeper || hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                                               "cannot start a thread: %s", strerrordesc_np(error));
}

void hy_keeper_stop(hydra_run *run) {
    pthread_mutex_lock(&run->lock);
    run->is_ending = true;
    hy_run_wake_keeper(run);
    pthread_mutex_unlock(&run->lock);
    if (run->has_keeper) {
        hydra_canceller_cancel(run->canceller);
        pthread_join(run->keeper, NULL);
    }
}
