/* The Storage service. Uploads are hashed, written and synced on the server's blocking threads. */
#include "cluster/program/log.h"
#include "hydra/v1/storage.hydra.h"
#include "manager/access.h"
#include "manager/archives.h"
#include "manager/intake.h"
#include "manager/multicast/multicast.h"
#include "manager/services/services.h"

static void find_archives(hydra_v1_storage_find_archives_call *call,
                          const Hydra__V1__FindArchivesRequest *request, void *state) {
    if (request->n_digests > STORAGE_BATCH_MAX_ARCHIVES) {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT, "one call may find at most %d archives",
                        STORAGE_BATCH_MAX_ARCHIVES);
        return;
    }
    protobuf_c_boolean is_missing[STORAGE_BATCH_MAX_ARCHIVES];
    for (size_t i = 0; i < request->n_digests; i++) {
        hydra_status status;
        is_missing[i] =
            !archives_claim(state, access_user(call->base), request->digests[i], &status);
        if (is_missing[i] && status.code != HYDRA_NOT_FOUND) {
            fail_call(call->base, &status);
            return;
        }
    }
    Hydra__V1__FindArchivesResponse reply = HYDRA__V1__FIND_ARCHIVES_RESPONSE__INIT;
    reply.is_missing = is_missing;
    reply.n_is_missing = request->n_digests;
    hydra_v1_storage_find_archives_reply(call, &reply);
}

/* ---- PutArchives ---- */

static bool take_archives(hydra_v1_storage_put_archives_call *call, intake *intake,
                          hydra_status *status) {
    for (const Hydra__V1__PutArchivesRequest *piece;
         (piece = hydra_v1_storage_put_archives_receive(call));) {
        if ((piece->digest[0] && !intake_begin(intake, piece->digest, status)) ||
            !intake_write(intake, piece->data, status)) {
            return false;
        }
    }
    return !hydra_call_is_cancelled(call->base, status) && intake_commit(intake, status);
}

static void put_archives(hydra_v1_storage_put_archives_call *call, void *state) {
    intake *intake = intake_create(state, access_user(call->base));
    hydra_status status;
    bool ok = take_archives(call, intake, &status);
    intake_destroy(intake);
    if (ok) {
        hydra_v1_storage_put_archives_reply(
            call, &(Hydra__V1__PutArchivesResponse)HYDRA__V1__PUT_ARCHIVES_RESPONSE__INIT);
        return;
    }
    if (status.code == HYDRA_RESOURCE_EXHAUSTED) {
        log_warning("refused an upload: %s", status.message);
        hydra_status_set(&status, status.code,
                         "the manager %s; free some space on its disk, and try again",
                         status.message);
    }
    fail_call(call->base, &status);
}

void storage_serve(manager *manager) {
    archives_start(manager);
    hydra_v1_storage_handlers handlers = {
        .find_archives = find_archives,
        .put_archives = put_archives,
        .get_archive = handle_get_archive,
        .join_multicast = handle_join_multicast,
        .blocking = {.put_archives = true},
    };
    hydra_v1_storage_serve(manager->server, &handlers, manager);
}
