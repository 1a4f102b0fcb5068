/* Management's methods for nodes: joining, renewing a certificate, and attaching. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/name.h"
#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/authentication.h"
#include "manager/batch/pools.h"
#include "manager/guests/clusters.h"
#include "manager/jobs.h"
#include "manager/nodes.h"
#include "manager/services/services.h"

typedef struct joining {
    manager *manager;
    hydra_v1_management_join_call *call;
    EVP_PKEY *key;
    credential wanted;
} joining;

/* On success, free reply->certificate. */
static bool certify(const manager *manager, const credential *node, EVP_PKEY *key,
                    Hydra__V1__NodeCertificate *reply, hydra_status *status) {
    hydra__v1__node_certificate__init(reply);
    char *name = certificate_name_of(node);
    reply->node_id = node->id;
    reply->certificate = authority_issue(&manager->authority, key, name, FOR_CLIENT, status);
    free(name);
    return reply->certificate != NULL;
}

/* The name's holder is this node if the write added it, or an earlier try with the same key did. */
static bool find_joined(const joining *joining, credential *node, hydra_status *status) {
    if (!store_find_node_credential(joining->manager->store, joining->wanted.name, node, status)) {
        return false;
    }
    return hy_digest_equal(&node->proof, &joining->wanted.proof) ||
           hydra_status_set(status, HYDRA_ALREADY_EXISTS,
                            "the cluster already has a node called %s: choose another --name, or "
                            "remove that one with \"hydractl remove %s\"",
                            node->name, node->name);
}

static void finish_join(const hydra_status *written, int64_t id, void *context) {
    joining *joining = context;
    hydra_status status = *written;
    credential node;
    Hydra__V1__NodeCertificate reply;
    if ((status.code == HYDRA_OK || status.code == HYDRA_ALREADY_EXISTS) &&
        find_joined(joining, &node, &status) &&
        certify(joining->manager, &node, joining->key, &reply, &status)) {
        struct node *joined = nodes_add(joining->manager, &node);
        if (id == node.id) {
            log_info("%s joined as node %" PRId64 ", with token %" PRId64, node.name, node.id,
                     access_caller(joining->call->base));
        }
        hydra_v1_management_join_reply(joining->call, &reply);
        free(reply.certificate);
        if (joined->allocation_id != 0) {
            borrowed_on_join(joined);
        }
    } else {
        fail_call(joining->call->base, &status);
    }
    EVP_PKEY_free(joining->key);
    free(joining);
}

static bool check_room(const manager *manager, hydra_status *status) {
    return manager->node_count - manager->removed_node_count < MAX_NODES ||
           hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                            "the cluster has its limit of %d nodes: remove some", MAX_NODES);
}

static bool check_allocation(const manager *manager, const credential *token, const char *name,
                             hydra_status *status) {
    if (!pools_expect(manager, token->allocation)) {
        return hydra_status_set(status, HYDRA_UNAUTHENTICATED, "this token's allocation is over");
    }
    return !strcmp(name, token->name) ||
           hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                            "this token is only for the node of one allocation, called %s",
                            token->name);
}

/* Its token's name lets only one node join for a job, and none under a name of its own choice. */
static bool inherit_job(manager *manager, const hydra_call *call, const char *name,
                        credential *node, hydra_status *status) {
    credential token;
    if (!store_get_credential(manager->store, access_caller(call), &token, status)) {
        return false;
    }
    node->job = token.job;
    node->allocation = token.allocation;
    if (token.allocation != 0) {
        return check_allocation(manager, &token, name, status);
    }
    const job *job = jobs_find(manager, token.job);
    if (job && job->virtual_cluster) {
        return virtual_cluster_admit(job, name, &node->proof, status);
    }
    return token.job == 0 || (job && !strcmp(name, token.name)) ||
           hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                            "this token is for a node called %s, while job %" PRId64 " is active",
                            token.name, token.job);
}

void handle_join(hydra_v1_management_join_call *call, const Hydra__V1__JoinRequest *request,
                 void *state) {
    manager *manager = state;
    credential wanted = {
        .kind = HYDRA__V1__CREDENTIAL__KIND__CERTIFICATE,
        .role = HYDRA__V1__ROLE__ROLE_NODE,
        .created_ms = wall_clock_ms(),
    };
    hydra_status status;
    EVP_PKEY *key = signing_request_verify(request->signing_request, &status);
    if (!key || !key_digest(key, &wanted.proof, &status) ||
        !hy_name_check(request->name, &status) || !check_room(manager, &status) ||
        !inherit_job(manager, call->base, request->name, &wanted, &status)) {
        EVP_PKEY_free(key);
        fail_call(call->base, &status);
        return;
    }
    snprintf(wanted.name, sizeof wanted.name, "%s", request->name);
    joining *joining = allocate(1, sizeof *joining);
    *joining = (struct joining){manager, call, key, wanted};
    store_add_credential(manager->store, &wanted, (request_key){access_caller(call->base), ""},
                         finish_join, joining);
}

static bool check_same_key(const credential *node, const EVP_PKEY *key, hydra_status *status) {
    digest proof;
    return key_digest(key, &proof, status) &&
           (hy_digest_equal(&proof, &node->proof) ||
            hydra_status_set(
                status, HYDRA_PERMISSION_DENIED,
                "a certificate is renewed only for the key that the node joined with"));
}

void handle_renew_certificate(hydra_v1_management_renew_certificate_call *call,
                              const Hydra__V1__RenewCertificateRequest *request, void *state) {
    manager *manager = state;
    hydra_status status;
    credential node;
    Hydra__V1__NodeCertificate reply;
    EVP_PKEY *key = signing_request_verify(request->signing_request, &status);
    if (key && store_get_credential(manager->store, access_caller(call->base), &node, &status) &&
        check_same_key(&node, key, &status) && certify(manager, &node, key, &reply, &status)) {
        hydra_v1_management_renew_certificate_reply(call, &reply);
        free(reply.certificate);
    } else {
        fail_call(call->base, &status);
    }
    EVP_PKEY_free(key);
}

void handle_attach(hydra_v1_management_attach_call *call, const Hydra__V1__AttachRequest *request,
                   void *state) {
    node *node = nodes_find(state, access_caller(call->base));
    hydra_status status;
    if (!node) {
        hydra_call_fail(call->base, HYDRA_UNAUTHENTICATED, "this node was removed");
    } else if (!node_attach(node, call, request, &status)) {
        fail_call(call->base, &status);
    }
}

void handle_leave(hydra_v1_management_leave_call *call, const Hydra__V1__LeaveRequest *request,
                  void *state) {
    node *node = nodes_find(state, access_caller(call->base));
    if (node && node->allocation) {
        borrowed_on_leave(node, request);
    }
    Hydra__V1__LeaveResponse reply = HYDRA__V1__LEAVE_RESPONSE__INIT;
    hydra_v1_management_leave_reply(call, &reply);
}
