/* The machine of a job's client, which joins for that job alone. */
#ifndef HYDRA_MANAGER_PLACING_FALLBACK_H
#define HYDRA_MANAGER_PLACING_FALLBACK_H

#include "manager/nodes.h"
#include "manager/tokens.h"

/* Issues its token, in place of any that the job has had. */
void fallback_invite(manager *manager, int64_t job, int64_t caller, token_callback *done,
                     void *context);

/* Gives such a node to its job while it is up. */
void fallback_refresh(node *node);

/* Removes those whose jobs have ended. */
void fallbacks_dismiss(manager *manager);

/* Removes a node that joined for a job, so that the next write may give its name to another. */
void fallback_replace(manager *manager, int64_t node);

#endif
