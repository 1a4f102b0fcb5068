/*
 * Portal.PutPiece and PackFiles. A piece is stored as if it were an archive, so an upload has no
 * state to expire: what no job uses is swept away.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cluster/archive/pack.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/archives.h"
#include "manager/intake.h"
#include "manager/portal/portal.h"
#include "manager/services/services.h"

#define PIECE_MAX_BYTES (2LL << 20)
#define PACK_MAX_BYTES (1LL << 30)
#define PACK_MAX_FILES 1000
#define PACK_MAX_PIECES 10000
#define FILE_MODE 0644
#define PROGRAM_MODE 0755

typedef Hydra__V1__PackFilesRequest__File listed_file;

static Hydra__V1__Stored describe_stored(hydra_digest *digest) {
    Hydra__V1__Stored stored = HYDRA__V1__STORED__INIT;
    stored.digest = digest->text;
    return stored;
}

/* ---- A piece ---- */

static bool store_piece(intake *intake, ProtobufCBinaryData data, hydra_digest *digest,
                        hydra_status *status) {
    if (data.len > PIECE_MAX_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "a piece may have at most 2 MiB");
    }
    hasher hasher = {0};
    bool is_hashed = hy_hasher_add(&hasher, data.data, data.len, status) &&
                     hy_hasher_finish(&hasher, digest, status);
    hy_hasher_reset(&hasher);
    return is_hashed && intake_begin(intake, digest->text, status) &&
           intake_write(intake, data, status) && intake_commit(intake, status);
}

void handle_put_piece(hydra_v1_portal_put_piece_call *call,
                      const Hydra__V1__PutPieceRequest *request, void *state) {
    intake *intake = intake_create(state, access_user(call->base));
    hydra_digest digest;
    hydra_status status;
    if (store_piece(intake, request->data, &digest, &status)) {
        Hydra__V1__Stored reply = describe_stored(&digest);
        hydra_v1_portal_put_piece_reply(call, &reply);
    } else {
        fail_call(call->base, &status);
    }
    intake_destroy(intake);
}

/* ---- Putting files together ---- */

typedef struct assembly {
    manager *manager;
    hydra_call *call;
    intake *intake;
    path directory; /* it has each file under its number, so no name reaches the file system */
    const Hydra__V1__PackFilesRequest *request;
    int64_t size_bytes;
} assembly;

static bool is_within(const char *name, const char *directory) {
    size_t length = strlen(directory);
    return !strncmp(name, directory, length) && (name[length] == '\0' || name[length] == '/');
}

static bool check_name(listed_file *const *files, size_t index, hydra_status *status) {
    const char *name = files[index]->name;
    path clean;
    if (!hy_entry_name_clean(name, &clean, NULL) || !name[0] || strcmp(name, clean.text) != 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "\"%.200s\" cannot be a file's name: give a relative path, with no "
                                "\".\" or \"..\" in it",
                                name);
    }
    for (size_t i = 0; i < index; i++) {
        if (is_within(name, files[i]->name) || is_within(files[i]->name, name)) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "the names \"%.200s\" and \"%.200s\" clash: rename one",
                                    files[i]->name, name);
        }
    }
    return true;
}

static bool check_files(const Hydra__V1__PackFilesRequest *request, hydra_status *status) {
    size_t piece_count = 0;
    for (size_t i = 0; i < request->n_files; i++) {
        piece_count += request->files[i]->n_pieces;
    }
    bool ok = (request->n_files > 0 && request->n_files <= PACK_MAX_FILES &&
               piece_count <= PACK_MAX_PIECES) ||
              hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                               "give from 1 to %d files, in at most %d pieces", PACK_MAX_FILES,
                               PACK_MAX_PIECES);
    for (size_t i = 0; ok && i < request->n_files; i++) {
        ok = check_name(request->files, i, status);
    }
    return ok;
}

static bool copy_piece(assembly *assembly, const open_archive *piece, int fd,
                       hydra_status *status) {
    assembly->size_bytes += piece->size_bytes;
    if (piece->size_bytes > PIECE_MAX_BYTES || assembly->size_bytes > PACK_MAX_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "the files may have at most 1 GiB, in pieces of 2 MiB: send larger "
                                "ones with \"hydractl submit\"");
    }
    size_t size_bytes = (size_t)piece->size_bytes;
    void *data = allocate(size_bytes + 1, 1);
    bool ok = archives_read(piece, 0, data, size_bytes, status) &&
              (hy_write_all(fd, data, size_bytes) ||
               hy_file_error(status, "write in", assembly->directory.text));
    free(data);
    return ok;
}

static bool append_piece(assembly *assembly, const char *digest, int fd, hydra_status *status) {
    open_archive piece;
    if (hydra_call_is_cancelled(assembly->call, status) ||
        !archives_open_own(assembly->manager, access_user(assembly->call), digest, &piece,
                           status)) {
        return false;
    }
    bool ok = copy_piece(assembly, &piece, fd, status);
    close(piece.fd);
    return ok;
}

static bool locate_file(const assembly *assembly, size_t index, path *file, hydra_status *status) {
    return hy_path_format(file, status, "%s/%zu", assembly->directory.text, index);
}

static bool assemble_file(assembly *assembly, size_t index, hydra_status *status) {
    const listed_file *listed = assembly->request->files[index];
    path file;
    if (!locate_file(assembly, index, &file, status)) {
        return false;
    }
    int fd = open(file.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        return hy_file_error(status, "write", file.text);
    }
    bool ok = fchmod(fd, listed->is_executable ? PROGRAM_MODE : FILE_MODE) == 0 ||
              hy_file_error(status, "write", file.text);
    for (size_t i = 0; ok && i < listed->n_pieces; i++) {
        ok = append_piece(assembly, listed->pieces[i], fd, status);
    }
    close(fd);
    return ok;
}

static bool fill_archive(packer *packer, const void *context, hydra_status *status) {
    const assembly *assembly = context;
    bool ok = true;
    for (size_t i = 0; ok && i < assembly->request->n_files; i++) {
        path file;
        pack_item item = {
            .parent = AT_FDCWD, .path = file.text, .name = assembly->request->files[i]->name};
        ok = locate_file(assembly, i, &file, status) && hy_packer_add(packer, &item, status);
    }
    return ok;
}

static bool write_to_hasher(const void *data, size_t size_bytes, void *hasher,
                            hydra_status *status) {
    return hy_hasher_add(hasher, data, size_bytes, status);
}

static bool write_to_intake(const void *data, size_t size_bytes, void *intake,
                            hydra_status *status) {
    return intake_write(intake, (ProtobufCBinaryData){size_bytes, (uint8_t *)data}, status);
}

/* An intake wants the digest first, and the same files always give the same archive. */
static bool store_archive(assembly *assembly, hydra_digest *digest, hydra_status *status) {
    hasher hasher = {0};
    archive_sink hashing = {write_to_hasher, &hasher};
    archive_sink storing = {write_to_intake, assembly->intake};
    bool ok = hy_pack(fill_archive, assembly, PACK_TO_KEEP, hashing, status) &&
              hy_hasher_finish(&hasher, digest, status) &&
              intake_begin(assembly->intake, digest->text, status) &&
              hy_pack(fill_archive, assembly, PACK_TO_KEEP, storing, status) &&
              intake_commit(assembly->intake, status);
    hy_hasher_reset(&hasher);
    return ok;
}

void handle_pack_files(hydra_v1_portal_pack_files_call *call,
                       const Hydra__V1__PackFilesRequest *request, void *state) {
    assembly assembly = {.manager = state, .call = call->base, .request = request};
    assembly.intake = intake_create(state, access_user(call->base));
    hydra_status status;
    bool ok = check_files(request, &status) &&
              intake_make_scratch(assembly.intake, &assembly.directory, &status);
    for (size_t i = 0; ok && i < request->n_files; i++) {
        ok = assemble_file(&assembly, i, &status);
    }
    hydra_digest digest;
    if (ok && store_archive(&assembly, &digest, &status)) {
        Hydra__V1__Stored reply = describe_stored(&digest);
        hydra_v1_portal_pack_files_reply(call, &reply);
    } else {
        fail_call(call->base, &status);
    }
    intake_destroy(assembly.intake);
}
