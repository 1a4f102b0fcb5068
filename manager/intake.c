/* Archives on their way in, as drafts in a directory of their own under uploads/. */
#include "manager/intake.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cluster/archive/tree.h"
#include "cluster/program/memory.h"
#include "manager/archives.h"

/* Writing starts this often, so that the final sync has little left to do. */
#define WRITEBACK_BYTES (8 * 1024 * 1024)

struct intake {
    manager *manager;
    int64_t owner;
    path directory; /* its drafts, each named by its digest; empty until there is one */
    file_names digests;

    int fd; /* the last draft, until it has been checked; else -1 */
    hasher hasher;
    int64_t size_bytes;
    int64_t unflushed_bytes;
};

intake *intake_create(manager *manager, int64_t owner) {
    intake *intake = allocate(1, sizeof *intake);
    intake->manager = manager;
    intake->owner = owner;
    intake->fd = -1;
    return intake;
}

void intake_destroy(intake *intake) {
    if (intake->fd >= 0) {
        close(intake->fd);
    }
    if (intake->directory.text[0]) {
        hy_tree_remove(intake->directory.text);
    }
    hy_hasher_reset(&intake->hasher);
    hy_names_free(&intake->digests);
    free(intake);
}

static bool create_directory(intake *intake, hydra_status *status) {
    path uploads;
    path own;
    if (!hy_path_format(&uploads, status, "%s/" UPLOADS_DIRECTORY,
                        intake->manager->directory.text) ||
        !hy_directory_create(uploads.text, status) ||
        !hy_path_format(&own, status, "%s/XXXXXX", uploads.text)) {
        return false;
    }
    if (!mkdtemp(own.text)) {
        return hy_file_error(status, "write in", uploads.text);
    }
    intake->directory = own;
    return true;
}

bool intake_make_scratch(intake *intake, path *scratch, hydra_status *status) {
    return (intake->directory.text[0] || create_directory(intake, status)) &&
           hy_path_format(scratch, status, "%s/scratch", intake->directory.text) &&
           hy_directory_create(scratch->text, status);
}

static bool locate_draft(const intake *intake, const char *digest, path *draft,
                         hydra_status *status) {
    return hy_path_format(draft, status, "%s/%s", intake->directory.text, digest);
}

static void start_writeback(intake *intake) {
    sync_file_range(intake->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    intake->unflushed_bytes = 0;
}

static bool end_draft(intake *intake, hydra_status *status) {
    if (intake->fd < 0) {
        return true;
    }
    start_writeback(intake);
    bool ok = close(intake->fd) == 0 || hy_file_error(status, "write in", intake->directory.text);
    intake->fd = -1;
    const char *promised = intake->digests.names[intake->digests.count - 1];
    hydra_digest found;
    return ok && hy_hasher_finish(&intake->hasher, &found, status) &&
           (!strcmp(found.text, promised) ||
            hydra_status_set(status, HYDRA_DATA_LOSS,
                             "archive %s does not match its digest: did its files change while "
                             "they were sent?",
                             promised));
}

bool intake_begin(intake *intake, const char *digest, hydra_status *status) {
    if (intake->digests.count == STORAGE_BATCH_MAX_ARCHIVES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "one call may put at most %d archives", STORAGE_BATCH_MAX_ARCHIVES);
    }
    path draft;
    if (!end_draft(intake, status) || !hy_digest_text_check(digest, status) ||
        (!intake->directory.text[0] && !create_directory(intake, status)) ||
        !locate_draft(intake, digest, &draft, status) ||
        !hy_names_add(&intake->digests, digest, status)) {
        return false;
    }
    intake->size_bytes = 0;
    intake->fd = open(draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (intake->fd < 0 && errno == EEXIST) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "archive %s comes twice in one call", digest);
    }
    return intake->fd >= 0 || hy_file_error(status, "write in", intake->directory.text);
}

bool intake_write(intake *intake, ProtobufCBinaryData data, hydra_status *status) {
    if (intake->fd < 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "an archive's first piece must have its digest");
    }
    intake->size_bytes += (int64_t)data.len;
    if (intake->size_bytes > ARCHIVE_MAX_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "the archive is over 1 TiB");
    }
    if (!hy_write_all(intake->fd, data.data, data.len)) {
        return hy_file_error(status, "write in", intake->directory.text);
    }
    intake->unflushed_bytes += (int64_t)data.len;
    if (intake->unflushed_bytes >= WRITEBACK_BYTES) {
        start_writeback(intake);
    }
    return hy_hasher_add(&intake->hasher, data.data, data.len, status);
}

/* All are synced before any is renamed, so that they share the file system's commits. */
bool intake_commit(intake *intake, hydra_status *status) {
    const char *home = intake->manager->directory.text;
    path directory;
    bool ok = end_draft(intake, status) &&
              hy_path_format(&directory, status, "%s/" ARCHIVES_DIRECTORY, home) &&
              hy_directory_create(directory.text, status);
    for (size_t i = 0; ok && i < intake->digests.count; i++) {
        path draft;
        ok = locate_draft(intake, intake->digests.names[i], &draft, status) &&
             hy_file_sync(draft.text, status);
    }
    for (size_t i = 0; ok && i < intake->digests.count; i++) {
        const char *digest = intake->digests.names[i];
        path draft;
        ok = locate_draft(intake, digest, &draft, status) &&
             archives_publish(intake->manager, intake->owner, digest, draft.text, status);
    }
    return ok && hy_file_sync(directory.text, status) && hy_file_sync(home, status);
}
