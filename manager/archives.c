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

#define UNUSED_LIFETIME_MS MS_PER_DAY
#define SWEEP_INTERVAL_MS (60LL * 60 * MS_PER_SECOND)

/* The sweep looks at one archive, and then lets the loop run. */
#define SWEEP_PAUSE_MS 1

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

bool archives_publish(manager *manager, int64_t owner, const char *digest, const char *draft,
                      hydra_status *status) {
    path file;
    if (!locate(manager, owner, digest, &file, status)) {
        return false;
    }
    pthread_mutex_lock(&manager->archives->names);
    bool ok = rename(draft, file.text) == 0 || hy_file_error(status, "write", file.text);
    pthread_mutex_unlock(&manager->archives->names);
    return ok;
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
