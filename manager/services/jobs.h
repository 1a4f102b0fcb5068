/* What the files of the Computation service share. */
#ifndef HYDRA_MANAGER_SERVICES_JOBS_H
#define HYDRA_MANAGER_SERVICES_JOBS_H

#include <stdio.h>

#include "manager/services/services.h"
#include "manager/store/results.h"

/* ---- job_checks.c ---- */

bool check_job_spec(manager *manager, const hydra_call *call, const Hydra__V1__JobSpec *spec,
                    hydra_status *status);
bool check_new_tasks(manager *manager, const Hydra__V1__AddTasksRequest *request,
                     const job_record *job, hydra_status *status);

/* ---- submission.c ---- */

typedef struct submission {
    const Hydra__V1__JobSpec *spec; /* is copied */
    char *virtual_cluster;          /* or NULL */
    request_key key;
} submission;

/* Runs once, perhaps at once. `job` is NULL if there is none, and otherwise on disk. */
typedef void submission_callback(const job_record *job, const hydra_status *status, void *context);
void submit_spec(manager *manager, hydra_call *call, submission wanted, submission_callback *done,
                 void *context);

bool check_room_for_job(const manager *manager, hydra_status *status);

/* ---- job_view.c ---- */

/* `job` points into the rest. */
typedef struct job_view {
    Hydra__V1__Job job;
    job_record record;
    hydra_status notice;
} job_view;

void view_job(manager *manager, const job_record *record, job_view *view);

/* Sets HYDRA_ABORTED, with why the job was cancelled or stopped, and returns false. */
bool explain_stop(const job_record *job, hydra_status *status);

/* ---- job_queries.c ---- */

void handle_get_job(hydra_v1_computation_get_job_call *call,
                    const Hydra__V1__GetJobRequest *request, void *state);
void handle_list_jobs(hydra_v1_computation_list_jobs_call *call,
                      const Hydra__V1__ListJobsRequest *request, void *state);

/* ---- results.c ---- */

/* It borrows from the result and the entry. */
Hydra__V1__Result describe_result(const task_result *result, const Hydra__V1__JobSpec *spec,
                                  const task_entry *entry);

void handle_list_results(hydra_v1_computation_list_results_call *call,
                         const Hydra__V1__ListResultsRequest *request, void *state);
void handle_read_result(hydra_v1_computation_read_result_call *call,
                        const Hydra__V1__ReadResultRequest *request, void *state);

/* ---- settings.c, wait.c and watch.c ---- */

void handle_get_settings(hydra_v1_computation_get_settings_call *call,
                         const Hydra__V1__GetSettingsRequest *request, void *state);
void handle_change_settings(hydra_v1_computation_change_settings_call *call,
                            const Hydra__V1__Settings *request, void *state);
void handle_wait_job(hydra_v1_computation_wait_job_call *call,
                     const Hydra__V1__WaitJobRequest *request, void *state);
void handle_watch_job(hydra_v1_computation_watch_job_call *call,
                      const Hydra__V1__WatchJobRequest *request, void *state);

/* ---- rank_watch.c ---- */

void handle_watch_ranks(hydra_v1_computation_watch_ranks_call *call,
                        const Hydra__V1__WatchRanksRequest *request, void *state);

/* Their part in the functions for all watchers, in services.h. */
void rank_watchers_wake(manager *manager, int64_t job);
void rank_watchers_check_access(manager *manager);
void rank_watchers_list_jobs(const manager *manager, FILE *list, const char *separator);
void rank_watchers_end_all(manager *manager, const hydra_status *reason);

#endif
