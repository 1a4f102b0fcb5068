/* Issuing tokens. */
#ifndef HYDRA_MANAGER_TOKENS_H
#define HYDRA_MANAGER_TOKENS_H

#include "manager/manager.h"

/* `token` is NULL if it failed. All three are borrowed. */
typedef void token_callback(const token *token, const credential *credential,
                            const hydra_status *status, void *context);

typedef struct token_purpose {
    Hydra__V1__Role role;
    const char *name;

    /* As in a credential. One that expires is a session. */
    int64_t job;
    int64_t allocation;
    int64_t expires_ms;
    int64_t parent;
} token_purpose;

/* `done` runs once, when the hash of the token's secret is on disk. */
void tokens_issue(manager *manager, token_purpose purpose, request_key request,
                  token_callback *done, void *context);

/*
 * Sees that admin.token holds a valid token and the manager's present address, so that hydractl on
 * this machine needs no login. If it cannot, it stops the manager.
 */
void tokens_keep_local(manager *manager);

#endif
