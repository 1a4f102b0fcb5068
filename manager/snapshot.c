/* A snapshot is a copy of the database, and hard links that keep its files from being deleted. */
#include "manager/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "manager/accounting/site.h"
#include "manager/archives.h"
#include "manager/store/copies.h"

/* A job may be forgotten or retried between the copy and the links. The next copy knows of that. */
#define MOST_TRIES 3

/* The portal's certificate is not here, since it names the machine and is made again. */
static const char *const optional_files[] = {"admin.token", STORE_HOOK_FILE, SITE_FILTER_FILE};

static bool create_parent(path file, hydra_status *status) {
    *strrchr(file.text, '/') = '\0';
    return hy_directory_create(file.text, status);
}

/* A file that cannot have a hard link, as on another disk, is read where it is. */
static bool hold(snapshot *snapshot, const char *source, const char *name, bool is_needed,
                 hydra_status *status) {
    path from;
    path to;
    if (!hy_path_format(&from, status, "%s/%s", source, name) ||
        !hy_path_format(&to, status, "%s/%s", snapshot->directory.text, name) ||
        !create_parent(to, status)) {
        return false;
    }
    if (linkat(AT_FDCWD, from.text, AT_FDCWD, to.text, AT_SYMLINK_FOLLOW) == 0 ||
        (errno != ENOENT && errno != EEXIST && symlink(from.text, to.text) == 0)) {
        return hy_names_add(&snapshot->files, name, status);
    }
    if (errno == ENOENT) {
        return !is_needed || hy_names_add(&snapshot->missing, name, status);
    }
    return errno == EEXIST || hy_file_error(status, "create", to.text);
}

/* An archive that no row names may be one that a client is about to use. */
static bool hold_archives(snapshot *snapshot, const char *source, hydra_status *status) {
    char *directory = format_text("%s/" ARCHIVES_DIRECTORY, source);
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    file_names leaves = {0};
    bool ok = (fd < 0 ? errno == ENOENT : hy_names_read(&leaves, fd)) ||
              hy_file_error(status, "read", directory);
    for (size_t i = 0; ok && i < leaves.count; i++) {
        char *name = format_text(ARCHIVES_DIRECTORY "/%s", leaves.names[i]);
        ok = !strcmp(leaves.names[i], "lost+found") || hold(snapshot, source, name, false, status);
        free(name);
    }
    if (fd >= 0) {
        close(fd);
    }
    hy_names_free(&leaves);
    free(directory);
    return ok;
}

static bool take_once(snapshot *snapshot, const char *source, hydra_status *status) {
    file_names needed = {0};
    bool ok = hy_directory_create(snapshot->directory.text, status) &&
              store_copy(source, snapshot->directory.text, &needed, status) &&
              hy_names_add(&snapshot->files, STORE_DATABASE_FILE, status) &&
              hold(snapshot, source, AUTHORITY_FILE, true, status);
    if (ok && snapshot->missing.count > 0) {
        ok = hydra_status_set(status, HYDRA_DATA_LOSS, "%s/" AUTHORITY_FILE " is gone", source);
    }
    for (size_t i = 0; ok && i < needed.count; i++) {
        ok = hold(snapshot, source, needed.names[i], true, status);
    }
    for (size_t i = 0; ok && i < COUNT_OF(optional_files); i++) {
        /* A broken link lets no job past the filter, so the backup must not drop it silently. */
        char *file = format_text("%s/%s", source, optional_files[i]);
        ok = hold(snapshot, source, optional_files[i], site_has_program(file), status);
        free(file);
    }
    hy_names_free(&needed);
    return ok && hold_archives(snapshot, source, status);
}

bool snapshot_take(snapshot *snapshot, const char *state_directory, const char *scratch,
                   hydra_status *status) {
    for (int tries = 1;; tries++) {
        *snapshot = (struct snapshot){0};
        if (!hy_path_format(&snapshot->directory, status, "%s/snapshot", scratch) ||
            !take_once(snapshot, state_directory, status)) {
            return false;
        }
        if (snapshot->missing.count == 0 || tries == MOST_TRIES) {
            return true;
        }
        hy_tree_remove(snapshot->directory.text);
        snapshot_free(snapshot);
    }
}

void snapshot_free(snapshot *snapshot) {
    hy_names_free(&snapshot->files);
    hy_names_free(&snapshot->missing);
}

static bool add_files(packer *packer, const void *context, hydra_status *status) {
    const snapshot *snapshot = context;
    bool ok = true;
    for (size_t i = 0; ok && i < snapshot->files.count; i++) {
        path file;
        pack_item item = {.parent = AT_FDCWD,
                          .path = file.text,
                          .name = snapshot->files.names[i],
                          .follows_link = true};
        ok = hy_path_format(&file, status, "%s/%s", snapshot->directory.text, item.name) &&
             hy_packer_add(packer, &item, status);
    }
    return ok;
}

bool snapshot_pack(const snapshot *snapshot, archive_sink sink, hydra_status *status) {
    return hy_pack(add_files, snapshot, PACK_TO_KEEP, sink, status);
}
