/* Lending the client's machine to its run, once the cluster has let the run down. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/skeleton/private.h"

/* A task that the cluster has room for is running by then. */
#define PLACEMENT_US (250LL * US_PER_MS)

/* How long items wait for a worker, unless `overdue_ms` is a time. */
#define USUAL_PATIENCE_US (10LL * US_PER_SECOND)

/* How long the workers here get to finish, after hydra_work() has returned. */
#define FAREWELL_US (2LL * US_PER_SECOND)
#define FAREWELL_POLL_MS 10

static bool copy_option(const char **copy, const char *text) {
    *copy = text ? strdup(text) : NULL;
    return *copy || !text;
}

bool hy_last_resort_prepare(hydra_run *run, const hydra_cluster_options *cluster,
                            hydra_status *status) {
    hydra_cluster_options *kept = &run->last_resort.cluster;
    return !run->options.local_fallback ||
           (copy_option(&kept->token, cluster->token) &&
            copy_option(&kept->token_file, cluster->token_file) &&
            copy_option(&kept->manager, cluster->manager)) ||
           hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
}

/* How long the present need may last, or -1 if there is none. */
static int64_t find_patience_us(hydra_run *run) {
    pthread_mutex_lock(&run->lock);
    bool has_overdue = run->overdue_count > 0;
    bool is_stranded = run->is_stranded && hy_flow_waiting_count(&run->flow) > 0;
    pthread_mutex_unlock(&run->lock);
    if (has_overdue || !is_stranded) {
        return has_overdue ? 0 : -1;
    }
    return run->options.overdue_ms > 0 ? run->options.overdue_ms * US_PER_MS : USUAL_PATIENCE_US;
}

void hy_last_resort_consider(hydra_run *run, const Hydra__V1__Job *job) {
    last_resort *resort = &run->last_resort;
    if (!run->options.local_fallback || resort->was_tried) {
        return;
    }
    bool has_queued_task = job->task_count > job->finished_count + job->running_count;
    int64_t patience_us = has_queued_task ? find_patience_us(run) : -1;
    int64_t now_us = hy_monotonic_us();
    if (patience_us < 0 || resort->needed_since_us == 0) {
        resort->needed_since_us = patience_us < 0 ? 0 : now_us;
        return;
    }
    if (now_us - resort->needed_since_us < patience_us + PLACEMENT_US) {
        return;
    }
    hydra_status status;
    if (hy_fallback_start(&resort->node, run->channel, &resort->cluster, run->job, &status)) {
        resort->was_tried = true;
        hy_run_log(run, HYDRA_LOG_INFO, "no node has room for a worker, so this machine helps");
    } else if (status.code != HYDRA_UNAVAILABLE && status.code != HYDRA_DEADLINE_EXCEEDED) {
        resort->was_tried = true;
        hy_run_log(run, HYDRA_LOG_WARNING, "no worker will run on this machine: %s",
                   status.message);
    }
}

static bool has_running_tasks(const hydra_run *run) {
    Hydra__V1__GetJobRequest request = HYDRA__V1__GET_JOB_REQUEST__INIT;
    request.job_id = run->job;
    hydra_call_options options = {.timeout_ms = FAREWELL_US / US_PER_MS};
    Hydra__V1__Job *job = hydra_v1_computation_get_job(run->channel, &request, &options, NULL);
    bool has_some = job && job->running_count > 0;
    hydra_message_free(job);
    return has_some;
}

void hy_last_resort_end(hydra_run *run) {
    last_resort *resort = &run->last_resort;
    int64_t until_us = hy_monotonic_us() + FAREWELL_US;
    while (resort->node.process > 0 && hy_monotonic_us() < until_us && has_running_tasks(run)) {
        poll(NULL, 0, FAREWELL_POLL_MS);
    }
    hy_fallback_stop(&resort->node);
    char *token = (char *)resort->cluster.token;
    if (token) {
        explicit_bzero(token, strlen(token));
    }
    free(token);
    free((char *)resort->cluster.token_file);
    free((char *)resort->cluster.manager);
}
