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
typedef struct upkeep {
    manager *manager;
    node **nodes;
    size_t count;
    Hydra__V1__ChangedNodes reply;
    hydra_v1_management_set_drained_call *draining; /* one of these two is set */
    hydra_v1_management_remove_nodes_call *removal;
} upkeep;

static upkeep *begin(manager *manager, hydra_call *call, const Hydra__V1__NodeChoice *choice) {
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
    upkeep *upkeep = allocate(1, sizeof *upkeep);
    *upkeep = (struct upkeep){manager, nodes, count, .reply = HYDRA__V1__CHANGED_NODES__INIT};
    upkeep->reply.nodes = name_list_fold(&names);
    return upkeep;
}

static void destroy(upkeep *upkeep) {
    free(upkeep->reply.nodes);
    free(upkeep->nodes);
    free(upkeep);
}

/* ---- Draining ---- */

static void on_drain_saved(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    upkeep *upkeep = context;
    if (status->code == HYDRA_OK) {
        for (size_t i = 0; i < upkeep->count; i++) {
            workers_review(upkeep->nodes[i]);
        }
        hydra_v1_management_set_drained_reply(upkeep->draining, &upkeep->reply);
    } else {
        for (size_t i = 0; i < upkeep->count; i++) {
            node_recall_drain(upkeep->nodes[i]);
        }
        fail_call(upkeep->draining->base, status);
    }
    destroy(upkeep);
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
    upkeep *upkeep = begin(state, call->base, request->choice);
    if (!upkeep) {
        return;
    }
    upkeep->draining = call;
    log_info("credential %" PRId64 " %s %s", access_caller(call->base),
             request->drained ? "drains" : "resumes", upkeep->reply.nodes);
    Hydra__V1__Node *descriptions = allocate(upkeep->count, sizeof *descriptions);
    for (size_t i = 0; i < upkeep->count; i++) {
        mark(upkeep->nodes[i], request);
        descriptions[i] = node_describe(upkeep->nodes[i]);
    }
    store_save_nodes(upkeep->manager->store, descriptions, upkeep->count, on_drain_saved, upkeep);
    free(descriptions);
}

/* ---- Removing ---- */

static void on_revoked(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    upkeep *upkeep = context;
    if (status->code == HYDRA_OK) {
        for (size_t i = 0; i < upkeep->count; i++) {
            credential_cut_off(upkeep->manager, upkeep->nodes[i]->id);
        }
        log_info("credential %" PRId64 " removed %s", access_caller(upkeep->removal->base),
                 upkeep->reply.nodes);
        hydra_v1_management_remove_nodes_reply(upkeep->removal, &upkeep->reply);
    } else {
        fail_call(upkeep->removal->base, status);
    }
    destroy(upkeep);
}

/* It finishes the call if it returns false. */
static bool check_idle(const upkeep *upkeep) {
    name_list busy = {0};
    for (size_t i = 0; i < upkeep->count; i++) {
        if (upkeep->nodes[i]->channel && upkeep->nodes[i]->busy_cpus > 0) {
            name_list_add(&busy, upkeep->nodes[i]->name);
        }
    }
    if (busy.count == 0) {
        return true;
    }
    char *folded = name_list_fold(&busy);
    hydra_call_fail(upkeep->removal->base, HYDRA_FAILED_PRECONDITION,
                    "%.200s: running tasks, so nothing was removed; use \"hydractl drain --wait\" "
                    "first, or --force to start them again elsewhere",
                    folded);
    free(folded);
    return false;
}

void handle_remove_nodes(hydra_v1_management_remove_nodes_call *call,
                         const Hydra__V1__RemoveNodesRequest *request, void *state) {
    upkeep *upkeep = begin(state, call->base, request->choice);
    if (!upkeep) {
        return;
    }
    upkeep->removal = call;
    if (!request->force && !check_idle(upkeep)) {
        destroy(upkeep);
        return;
    }
    int64_t *ids = allocate(upkeep->count, sizeof *ids);
    for (size_t i = 0; i < upkeep->count; i++) {
        ids[i] = upkeep->nodes[i]->id;
    }
    store_revoke_credentials(upkeep->manager->store, ids, upkeep->count, on_revoked, upkeep);
    free(ids);
}
