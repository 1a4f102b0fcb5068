/* Who is calling. */
#include "manager/authentication.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/connect.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/nodes.h"
#include "manager/people/cookie.h"

#define CERTIFICATE_NAME_PREFIX "node-"
#define CERTIFICATE_NAME_KEY_BYTES 16

static bool unknown_credential(hydra_status *status) {
    return hydra_status_set(status, HYDRA_UNAUTHENTICATED,
                            "the manager does not know this credential: log in again, or ask an "
                            "administrator for a new token");
}

static bool look_up(manager *manager, int64_t id, bool is_certificate, credential *credential,
                    hydra_status *status) {
    hydra_status cause;
    if (store_get_credential(manager->store, id, credential, &cause)) {
        return (credential->kind == HYDRA__V1__CREDENTIAL__KIND__CERTIFICATE) == is_certificate ||
               unknown_credential(status);
    }
    if (cause.code == HYDRA_NOT_FOUND && is_certificate) {
        hydra_status_set(status, HYDRA_UNAUTHENTICATED,
                         "the manager does not know this node (was an older backup restored?)");
    } else if (cause.code == HYDRA_NOT_FOUND) {
        unknown_credential(status);
    } else {
        hydra_status_set(status, cause.code, "%s", cause.message);
    }
    return false;
}

bool credential_check_valid(const credential *credential, hydra_status *status) {
    if (credential->is_disabled) {
        return hydra_status_set(status, HYDRA_UNAUTHENTICATED,
                                "user %s is disabled: ask an administrator", credential->name);
    }
    if (credential->kind == HYDRA__V1__CREDENTIAL__KIND__SESSION &&
        credential->expires_ms <= wall_clock_ms()) {
        return hydra_status_set(status, HYDRA_UNAUTHENTICATED,
                                "the session has ended: log in again, as with \"hydractl login "
                                "--user %s\"",
                                credential->name);
    }
    return !credential->revoked ||
           hydra_status_set(status, HYDRA_UNAUTHENTICATED,
                            "credential %" PRId64
                            " (%s) was revoked: ask an administrator for a new token",
                            credential->id, credential->name);
}

bool authenticate_token(manager *manager, const token *token, credential *credential,
                        hydra_status *status) {
    if (!hy_digest_equal(&token->authority_fingerprint, &manager->authority.fingerprint)) {
        return hydra_status_set(status, HYDRA_UNAUTHENTICATED,
                                "the token is for cluster %s, and this is cluster %s",
                                token->cluster_id, manager->authority.cluster_id);
    }
    digest proof;
    return hy_digest(token->secret, SECRET_BYTES, &proof, status) &&
           look_up(manager, token->credential_id, false, credential, status) &&
           (hy_digest_equal(&proof, &credential->proof) || unknown_credential(status)) &&
           credential_check_valid(credential, status);
}

/* The key's hash is in the name because a database that was copied back gives ids out again. */
char *certificate_name_of(const credential *node) {
    char key[HEX_SIZE(CERTIFICATE_NAME_KEY_BYTES)];
    hy_hex(node->proof.bytes, CERTIFICATE_NAME_KEY_BYTES, key);
    return format_text(CERTIFICATE_NAME_PREFIX "%" PRId64 "-%s", node->id, key);
}

static bool verify_certificate(manager *manager, const char *name, credential *credential,
                               hydra_status *status) {
    size_t prefix_length = strlen(CERTIFICATE_NAME_PREFIX);
    int64_t id = strncmp(name, CERTIFICATE_NAME_PREFIX, prefix_length)
                     ? 0
                     : strtoll(name + prefix_length, NULL, 10);
    if (!look_up(manager, id, true, credential, status)) {
        return false;
    }
    char *expected = certificate_name_of(credential);
    bool matches = !strcmp(name, expected);
    free(expected);
    return matches ? credential_check_valid(credential, status) : unknown_credential(status);
}

/*
 * Nodes make most calls, so only a connection's first reads the store. Its certificate cannot
 * change, and revoking that removes the node.
 */
static bool recognise_node(const manager *manager, const hydra_call *call, credential *caller) {
    const node *node = nodes_find(manager, access_caller(call));
    if (node) {
        caller->id = node->id;
        caller->kind = HYDRA__V1__CREDENTIAL__KIND__CERTIFICATE;
        caller->role = HYDRA__V1__ROLE__ROLE_NODE;
    }
    return node != NULL;
}

static bool verify_cookie(manager *manager, const char *cookie, const char *csrf_token,
                          credential *caller, hydra_status *status) {
    if (!csrf_token) {
        return hydra_status_set(status, HYDRA_UNAUTHENTICATED,
                                "a call with the cookie needs the header \"" CSRF_KEY
                                "\", whose value Login gave");
    }
    token session = {.authority_fingerprint = manager->authority.fingerprint};
    return (cookie_parse(cookie, csrf_token, &session) || unknown_credential(status)) &&
           authenticate_token(manager, &session, caller, status);
}

bool authenticate(manager *manager, const hydra_call *call, credential *caller,
                  hydra_status *status) {
    const char *certificate_name = hydra_call_peer(call)->name;
    if (certificate_name) {
        return recognise_node(manager, call, caller) ||
               verify_certificate(manager, certificate_name, caller, status);
    }
    const hydra_metadata *metadata = hydra_call_metadata(call);
    const char *value = hydra_metadata_get(metadata, AUTHORIZATION_KEY, NULL);
    const char *cookie = value ? NULL : cookie_find(metadata, manager->authority.cluster_id);
    if (cookie) {
        return verify_cookie(manager, cookie, hydra_metadata_get(metadata, CSRF_KEY, NULL), caller,
                             status);
    }
    if (!value || strncasecmp(value, BEARER_PREFIX, strlen(BEARER_PREFIX))) {
        return hydra_status_set(status, HYDRA_UNAUTHENTICATED,
                                "the call has no credential: send the metadata \"" AUTHORIZATION_KEY
                                ": " BEARER_PREFIX "TOKEN\", or run \"hydractl login\"");
    }
    token token;
    hydra_status cause;
    if (!hy_token_parse(&token, value + strlen(BEARER_PREFIX), &cause)) {
        return hydra_status_set(status, HYDRA_UNAUTHENTICATED, "%s", cause.message);
    }
    return authenticate_token(manager, &token, caller, status);
}
