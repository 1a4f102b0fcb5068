/* The Management service, and its methods for credentials. */
#include <inttypes.h>

#include "cluster/connect.h"
#include "cluster/name.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/nodes.h"
#include "manager/people/people.h"
#include "manager/services/services.h"
#include "manager/tokens.h"

/* It borrows the name. */
static Hydra__V1__Credential describe_credential(const credential *credential) {
    Hydra__V1__Credential description = HYDRA__V1__CREDENTIAL__INIT;
    description.id = credential->id;
    description.kind = credential->kind;
    description.role = credential->role;
    description.name = (char *)credential->name;
    description.created_ms = credential->created_ms;
    description.expires_ms = credential->expires_ms;
    return description;
}

static void finish_issue(const token *token, const credential *credential,
                         const hydra_status *issued, void *context) {
    hydra_v1_management_issue_token_call *call = context;
    hydra_status status = *issued;
    char text[TOKEN_TEXT_SIZE];
    if (token && hy_token_format(token, text, &status)) {
        log_info("credential %" PRId64 " issued token %" PRId64 " (%s)", access_caller(call->base),
                 credential->id, credential->name);
        Hydra__V1__Credential description = describe_credential(credential);
        Hydra__V1__IssueTokenResponse reply = HYDRA__V1__ISSUE_TOKEN_RESPONSE__INIT;
        reply.credential = &description;
        reply.token = text;
        hydra_v1_management_issue_token_reply(call, &reply);
    } else if (status.code == HYDRA_ALREADY_EXISTS) {
        hydra_call_fail(call->base, status.code,
                        "this request has already issued a token, and its secret is not kept: "
                        "revoke that token, and ask with a new request_id");
    } else {
        fail_call(call->base, &status);
    }
}

static void issue_token(hydra_v1_management_issue_token_call *call,
                        const Hydra__V1__IssueTokenRequest *request, void *state) {
    hydra_status status;
    request_key key;
    char user[HYDRA_NODE_NAME_SIZE];
    bool is_for_nodes = request->role == HYDRA__V1__ROLE__ROLE_NODE;
    if (!is_for_nodes && request->role != HYDRA__V1__ROLE__ROLE_USER &&
        request->role != HYDRA__V1__ROLE__ROLE_ADMINISTRATOR) {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT,
                        "role must be ROLE_NODE, ROLE_USER or ROLE_ADMINISTRATOR");
    } else if (is_for_nodes
                   ? !hy_name_check(request->name, &status)
                   : !people_name_bearer(state, request->role, request->name, user, &status)) {
        fail_call(call->base, &status);
    } else if (accept_request_id(call->base, request->request_id, &key)) {
        token_purpose purpose = {.role = request->role,
                                 .name = is_for_nodes ? request->name : user};
        tokens_issue(state, purpose, key, finish_issue, call);
    }
}

static void list_credentials(hydra_v1_management_list_credentials_call *call,
                             const Hydra__V1__ListCredentialsRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    message_list credentials = {0};
    hydra_status status;
    credential credential = {0};
    while (store_next_credential(manager->store, credential.id, &credential, &status)) {
        Hydra__V1__Credential description = describe_credential(&credential);
        message_list_add_copy(&credentials, &description.base);
    }
    Hydra__V1__ListCredentialsResponse reply = HYDRA__V1__LIST_CREDENTIALS_RESPONSE__INIT;
    reply.credentials = (Hydra__V1__Credential **)credentials.items;
    reply.n_credentials = credentials.count;
    reply_with_list(call->base, status.code == HYDRA_NOT_FOUND, &reply.base, &credentials, &status);
}

typedef struct revocation {
    manager *manager;
    hydra_v1_management_revoke_credential_call *call;
    credential credential;
} revocation;

void credential_cut_off(manager *manager, int64_t id) {
    node *node = nodes_find(manager, id);
    if (node) {
        node_remove(node);
    }
    credential revoked = {.id = id};
    (void)store_get_credential(manager->store, id, &revoked, NULL);
    if (manager->server && !hydra_server_disconnect(manager->server, access_label(&revoked),
                                                    "the credential was revoked")) {
        out_of_memory();
    }
    if (id == manager->local_credential && !manager->stopping) {
        manager->local_credential = 0;
        tokens_keep_local(manager);
    }
}

static void finish_revocation(const hydra_status *status, int64_t unused_id, void *context) {
    (void)unused_id;
    revocation *revocation = context;
    const credential *credential = &revocation->credential;
    if (status->code == HYDRA_OK) {
        log_info("credential %" PRId64 " revoked credential %" PRId64 " (%s)",
                 access_caller(revocation->call->base), credential->id, credential->name);
        Hydra__V1__Credential reply = describe_credential(credential);
        hydra_v1_management_revoke_credential_reply(revocation->call, &reply);
        credential_cut_off(revocation->manager, credential->id);
        people_sweep_sessions(revocation->manager);
    } else {
        fail_call(revocation->call->base, status);
    }
    free(revocation);
}

static void revoke_credential(hydra_v1_management_revoke_credential_call *call,
                              const Hydra__V1__RevokeCredentialRequest *request, void *state) {
    manager *manager = state;
    credential credential;
    hydra_status status;
    if (!store_get_credential(manager->store, request->id, &credential, &status)) {
        if (status.code == HYDRA_NOT_FOUND) {
            hydra_status_set(&status, HYDRA_NOT_FOUND,
                             "there is no credential %" PRId64 ": see \"hydractl token list\"",
                             request->id);
        }
        fail_call(call->base, &status);
        return;
    }
    revocation *revocation = allocate(1, sizeof *revocation);
    *revocation = (struct revocation){manager, call, credential};
    store_revoke_credentials(manager->store, &credential.id, 1, finish_revocation, revocation);
}

static void get_authority(hydra_v1_management_get_authority_call *call,
                          const Hydra__V1__GetAuthorityRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    char fingerprint[HEX_SIZE(DIGEST_BYTES)];
    hy_hex(manager->authority.fingerprint.bytes, DIGEST_BYTES, fingerprint);
    Hydra__V1__Authority reply = HYDRA__V1__AUTHORITY__INIT;
    reply.certificate = manager->authority.certificate_pem;
    reply.fingerprint = fingerprint;
    reply.manager_name = MANAGER_PEER_NAME;
    hydra_v1_management_get_authority_reply(call, &reply);
}

void management_serve(manager *manager) {
    static const hydra_v1_management_handlers handlers = {
        .join = handle_join,
        .renew_certificate = handle_renew_certificate,
        .attach = handle_attach,
        .leave = handle_leave,
        .issue_token = issue_token,
        .list_credentials = list_credentials,
        .revoke_credential = revoke_credential,
        .get_authority = get_authority,
        .set_drained = handle_set_drained,
        .remove_nodes = handle_remove_nodes,
        .exec = handle_exec,
        .exec_with_input = handle_exec_with_input,
        .list_detached = handle_list_detached,
        .tend_detached = handle_tend_detached,
    };
    hydra_v1_management_serve(manager->server, &handlers, manager);
}
