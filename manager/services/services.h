/* The manager's services. Each handler's `state` is the manager. */
#ifndef HYDRA_MANAGER_SERVICES_H
#define HYDRA_MANAGER_SERVICES_H

#include "hydra/v1/computation.hydra.h"
#include "hydra/v1/management.hydra.h"
#include "hydra/v1/placement.hydra.h"
#include "hydra/v1/storage.hydra.h"
#include "manager/manager.h"
#include "manager/store/jobs.h"
#include "manager/store/message_list.h"

/* A failure makes the server's start fail. */
void management_serve(manager *manager);
void people_serve(manager *manager);
void sessions_serve(manager *manager);
void computation_serve(manager *manager);
void monitoring_serve(manager *manager);
void storage_serve(manager *manager);
void backups_serve(manager *manager);
void images_serve(manager *manager);
void copying_serve(manager *manager);
void placement_serve(manager *manager);
void reservations_serve(manager *manager);
void pools_serve(manager *manager);
void accounting_serve(manager *manager);
void guests_serve(manager *manager);
void gangs_serve(manager *manager);
void debugging_serve(manager *manager);

/* ---- For handlers ---- */

void fail_call(hydra_call *call, const hydra_status *status);

/* Ends a stream of replies, well or badly. */
void finish_call(hydra_call *call, const hydra_status *status);

/* Answers with `reply` and frees it. If it is NULL, fails with `status`. */
void reply_or_fail(hydra_call *call, void *reply, const hydra_status *status);

/* Sends the reply if `ok`, and else fails the call. Either way it frees the reply's list. */
void reply_with_list(hydra_call *call, bool ok, const ProtobufCMessage *reply, message_list *list,
                     const hydra_status *status);

/* A job that the caller may read, or may change. One that they may not read looks like no job. */
bool find_visible_job(manager *manager, const hydra_call *call, int64_t id, job_record *job,
                      hydra_status *status);
bool find_callers_job(manager *manager, const hydra_call *call, int64_t id, job_record *job,
                      hydra_status *status);

/* These finish the call if they return false. */
bool accept_request_id(hydra_call *call, const char *id, request_key *key);
bool accept_visible_job(manager *manager, hydra_call *call, int64_t id, job_record *job);
bool accept_job(manager *manager, hydra_call *call, int64_t id, job_record *job);

/* ---- management.c ---- */

/* Once a credential is revoked: closes its connections, and removes its node if it has one. */
void credential_cut_off(manager *manager, int64_t id);

/* ---- node_changes.c ---- */

void handle_set_drained(hydra_v1_management_set_drained_call *call,
                        const Hydra__V1__SetDrainedRequest *request, void *state);
void handle_remove_nodes(hydra_v1_management_remove_nodes_call *call,
                         const Hydra__V1__RemoveNodesRequest *request, void *state);

/* ---- membership.c ---- */

void handle_join(hydra_v1_management_join_call *call, const Hydra__V1__JoinRequest *request,
                 void *state);
void handle_renew_certificate(hydra_v1_management_renew_certificate_call *call,
                              const Hydra__V1__RenewCertificateRequest *request, void *state);
void handle_attach(hydra_v1_management_attach_call *call, const Hydra__V1__AttachRequest *request,
                   void *state);
void handle_leave(hydra_v1_management_leave_call *call, const Hydra__V1__LeaveRequest *request,
                  void *state);

/* ---- download.c ---- */

void handle_get_archive(hydra_v1_storage_get_archive_call *call,
                        const Hydra__V1__GetArchiveRequest *request, void *state);
/* ---- ranking.c ---- */

void handle_rank_nodes(hydra_v1_placement_rank_nodes_call *call,
                       const Hydra__V1__RankNodesRequest *request, void *state);
void handle_explain_job(hydra_v1_placement_explain_job_call *call,
                        const Hydra__V1__ExplainJobRequest *request, void *state);

/* ---- exec.c ---- */

void handle_exec(hydra_v1_management_exec_call *call, const Hydra__V1__ExecRequest *request,
                 void *state);
void handle_exec_with_input(hydra_v1_management_exec_with_input_call *call, void *state);

/* ---- detached.c ---- */

void handle_list_detached(hydra_v1_management_list_detached_call *call,
                          const Hydra__V1__ListDetachedRequest *request, void *state);
void handle_tend_detached(hydra_v1_management_tend_detached_call *call,
                          const Hydra__V1__TendDetachedRequest *request, void *state);

/* ---- settings.c, wait.c and watch.c ---- */

bool settings_load(manager *manager, hydra_status *status);

/* Tell those who follow a job that the store, or one of its attempts, has news for them. */
void waiters_wake(manager *manager, int64_t job);
void watchers_wake(manager *manager, int64_t job);
void watchers_show_live_output(manager *manager, int64_t job);

/* Ends the watches of those who may no longer see their job. */
void watchers_check_access(manager *manager);

/* The ids of the jobs whose output is being sent, as a JSON array. Free it. */
char *watchers_list_jobs(const manager *manager);

void waiters_end_all(manager *manager, const hydra_status *reason);
void watchers_end_all(manager *manager, const hydra_status *reason);

#endif
