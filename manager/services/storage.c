/* The Storage service. Uploads are hashed, written and synced on the server's blocking threads. */
#include <inttypes.h>
#include <unistd.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "hydra/v1/storage.hydra.h"
#include "manager/access.h"
#include "manager/archives.h"
#include "manager/attempt.h"
#include "manager/nodes.h"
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
            !archives_claim(state, access_caller(call->base), request->digests[i], &status);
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
    intake *intake = intake_create(state, access_caller(call->base));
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

/* ---- GetArchive ---- */

typedef struct download {
    int fd; /* -1 once the call is finished */
    int64_t offset_bytes;
} download;

static void close_download(download *download) {
    close(download->fd);
    download->fd = -1;
}

/* The call's queue holds a few pieces, so the loop soon runs again. */
static void send_pieces(hydra_v1_storage_get_archive_call *call, void *context) {
    download *download = context;
    while (download->fd >= 0) {
        uint8_t data[ARCHIVE_PIECE_BYTES];
        ssize_t size = pread(download->fd, data, sizeof data, download->offset_bytes);
        if (size < 0) {
            hydra_status status;
            hy_file_error(&status, "read", "the manager's archive");
            close_download(download);
            fail_call(call->base, &status);
            return;
        }
        Hydra__V1__GetArchiveResponse piece = HYDRA__V1__GET_ARCHIVE_RESPONSE__INIT;
        piece.data = (ProtobufCBinaryData){(size_t)size, data};
        hydra_send_result result =
            size > 0 ? hydra_v1_storage_get_archive_send(call, &piece) : HYDRA_CLOSED;
        if (result == HYDRA_FULL) {
            return;
        }
        if (result == HYDRA_CLOSED) {
            close_download(download);
            hydra_call_finish(call->base);
        }
        download->offset_bytes += size;
    }
}

static void on_cancelled(hydra_v1_storage_get_archive_call *call, const hydra_status *reason,
                         void *context) {
    download *download = context;
    if (download->fd >= 0) {
        close_download(download);
        fail_call(call->base, reason);
    }
}

static void on_done(hydra_v1_storage_get_archive_call *call, void *context) {
    (void)call;
    free(context);
}

static void get_archive(hydra_v1_storage_get_archive_call *call,
                        const Hydra__V1__GetArchiveRequest *request, void *state) {
    static const hydra_v1_storage_get_archive_events events = {
        .writable = send_pieces, .cancelled = on_cancelled, .done = on_done};
    const node *node = nodes_find(state, access_caller(call->base));
    if (!node || !attempts_run_for(node, request->owner)) {
        hydra_call_fail(call->base, HYDRA_PERMISSION_DENIED,
                        "this node is running no task of credential %" PRId64, request->owner);
        return;
    }
    if (request->offset_bytes < 0) {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT, "offset_bytes is negative");
        return;
    }
    hydra_status status;
    int fd = archives_open(state, request->owner, request->digest, &status);
    if (fd < 0) {
        fail_call(call->base, &status);
        return;
    }
    download *download = allocate(1, sizeof *download);
    *download = (struct download){fd, request->offset_bytes};
    hydra_v1_storage_get_archive_listen(call, &events, download);
    send_pieces(call, download);
}

void storage_serve(manager *manager) {
    archives_start(manager);
    hydra_v1_storage_handlers handlers = {
        .find_archives = find_archives,
        .put_archives = put_archives,
        .get_archive = get_archive,
        .blocking = {.put_archives = true},
    };
    hydra_v1_storage_serve(manager->server, &handlers, manager);
}
