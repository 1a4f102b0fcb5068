/* Filling a task's directory. The unit is copied, so that no task can spoil it for the next. */
#include "node/slots/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "cluster/archive/format.h"
#include "cluster/archive/tree.h"
#include "cluster/program/memory.h"
#include "node/sandbox/places.h"

#define MAX_TRANSFER_BYTES (1 << 30)

/* ---- Archives ---- */

static bool matches_name(int fd, const char *archive) {
    hasher hasher = {0};
    uint8_t piece[ARCHIVE_PIECE_BYTES];
    ssize_t size;
    for (off_t offset = 0; (size = pread(fd, piece, sizeof piece, offset)) > 0; offset += size) {
        if (!hy_hasher_add(&hasher, piece, (size_t)size, NULL)) {
            out_of_memory();
        }
    }
    hydra_digest found;
    return hy_hasher_finish(&hasher, &found, NULL) && strstr(archive, found.text);
}

bool unpack_cached(const char *archive, const char *directory, hydra_status *status) {
    int fd = open(archive, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        hy_file_error(status, "read", archive);
        status->code = HYDRA_UNAVAILABLE;
        return false;
    }
    bool ok = hydra_archive_unpack(fd, directory, status);
    if (!ok && status->code != HYDRA_RESOURCE_EXHAUSTED && !matches_name(fd, archive)) {
        unlink(archive);
        hydra_status_set(status, HYDRA_UNAVAILABLE, "%s was damaged, and will be fetched again",
                         archive);
    }
    close(fd);
    return ok;
}

/* ---- The unit ---- */

typedef struct unit_copy {
    const char *unit; /* these two as the task will see them */
    const char *directory;
    int root;
} unit_copy;

/* Where the file system can, the two share their blocks until one is written. */
static bool copy_contents(int from, int to) {
    if (ioctl(to, FICLONE, from) == 0) {
        return true;
    }
    ssize_t size;
    while ((size = sendfile(to, from, NULL, MAX_TRANSFER_BYTES)) > 0) {
    }
    return size == 0;
}

/* Times are kept, for `make` and Python's compiled files. */
static bool copy_file(const unit_copy *copy, const tree_entry *entry) {
    int from = openat(entry->parent, entry->leaf, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (from < 0) {
        return false;
    }
    int to = openat(copy->root, entry->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    bool ok = to >= 0 && copy_contents(from, to) &&
              fchmod(to, entry->facts.st_mode & PERMISSION_BITS) == 0 &&
              futimens(to, (struct timespec[]){entry->facts.st_atim, entry->facts.st_mtim}) == 0;
    close(from);
    return to >= 0 && close(to) == 0 && ok;
}

/* A link that deploy.sh made to "$HYDRA_UNIT/x" leads to the task's own x. */
static bool copy_link(const unit_copy *copy, const tree_entry *entry) {
    path target = {0};
    if (readlinkat(entry->parent, entry->leaf, target.text, sizeof target.text - 1) < 0) {
        return false;
    }
    size_t length = strlen(copy->unit);
    bool is_inside = !strncmp(target.text, copy->unit, length) && strchr("/", target.text[length]);
    char *own = format_text("%s%s", is_inside ? copy->directory : "",
                            target.text + (is_inside ? length : 0));
    bool ok = symlinkat(own, copy->root, entry->name) == 0;
    free(own);
    return ok;
}

static tree_step copy_entry(const tree_entry *entry, void *context, hydra_status *status) {
    const unit_copy *copy = context;
    mode_t mode = entry->facts.st_mode;
    bool ok = true;
    if (S_ISREG(mode)) {
        ok = copy_file(copy, entry);
    } else if (S_ISLNK(mode)) {
        ok = copy_link(copy, entry);
    } else if (S_ISDIR(mode) && entry->name[0]) {
        ok = mkdirat(copy->root, entry->name, S_IRWXU) == 0;
    }
    return ok || hy_file_error(status, "copy", entry->shown) ? TREE_ENTER : TREE_FAIL;
}

static bool finish_directory(const tree_entry *entry, void *context, hydra_status *status) {
    const unit_copy *copy = context;
    return !entry->name[0] ||
           fchmodat(copy->root, entry->name, entry->facts.st_mode & PERMISSION_BITS, 0) == 0 ||
           hy_file_error(status, "copy", entry->shown);
}

static bool copy_unit(const char *unit, const char *directory, bool is_sandboxed,
                      hydra_status *status) {
    unit_copy copy = {is_sandboxed ? INNER_UNIT : unit, is_sandboxed ? INNER_TASK : directory,
                      hy_directory_open(AT_FDCWD, directory)};
    if (copy.root < 0) {
        return hy_file_error(status, "open", directory);
    }
    tree_visitor visitor = {.visit = copy_entry, .leave = finish_directory, .context = &copy};
    bool ok = hy_tree_walk(AT_FDCWD, unit, &visitor, status);
    if (!ok && status->code == HYDRA_NOT_FOUND) {
        status->code = HYDRA_UNAVAILABLE; /* someone deleted the cache */
    }
    close(copy.root);
    return ok;
}

bool workspace_fill(const Hydra__Node__Order *order, const char *directory, hydra_status *status) {
    bool ok = true;
    if (order->unit_directory.len > 0) {
        char *unit = copy_bytes(order->unit_directory.data, order->unit_directory.len);
        ok = copy_unit(unit, directory, order->confinement != NULL, status);
        free(unit);
    }
    for (size_t i = 0; ok && i < order->n_input_archives; i++) {
        char *archive = copy_bytes(order->input_archives[i].data, order->input_archives[i].len);
        ok = unpack_cached(archive, directory, status) ||
             hydra_status_set(status, status->code, "its input files: %s", status->message);
        free(archive);
    }
    if (!ok && status->code == HYDRA_UNAVAILABLE) {
        status->code = HYDRA_RESOURCE_EXHAUSTED;
    }
    return ok;
}
