/*
 * Putting archives in Storage. Packing gives the digest, and a small archive then waits in memory
 * for its batch. A large one is packed again if the manager lacks it, so it needs no scratch file.
 */
#include <hydra/archive.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/archive/contents.h"
#include "hydra/v1/storage.hydra.h"

#define SMALL_ARCHIVE_BYTES (1024 * 1024)
#define BATCH_BYTES (4 * 1024 * 1024)
#define BATCH_ARCHIVES 1000

typedef struct held_archive {
    hydra_digest digest;
    size_t offset;
    size_t size_bytes;
} held_archive;

struct hydra_uploader {
    hydra_channel *manager;
    held_archive held[BATCH_ARCHIVES];
    size_t held_count;
    size_t held_bytes;
    uint8_t data[BATCH_BYTES];
};

hydra_uploader *hydra_uploader_create(hydra_channel *manager, hydra_status *status) {
    hydra_uploader *uploader = calloc(1, sizeof *uploader);
    if (!uploader) {
        hy_out_of_memory(status);
        return NULL;
    }
    uploader->manager = manager;
    return uploader;
}

void hydra_uploader_destroy(hydra_uploader *uploader) {
    free(uploader);
}

/* ---- Calls ---- */

typedef struct upload {
    hydra_v1_storage_put_archives_stream *stream;
    const char *digest; /* goes with the next piece */
    bool was_closed;
} upload;

static bool send_piece(const void *data, size_t size_bytes, void *context, hydra_status *status) {
    upload *upload = context;
    Hydra__V1__PutArchivesRequest request = HYDRA__V1__PUT_ARCHIVES_REQUEST__INIT;
    request.digest = (char *)upload->digest;
    request.data = (ProtobufCBinaryData){size_bytes, (uint8_t *)data};
    upload->digest = "";
    upload->was_closed = !hydra_v1_storage_put_archives_write_wait(upload->stream, &request);
    return !upload->was_closed || hydra_status_set(status, HYDRA_ABORTED, "the upload was ended");
}

static bool finish_upload(upload *upload, hydra_status *status) {
    Hydra__V1__PutArchivesResponse *reply =
        hydra_v1_storage_put_archives_close(upload->stream, status);
    bool ok = reply != NULL;
    hydra_message_free(reply);
    return ok;
}

static bool find_missing(hydra_channel *manager, char **digests, size_t count, bool *is_missing,
                         hydra_status *status) {
    Hydra__V1__FindArchivesRequest request = HYDRA__V1__FIND_ARCHIVES_REQUEST__INIT;
    request.digests = digests;
    request.n_digests = count;
    Hydra__V1__FindArchivesResponse *reply =
        hydra_v1_storage_find_archives(manager, &request, NULL, status);
    if (!reply) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        is_missing[i] = i >= reply->n_is_missing || reply->is_missing[i];
    }
    hydra_message_free(reply);
    return true;
}

/* ---- Small archives ---- */

static bool send_held(hydra_uploader *uploader, const bool *is_missing, hydra_status *status) {
    upload upload = {.stream = hydra_v1_storage_put_archives(uploader->manager, NULL, status)};
    for (size_t i = 0; i < uploader->held_count && !upload.was_closed; i++) {
        const held_archive *held = &uploader->held[i];
        if (is_missing[i]) {
            upload.digest = held->digest.text;
            send_piece(uploader->data + held->offset, held->size_bytes, &upload, NULL);
        }
    }
    return finish_upload(&upload, status);
}

bool hydra_uploader_flush(hydra_uploader *uploader, hydra_status *status) {
    size_t count = uploader->held_count;
    char *digests[BATCH_ARCHIVES];
    bool is_missing[BATCH_ARCHIVES] = {0};
    for (size_t i = 0; i < count; i++) {
        digests[i] = uploader->held[i].digest.text;
    }
    if (count > 0 &&
        (!find_missing(uploader->manager, digests, count, is_missing, status) ||
         (memchr(is_missing, true, count) && !send_held(uploader, is_missing, status)))) {
        return false;
    }
    uploader->held_count = 0;
    uploader->held_bytes = 0;
    return true;
}

static void hold(hydra_uploader *uploader, const hydra_digest *digest, size_t size_bytes) {
    for (size_t i = 0; i < uploader->held_count; i++) {
        if (!strcmp(uploader->held[i].digest.text, digest->text)) {
            return;
        }
    }
    uploader->held[uploader->held_count++] =
        (held_archive){*digest, uploader->held_bytes, size_bytes};
    uploader->held_bytes += size_bytes;
}

/* ---- Any archive ---- */

static bool send_large(hydra_channel *manager, archive_filler *fill, const void *context,
                       hydra_digest *digest, hydra_status *status) {
    bool is_missing;
    if (!find_missing(manager, (char *[]){digest->text}, 1, &is_missing, status)) {
        return false;
    }
    if (!is_missing) {
        return true;
    }
    upload upload = {hydra_v1_storage_put_archives(manager, NULL, status), digest->text, false};
    if (!upload.stream) {
        return false;
    }
    if (hy_pack(fill, context, PACK_TO_KEEP, (archive_sink){send_piece, &upload}, status) ||
        upload.was_closed) {
        return finish_upload(&upload, status);
    }
    hydra_v1_storage_put_archives_destroy(upload.stream);
    return false;
}

typedef struct first_pass {
    hasher hasher;
    uint8_t *copy; /* has room for a small archive */
    uint64_t size_bytes;
} first_pass;

static bool take_piece(const void *data, size_t size_bytes, void *context, hydra_status *status) {
    first_pass *pass = context;
    if (pass->size_bytes + size_bytes <= SMALL_ARCHIVE_BYTES) {
        memcpy(pass->copy + pass->size_bytes, data, size_bytes);
    }
    pass->size_bytes += size_bytes;
    return hy_hasher_add(&pass->hasher, data, size_bytes, status);
}

static bool add(hydra_uploader *uploader, archive_filler *fill, const void *context,
                hydra_digest *digest, hydra_status *status) {
    bool has_room = uploader->held_count < BATCH_ARCHIVES &&
                    uploader->held_bytes + SMALL_ARCHIVE_BYTES <= BATCH_BYTES;
    if (!has_room && !hydra_uploader_flush(uploader, status)) {
        return false;
    }
    first_pass pass = {.copy = uploader->data + uploader->held_bytes};
    if (!hy_pack(fill, context, PACK_TO_KEEP, (archive_sink){take_piece, &pass}, status) ||
        !hy_hasher_finish(&pass.hasher, digest, status)) {
        hy_hasher_reset(&pass.hasher);
        return false;
    }
    if (pass.size_bytes > SMALL_ARCHIVE_BYTES) {
        return send_large(uploader->manager, fill, context, digest, status);
    }
    hold(uploader, digest, pass.size_bytes);
    return true;
}

bool hydra_uploader_add_unit(hydra_uploader *uploader, const char *path, hydra_digest *digest,
                             hydra_status *status) {
    unit_source unit;
    bool ok = hy_unit_open(&unit, path, status) &&
              add(uploader, hy_fill_with_unit, &unit, digest, status);
    hy_unit_close(&unit);
    return ok;
}

bool hydra_uploader_add_inputs(hydra_uploader *uploader, const hydra_input *inputs, size_t count,
                               hydra_digest *digest, hydra_status *status) {
    return add(uploader, hy_fill_with_inputs, &(input_list){inputs, count}, digest, status);
}
