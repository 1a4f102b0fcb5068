/* The machine of a job's client, which joins for that job alone. */
#include "manager/placing/fallback.h"

#include <inttypes.h>

#include "cluster/program/memory.h"
#include "manager/jobs.h"
#include "manager/services/services.h"

/* If the write has failed, the next one catches up. */
static void cut_off_revoked(const hydra_status *status, int64_t id, void *context) {
    (void)status, (void)id;
    manager *manager = context;
    for (size_t i = 0; i < manager->node_count && !manager->stopping; i++) {
        const node *node = manager->nodes[i];
        credential credential;
        if ((node->only_job != 0 || node->guest.job != 0) && !node->removed &&
            store_get_credential(manager->store, node->id, &credential, NULL) &&
            credential.revoked) {
            credential_cut_off(manager, node->id);
        }
    }
}

void fallbacks_dismiss(manager *manager) {
    store_revoke_fallbacks(manager->store, 0, cut_off_revoked, manager);
}

void fallback_replace(manager *manager, int64_t node) {
    store_revoke_credentials(manager->store, &node, 1, cut_off_revoked, manager);
}

void fallback_invite(manager *manager, int64_t job, int64_t caller, token_callback *done,
                     void *context) {
    store_revoke_fallbacks(manager->store, job, cut_off_revoked, manager);
    char *name = format_text("client-of-job-%" PRId64, job);
    tokens_issue(manager,
                 (token_purpose){.role = HYDRA__V1__ROLE__ROLE_NODE, .name = name, .job = job},
                 (request_key){caller, ""}, done, context);
    free(name);
}

void fallback_refresh(node *node) {
    job *job = jobs_find(node->manager, node->only_job);
    if (job && (node->channel || job->fallback == node)) {
        job->fallback = node->channel ? node : NULL;
        dispatch_note_job(job);
    }
}
