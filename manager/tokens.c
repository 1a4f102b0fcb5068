/* Issuing tokens. */
#include "manager/tokens.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/addresses.h"
#include "manager/authentication.h"
#include "manager/store/people.h"

typedef struct issuance {
    token token;
    credential credential;
    token_callback *done;
    void *context;
} issuance;

static void finish_issuance(const hydra_status *status, int64_t id, void *context) {
    issuance *issuance = context;
    issuance->token.credential_id = id;
    issuance->credential.id = id;
    issuance->done(status->code == HYDRA_OK ? &issuance->token : NULL, &issuance->credential,
                   status, issuance->context);
    OPENSSL_cleanse(issuance, sizeof *issuance);
    free(issuance);
}

void tokens_issue(manager *manager, token_purpose purpose, request_key request,
                  token_callback *done, void *context) {
    issuance *issuance = allocate(1, sizeof *issuance);
    issuance->done = done;
    issuance->context = context;

    token *token = &issuance->token;
    token->role = purpose.role;
    token->advertised = manager->advertises;
    token->authority_fingerprint = manager->authority.fingerprint;
    memcpy(token->cluster_id, manager->authority.cluster_id, CLUSTER_ID_SIZE);
    addresses_for_others(hydra_server_address(manager->server), token->addresses);

    credential *credential = &issuance->credential;
    credential->kind = purpose.expires_ms ? HYDRA__V1__CREDENTIAL__KIND__SESSION
                                          : HYDRA__V1__CREDENTIAL__KIND__TOKEN;
    credential->role = purpose.role;
    credential->created_ms = wall_clock_ms();
    snprintf(credential->name, sizeof credential->name, "%s", purpose.name);
    credential->job = purpose.job;
    credential->allocation = purpose.allocation;
    credential->expires_ms = purpose.expires_ms;
    credential->parent = purpose.parent;

    hydra_status status;
    if (hy_random(token->secret, SECRET_BYTES, &status) &&
        hy_digest(token->secret, SECRET_BYTES, &credential->proof, &status)) {
        store_add_credential(manager->store, credential, request, finish_issuance, issuance);
    } else {
        finish_issuance(&status, 0, issuance);
    }
}

static bool write_local(manager *manager, token token, hydra_status *status) {
    manager->local_credential = token.credential_id;
    token.advertised = false;
    address_for_this_machine(hydra_server_address(manager->server), token.addresses);
    path file;
    return hy_home_path(&file, ADMINISTRATOR_TOKEN_FILE, status) &&
           hy_token_write(&token, file.text, status);
}

static void keep_local(const token *token, const credential *credential, const hydra_status *issued,
                       void *context) {
    (void)credential;
    manager *manager = context;
    hydra_status status = *issued;
    if (manager->stopping) {
        return;
    }
    if (token && write_local(manager, *token, &status)) {
        daemon_announce_ready(); /* only now can hydractl reach it */
    } else {
        log_error("cannot keep the administrator's token: %s", status.message);
        manager->failed = true;
        manager_stop(manager);
    }
}

void tokens_keep_local(manager *manager) {
    path file;
    token token;
    credential credential;
    if (hy_home_path(&file, ADMINISTRATOR_TOKEN_FILE, NULL) &&
        hy_token_read(&token, file.text, NULL) &&
        authenticate_token(manager, &token, &credential, NULL)) {
        keep_local(&token, &credential, &(hydra_status){0}, manager);
    } else {
        tokens_issue(manager,
                     (token_purpose){.role = HYDRA__V1__ROLE__ROLE_ADMINISTRATOR,
                                     .name = LOCAL_ADMINISTRATOR_NAME},
                     (request_key){.id = ""}, keep_local, manager);
    }
}
