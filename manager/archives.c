/* Keeping archives: archives/OWNER-DIGEST, which an upload reaches by way of uploads/. */
#include "manager/archives.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cluster/archive/tree.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/guests/guest.h"
#include "manager/nodes.h"

#define UPLOADS_DIRECTORY "uploads"

#define UNUSED_LIFETIME_MS MS_PER_DAY
#define SWEEP_INTERVAL_MS (60LL * 60 * MS_PER_SECOND)

/* The sweep looks at one archive, and then lets the loop run. */
#define SWEEP_PAUSE_MS 1

/* Writing starts this often, so that the final sync has little left to do. */
#define WRITEBACK_BYTES (8 * 1024 * 1024)

struct archives {
    struct event *sweep_timer;
    DIR *sweep;

    /* Keeps an upload from arriving between the sweep's look at a file and its removal. */
    pthread_mutex_t names;
};

static bool locate(const manager *manager, int64_t owner, const char *digest, path *file,
                   hydra_status *status) {
    return hy_digest_text_check(digest, status) &&
           hy_path_format(file, status, "%s/" ARCHIVES_DIRECTORY "/%" PRId64 "-%s",
                          manager->directory.text, owner, digest);
}

static bool explain_absence(const path *file, const char *digest, hydra_status *status) {
    return errno == ENOENT
               ? hydra_status_set(status, HYDRA_NOT_FOUND,
                                  "the manager has no archive %s: send it again", digest)
               : hy_file_error(status, "open", file->text);
}

bool archives_claim(manager *manager, int64_t owner, const char *digest, hydra_status *status) {
    path file;
    return locate(manager, owner, digest, &file, status) &&
           (utimensat(AT_FDCWD, file.text, NULL, 0) == 0 || explain_absence(&file, digest, status));
}

bool archives_open_own(const manager *manager, int64_t owner, const char *digest,
                       open_archive *archive, hydra_status *status) {
    path file;
    if (!locate(manager, owner, digest, &file, status)) {
        return false;
    }
    *archive = (open_archive){.owner = owner, .fd = open(file.text, O_RDONLY | O_CLOEXEC)};
    if (archive->fd < 0) {
        return explain_absence(&file, digest, status);
    }
    snprintf(archive->digest.text, sizeof archive->digest.text, "%s", digest);
    archive->size_bytes = lseek(archive->fd, 0, SEEK_END);
    posix_fadvise(archive->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    return true;
}

bool archives_open(const node *node, const Hydra__V1__ArchiveName *name, open_archive *archive,
                   hydra_status *status) {
    static const Hydra__V1__ArchiveName nobodys = HYDRA__V1__ARCHIVE_NAME__INIT;
    name = name ? name : &nobodys;
    if (!node || !attempts_may_read(node, name->owner, name->digest)) {
        return hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                "this node is running no task of user %" PRId64, name->owner);
    }
    const task *moving = saves_find(node, name);
    return moving ? save_open(moving, archive, status)
                  : archives_open_own(node->manager, name->owner, name->digest, archive, status);
}

bool archives_are_same(const open_archive *a, const open_archive *b) {
    return a->owner == b->owner && !strcmp(a->digest.text, b->digest.text);
}

bool archives_read(const open_archive *archive, int64_t offset_bytes, void *data, size_t size_bytes,
                   hydra_status *status) {
    ssize_t size = pread(archive->fd, data, size_bytes, offset_bytes);
    return size == (ssize_t)size_bytes ||
           hydra_status_set(status, HYDRA_DATA_LOSS,
                            "the manager cannot read archives/%" PRId64 "-%s: %s", archive->owner,
                            archive->digest.text, size < 0 ? strerror(errno) : "it is cut short");
}

/* ---- Sweeping ---- */

static bool is_old(int directory, const char *name) {
    struct stat facts;
    return fstatat(directory, name, &facts, 0) == 0 &&
           (time(NULL) - facts.st_mtime) * MS_PER_SECOND > UNUSED_LIFETIME_MS;
}

static void sweep_one(manager *manager, int directory, const char *name) {
    char *dash;
    int64_t owner = strtoll(name, &dash, 10);
    bool is_used = true;
    if (*dash != '-' || !is_old(directory, name) ||
        !store_archive_is_used(manager->store, owner, dash + 1, &is_used, NULL) || is_used) {
        return;
    }
    pthread_mutex_lock(&manager->archives->names);
    if (is_old(directory, name)) {
        unlinkat(directory, name, 0);
    }
    pthread_mutex_unlock(&manager->archives->names);
}

void archives_delete_if_unused(manager *manager, int64_t owner, const char *digest) {
    path file;
    bool is_used = true;
    if (locate(manager, owner, digest, &file, NULL) &&
        store_archive_is_used(manager->store, owner, digest, &is_used, NULL) && !is_used) {
        unlink(file.text);
    }
}

static void on_sweep_time(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    manager *manager = context;
    struct archives *archives = manager->archives;
    path directory;
    if (!archives->sweep &&
        hy_path_format(&directory, NULL, "%s/" ARCHIVES_DIRECTORY, manager->directory.text)) {
        archives->sweep = opendir(directory.text);
    }
    const struct dirent *entry = archives->sweep ? readdir(archives->sweep) : NULL;
    if (entry) {
        sweep_one(manager, dirfd(archives->sweep), entry->d_name);
    } else if (archives->sweep) {
        closedir(archives->sweep);
        archives->sweep = NULL;
    }
    timer_start(archives->sweep_timer, archives->sweep ? SWEEP_PAUSE_MS : SWEEP_INTERVAL_MS);
}

void archives_start(manager *manager) {
    path uploads;
    if (hy_path_format(&uploads, NULL, "%s/" UPLOADS_DIRECTORY, manager->directory.text)) {
        hy_tree_remove(uploads.text);
    }
    struct archives *archives = allocate(1, sizeof *archives);
    pthread_mutex_init(&archives->names, NULL);
    archives->sweep_timer = must(evtimer_new(manager->loop.base, on_sweep_time, manager));
    timer_start(archives->sweep_timer, 0);
    manager->archives = archives;
}

void archives_stop(manager *manager) {
    struct archives *archives = manager->archives;
    if (!archives) {
        return;
    }
    if (archives->sweep) {
        closedir(archives->sweep);
    }
    event_free(archives->sweep_timer);
    pthread_mutex_destroy(&archives->names);
    free(archives);
    manager->archives = NULL;
}

/* ---- Taking archives in ---- */

struct intake {
    manager *manager;
    int64_t owner;
    path directory; /* its drafts, each named by its digest; empty until there is one */
    name_list digests;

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

static bool publish(intake *intake, const char *digest, hydra_status *status) {
    path draft;
    path file;
    if (!locate_draft(intake, digest, &draft, status) ||
        !locate(intake->manager, intake->owner, digest, &file, status)) {
        return false;
    }
    pthread_mutex_lock(&intake->manager->archives->names);
    bool ok = rename(draft.text, file.text) == 0 || hy_file_error(status, "write", file.text);
    pthread_mutex_unlock(&intake->manager->archives->names);
    return ok;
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
        ok = publish(intake, intake->digests.names[i], status);
    }
    return ok && hy_file_sync(directory.text, status) && hy_file_sync(home, status);
}
