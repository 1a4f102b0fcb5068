/* What a caller may do. */
#ifndef HYDRA_MANAGER_ACCESS_H
#define HYDRA_MANAGER_ACCESS_H

#include "manager/manager.h"

/* The server's `admit`. It labels the call's connection for the caller's credential. */
bool access_admit(hydra_call *call, hydra_status *refusal, void *manager);
uint64_t access_label(const credential *credential);

/* The id of the credential with which a call was admitted. */
int64_t access_caller(const hydra_call *call);

/* The id of that credential's user, or 0 if the caller is not a person. */
int64_t access_user(const hydra_call *call);
bool access_is_administrator(manager *manager, const hydra_call *call);

/* Whether the caller is the user `owner`, or an administrator. */
bool access_may_act_for(manager *manager, const hydra_call *call, int64_t owner);

/* Whether the caller may act for a job's owner, or owns its project, which may be 0. */
bool access_may_see(manager *manager, const hydra_call *call, int64_t owner, int64_t project);

/* The access table's answer. A method that is not in it is refused. */
bool access_allows(const char *method, const credential *caller, hydra_status *refusal);

#endif
