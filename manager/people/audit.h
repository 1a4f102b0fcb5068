/* The audit log. The access table says which calls go into it, and no handler has a part in that.
 */
#ifndef HYDRA_MANAGER_PEOPLE_AUDIT_H
#define HYDRA_MANAGER_PEOPLE_AUDIT_H

#include "manager/manager.h"

bool audit_start(manager *manager, hydra_status *status);
void audit_free(manager *manager);

/*
 * Follows a person's call from its admission. Its entry is written when the request arrives, before
 * the handler runs, and again with the outcome. It refuses a user who has made too many.
 */
bool audit_follow(manager *manager, const hydra_call *call, const credential *caller,
                  hydra_status *refusal);

/* The same, but nothing is written unless audit_note_privilege() is called. */
void audit_follow_quietly(manager *manager, const hydra_call *call, const credential *caller);

/* The call does to another's job what only an administrator may. */
void audit_note_privilege(manager *manager, const hydra_call *call);

/* The server's `inspect`, and the `end` of its interceptor. */
void audit_on_request(const hydra_call *call, const ProtobufCMessage *request, void *manager);
void audit_on_end(const hydra_interception *seen, const hydra_status *status, void *manager);

#endif
