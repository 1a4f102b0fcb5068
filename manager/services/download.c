/* Storage.GetArchive: an archive, or the ranges of it that a node lacks. */
#include <inttypes.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/multicast/multicast.h"
#include "manager/services/services.h"

typedef struct cursor {
    size_t range;
    int64_t passed_bytes; /* of that range */
} cursor;

typedef struct download {
    open_archive archive; /* its `fd` is -1 once the call is finished */
    Hydra__V1__ByteRange *ranges;
    size_t range_count;
    cursor next;
    archive_reader reader;
} download;

static void end_download(hydra_v1_storage_get_archive_call *call, download *download,
                         const hydra_status *status) {
    if (download->archive.fd >= 0) {
        multicast_forget_reader(&download->reader);
        close(download->archive.fd);
        download->archive.fd = -1;
        finish_call(call->base, status);
    }
}

/* Adds to `piece` until it is full or the ranges end. */
static bool read_piece(const download *download, cursor *next, ProtobufCBinaryData *piece,
                       hydra_status *status) {
    while (piece->len < ARCHIVE_PIECE_BYTES && next->range < download->range_count) {
        const Hydra__V1__ByteRange *range = &download->ranges[next->range];
        int64_t rest_bytes = range->size_bytes - next->passed_bytes;
        int64_t room_bytes = ARCHIVE_PIECE_BYTES - (int64_t)piece->len;
        int64_t size_bytes = rest_bytes < room_bytes ? rest_bytes : room_bytes;
        if (!archives_read(&download->archive, range->offset_bytes + next->passed_bytes,
                           piece->data + piece->len, (size_t)size_bytes, status)) {
            return false;
        }
        piece->len += (size_t)size_bytes;
        next->passed_bytes += size_bytes;
        if (size_bytes == rest_bytes) {
            *next = (cursor){.range = next->range + 1};
        }
    }
    return true;
}

/* The call's queue holds a few pieces, so the loop soon runs again. */
static void send_pieces(hydra_v1_storage_get_archive_call *call, void *context) {
    download *download = context;
    while (download->archive.fd >= 0) {
        uint8_t data[ARCHIVE_PIECE_BYTES];
        Hydra__V1__GetArchiveResponse piece = HYDRA__V1__GET_ARCHIVE_RESPONSE__INIT;
        piece.data.data = data;
        piece.size_bytes = download->archive.size_bytes;
        cursor next = download->next;
        hydra_status status = {0};
        hydra_send_result result = read_piece(download, &next, &piece.data, &status)
                                       ? hydra_v1_storage_get_archive_send(call, &piece)
                                       : HYDRA_CLOSED;
        if (result == HYDRA_FULL) {
            return;
        }
        download->next = next;
        if (result == HYDRA_CLOSED || next.range == download->range_count) {
            end_download(call, download, &status);
        }
    }
}

static void on_cancelled(hydra_v1_storage_get_archive_call *call, const hydra_status *reason,
                         void *context) {
    end_download(call, context, reason);
}

static void on_done(hydra_v1_storage_get_archive_call *call, void *context) {
    (void)call;
    download *download = context;
    free(download->ranges);
    free(download);
}

static bool take_ranges(download *download, const Hydra__V1__GetArchiveRequest *request,
                        hydra_status *status) {
    if (request->n_ranges > STORAGE_MAX_RANGES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "one call may get at most %d ranges", STORAGE_MAX_RANGES);
    }
    int64_t size_bytes = download->archive.size_bytes;
    download->range_count = request->n_ranges > 0 ? request->n_ranges : 1;
    download->ranges = allocate(download->range_count, sizeof *download->ranges);
    download->ranges[0].size_bytes = size_bytes;
    for (size_t i = 0; i < request->n_ranges; i++) {
        const Hydra__V1__ByteRange *range = request->ranges[i];
        if (range->offset_bytes < 0 || range->size_bytes <= 0 ||
            range->size_bytes > size_bytes - range->offset_bytes) {
            return hydra_status_set(
                status, HYDRA_OUT_OF_RANGE,
                "a range is empty, or not within the archive's %" PRId64 " bytes", size_bytes);
        }
        download->ranges[i] = *range;
    }
    return true;
}

static void suggest_multicast(hydra_v1_storage_get_archive_call *call, download *download) {
    Hydra__V1__GetArchiveResponse reply = HYDRA__V1__GET_ARCHIVE_RESPONSE__INIT;
    reply.size_bytes = download->archive.size_bytes;
    reply.suggests_multicast = true;
    bool is_sent = hydra_v1_storage_get_archive_send(call, &reply) == HYDRA_SENT;
    end_download(call, download, &(hydra_status){.code = is_sent ? HYDRA_OK : HYDRA_UNAVAILABLE});
}

void handle_get_archive(hydra_v1_storage_get_archive_call *call,
                        const Hydra__V1__GetArchiveRequest *request, void *state) {
    static const hydra_v1_storage_get_archive_events events = {
        .writable = send_pieces, .cancelled = on_cancelled, .done = on_done};
    manager *manager = state;
    node *node = nodes_find(manager, access_caller(call->base));
    open_archive archive;
    hydra_status status;
    if (!archives_open(node, request->archive, &archive, &status)) {
        fail_call(call->base, &status);
        return;
    }
    download *download = allocate(1, sizeof *download);
    download->archive = archive;
    download->reader = (archive_reader){.node = node, .archive = &download->archive};
    multicast_note_reader(manager->multicast, &download->reader);
    hydra_v1_storage_get_archive_listen(call, &events, download);
    if (!take_ranges(download, request, &status)) {
        end_download(call, download, &status);
    } else if (request->accepts_multicast &&
               multicast_may_help(manager->multicast, node, &archive)) {
        suggest_multicast(call, download);
    } else {
        send_pieces(call, download);
    }
}
