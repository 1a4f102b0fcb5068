/* The Backups service. Its handler blocks, so it uses nothing that belongs to the loop. */
#include <stdatomic.h>

#include "hydra/v1/backups.hydra.h"
#include "manager/intake.h"
#include "manager/services/services.h"
#include "manager/snapshot.h"

/* Each takes the room of a second database. */
static atomic_flag is_backing_up = ATOMIC_FLAG_INIT;

typedef struct outflow {
    hydra_v1_backups_get_backup_call *call;
    hasher hasher;
    int64_t size_bytes;
} outflow;

static bool send_piece(outflow *outflow, const Hydra__V1__BackupPiece *piece,
                       hydra_status *status) {
    return hydra_v1_backups_get_backup_send_wait(outflow->call, piece) ||
           hydra_status_set(status, HYDRA_CANCELLED, "the backup was interrupted");
}

static bool send_data(const void *data, size_t size_bytes, void *context, hydra_status *status) {
    outflow *outflow = context;
    Hydra__V1__BackupPiece piece = HYDRA__V1__BACKUP_PIECE__INIT;
    piece.data = (ProtobufCBinaryData){size_bytes, (uint8_t *)data};
    outflow->size_bytes += (int64_t)size_bytes;
    return hy_hasher_add(&outflow->hasher, data, size_bytes, status) &&
           send_piece(outflow, &piece, status);
}

static bool send_summary(outflow *outflow, const snapshot *snapshot, hydra_status *status) {
    hydra_digest digest;
    Hydra__V1__BackupSummary summary = HYDRA__V1__BACKUP_SUMMARY__INIT;
    summary.digest = digest.text;
    summary.size_bytes = outflow->size_bytes;
    summary.file_count = (int64_t)snapshot->files.count;
    summary.missing_count = (int64_t)snapshot->missing.count;
    if (snapshot->missing.count > 0) {
        summary.first_missing = snapshot->missing.names[0];
    }
    Hydra__V1__BackupPiece piece = HYDRA__V1__BACKUP_PIECE__INIT;
    piece.summary = &summary;
    return hy_hasher_finish(&outflow->hasher, &digest, status) &&
           send_piece(outflow, &piece, status);
}

/* An intake's scratch directory is cleared at the next start, should the manager be killed. */
static bool send_backup(manager *manager, hydra_v1_backups_get_backup_call *call,
                        hydra_status *status) {
    intake *intake = intake_create(manager, 0);
    outflow outflow = {.call = call};
    snapshot snapshot = {0};
    path scratch;
    bool ok = intake_make_scratch(intake, &scratch, status) &&
              snapshot_take(&snapshot, manager->directory.text, scratch.text, status) &&
              snapshot_pack(&snapshot, (archive_sink){send_data, &outflow}, status) &&
              send_summary(&outflow, &snapshot, status);
    hy_hasher_reset(&outflow.hasher);
    snapshot_free(&snapshot);
    intake_destroy(intake);
    return ok;
}

static void get_backup(hydra_v1_backups_get_backup_call *call,
                       const Hydra__V1__GetBackupRequest *request, void *state) {
    (void)request;
    if (atomic_flag_test_and_set(&is_backing_up)) {
        hydra_call_fail(call->base, HYDRA_ABORTED,
                        "the manager is sending another backup: try again when that has ended");
        return;
    }
    hydra_status status;
    bool ok = send_backup(state, call, &status);
    atomic_flag_clear(&is_backing_up);
    if (ok) {
        hydra_call_finish(call->base);
        return;
    }
    hydra_status_set(&status, status.code == HYDRA_UNAVAILABLE ? HYDRA_INTERNAL : status.code,
                     "the manager cannot make a backup: %s", status.message);
    fail_call(call->base, &status);
}

void backups_serve(manager *manager) {
    hydra_v1_backups_handlers handlers = {.get_backup = get_backup,
                                          .blocking = {.get_backup = true}};
    hydra_v1_backups_serve(manager->server, &handlers, manager);
}
