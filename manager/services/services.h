/* The manager's services. Each handler's `state` is the manager. */
#ifndef HYDRA_MANAGER_SERVICES_H
#define HYDRA_MANAGER_SERVICES_H

#include "hydra/v1/computation.hydra.h"
#include "hydra/v1/management.hydra.h"
#include "manager/manager.h"

/* A failure makes the server's start fail. */
void management_serve(manager *manager);
void computation_serve(manager *manager);
void monitoring_serve(manager *manager);
void storage_serve(manager *manager);

/* ---- For handlers ---- */

void fail_call(hydra_call *call, const hydra_status *status);

/* These finish the call if they return false. */
bool accept_request_id(hydra_call *call, const char *id, request_key *key);
bool accept_job(manager *manager, hydra_call *call, int64_t id, Hydra__V1__Job *job);

/* ---- membership.c ---- */

void handle_join(hydra_v1_management_join_call *call, const Hydra__V1__JoinRequest *request,
                 void *state);
void handle_renew_certificate(hydra_v1_management_renew_certificate_call *call,
                              const Hydra__V1__RenewCertificateRequest *request, void *state);
void handle_attach(hydra_v1_management_attach_call *call, const Hydra__V1__AttachRequest *request,
                   void *state);

/* ---- exec.c ---- */

void handle_exec(hydra_v1_management_exec_call *call, const Hydra__V1__ExecRequest *request,
                 void *state);

/* ---- job_list.c ---- */

void handle_list_jobs(hydra_v1_computation_list_jobs_call *call,
                      const Hydra__V1__ListJobsRequest *request, void *state);

/* ---- watch.c ---- */

void handle_watch_job(hydra_v1_computation_watch_job_call *call,
                      const Hydra__V1__WatchJobRequest *request, void *state);

/* Tells the job's watchers that the store has news for them. */
void watchers_wake(manager *manager, int64_t job);
void watchers_end_all(manager *manager, const char *reason);

#endif
