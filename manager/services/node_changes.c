/* Management's methods that take nodes out of service, for a while or for good. */
#include <inttypes.h>
#include <string.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/name_list.h"
#include "manager/access.h"
#include "manager/jobs.h"
#include "manager/node_choice.h"
#include "manager/services/services.h"
#include "manager/workers.h"

/* A change to some nodes, on its way to the disk. */
typedef struct change {
    manager *manager;
    node **nodes;
    size_t count;
    Hydra__V1__ChangedNodes reply;
    hydra_v1_management_set_drained_call *draining; /* one of these two is set */
    hydra_v1_management_remove_nodes_call *removal;
} change;

static change *begin(manager *manager, hydra_call *call, const Hydra__V1__NodeChoice *choice) {
    hydra_status status;
    size_t count;
    node **nodes = choose_nodes(manager, choice, &count, &status);
    if (!nodes) {
        fail_call(call, &status);
        return NULL;
    }
    name_list names = {0};
    for (size_t i = 0; i < count; i++) {
        name_list_add(&names, nodes[i]->name);
    }
    change *change = allocate(1, sizeof *change);
    *change = (struct change){manager, nodes, count, .reply = HYDRA__V1__CHANGED_NODES__INIT};
    change->reply.nodes = name_list_fold(&names);
    return change;
}

static void destroy(change *change) {
    free(change->reply.nodes);
    free(change->nodes);
    free(change);
}

/* ---- Draining ---- */

static void on_drain_saved(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    change *change = context;
    if (status->code == HYDRA_OK) {
        for (size_t i = 0; i < change->count; i++) {
            workers_review(change->nodes[i]);
        }
        hydra_v1_management_set_drained_reply(change->draining, &change->reply);
    } else {
        for (size_t i = 0; i < change->count; i++) {
            node_recall_drain(change->nodes[i]);
        }
        fail_call(change->draining->base, status);
    }
    destroy(change);
}

/* Draining again with no reason keeps the old one. */
static void mark(node *node, const Hydra__V1__SetDrainedRequest *request) {
    node->is_drained = request->drained;
    dispatch_note_node(node);
    if (!request->drained || request->reason[0]) {
        snprintf(node->drain_reason, sizeof node->drain_reason, "%s",
                 request->drained ? request->reason : "");
    }
}

/* The nodes change first, so that a save for another cause cannot undo this one. */
void handle_set_drained(hydra_v1_management_set_drained_call *call,
                        const Hydra__V1__SetDrainedRequest *request, void *state) {
    if (strlen(request->reason) > DRAIN_REASON_MAX_BYTES) {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT, "the reason is over %d bytes long",
                        DRAIN_REASON_MAX_BYTES);
        return;
    }
    change *change = begin(state, call->base, request->choice);
    if (!change) {
        return;
    }
    change->draining = call;
    log_info("credential %" PRId64 " %s %s", access_caller(call->base),
             request->drained ? "drains" : "resumes", change->reply.nodes);
    Hydra__V1__Node *descriptions = allocate(change->count, sizeof *descriptions);
    for (size_t i = 0; i < change->count; i++) {
        mark(change->nodes[i], request);
        descriptions[i] = node_describe(change->nodes[i]);
    }
    store_save_nodes(change->manager->store, descriptions, change->count, on_drain_saved, change);
    free(descriptions);
}

/* ---- Removing ---- */

static void on_revoked(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    change *change = context;
    if (status->code == HYDRA_OK) {
        for (size_t i = 0; i < change->count; i++) {
            credential_cut_off(change->manager, change->nodes[i]->id);
        }
        log_info("credential %" PRId64 " removed %s", access_caller(change->removal->base),
                 change->reply.nodes);
        hydra_v1_management_remove_nodes_reply(change->removal, &change->reply);
    } else {
        fail_call(change->removal->base, status);
    }
    destroy(change);
}

/* It finishes the call if it returns false. */
static bool check_idle(const change *change) {
    name_list busy = {0};
    for (size_t i = 0; i < change->count; i++) {
        if (change->nodes[i]->channel && change->nodes[i]->busy_cpus > 0) {
            name_list_add(&busy, change->nodes[i]->name);
        }
    }
    if (busy.count == 0) {
        return true;
    }
    char *folded = name_list_fold(&busy);
    hydra_call_fail(change->removal->base, HYDRA_FAILED_PRECONDITION,
                    "%.200s: running tasks, so nothing was removed; use \"hydractl drain --wait\" "
                    "first, or --force to start them again elsewhere",
                    folded);
    free(folded);
    return false;
}

void handle_remove_nodes(hydra_v1_management_remove_nodes_call *call,
                         const Hydra__V1__RemoveNodesRequest *request, void *state) {
    change *change = begin(state, call->base, request->choice);
    if (!change) {
        return;
    }
    change->removal = call;
    if (!request->force && !check_idle(change)) {
        destroy(change);
        return;
    }
    int64_t *ids = allocate(change->count, sizeof *ids);
    for (size_t i = 0; i < change->count; i++) {
        ids[i] = change->nodes[i]->id;
    }
    store_revoke_credentials(change->manager->store, ids, change->count, on_revoked, change);
    free(ids);
}
