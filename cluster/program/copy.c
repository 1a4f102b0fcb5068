/* The two ends of a copy. */
#include "cluster/program/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STAGE_PREFIX ".hydra-cp-"
#define STAGE_TEMPLATE STAGE_PREFIX "XXXXXX"

bool is_directory(const char *name) {
    struct stat facts;
    return stat(name, &facts) == 0 && S_ISDIR(facts.st_mode);
}

static bool add_item(packer *packer, const void *item, hydra_status *status) {
    return hy_packer_add(packer, item, status);
}

/* On a shared file system, the source may hold the stage that this very copy is filling. */
bool copy_send(const char *source, const char *name, archive_sink sink, hydra_status *status) {
    pack_item item = {.parent = AT_FDCWD,
                      .path = source,
                      .name = name,
                      .follows_link = true,
                      .skipped_prefix = STAGE_PREFIX};
    return hy_pack(add_item, &item, PACK_TO_SEND, sink, status);
}

/* ---- Moving into place ---- */

static bool locate(const tree_entry *entry, const char *root, path *target, hydra_status *status) {
    return hy_path_format(target, status, "%s%s%s", root, entry->name[0] ? "/" : "", entry->name);
}

static tree_step move_file(const tree_entry *entry, const char *target, hydra_status *status) {
    struct stat found;
    if (lstat(target, &found) == 0 && !S_ISREG(found.st_mode) && !S_ISLNK(found.st_mode)) {
        hydra_status_set(status, HYDRA_FAILED_PRECONDITION, "cannot replace %s: it is %s", target,
                         S_ISDIR(found.st_mode) ? "a directory" : "a socket, a pipe or a device");
        return TREE_FAIL;
    }
    return renameat(entry->parent, entry->leaf, AT_FDCWD, target) == 0 ||
                   hy_file_error(status, "replace", target)
               ? TREE_SKIP
               : TREE_FAIL;
}

/* Nodes that share a file system may be making the same directory at this moment. */
static tree_step move_directory(const tree_entry *entry, const char *target, hydra_status *status) {
    mode_t mode = entry->facts.st_mode & ALLPERMS;
    chmod(entry->shown, mode | S_IRWXU);
    struct stat found;
    if (lstat(target, &found) != 0) {
        if (renameat(entry->parent, entry->leaf, AT_FDCWD, target) == 0) {
            chmod(target, mode);
            return TREE_SKIP;
        }
        if ((errno != ENOTEMPTY && errno != EEXIST) || lstat(target, &found) != 0) {
            hy_file_error(status, "create", target);
            return TREE_FAIL;
        }
    }
    if (!S_ISDIR(found.st_mode)) {
        hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                         "cannot replace %s with a directory: remove it first", target);
        return TREE_FAIL;
    }
    chmod(target, (found.st_mode & ALLPERMS) | S_IRWXU);
    return TREE_ENTER;
}

static tree_step move_entry(const tree_entry *entry, void *root, hydra_status *status) {
    path target;
    if (!locate(entry, root, &target, status)) {
        return TREE_FAIL;
    }
    return (S_ISDIR(entry->facts.st_mode) ? move_directory : move_file)(entry, target.text, status);
}

/* "DIRECTORY/." takes only contents, and keeps its own mode. */
static bool finish_merge(const tree_entry *entry, void *root, hydra_status *status) {
    path target;
    if (!locate(entry, root, &target, status)) {
        return false;
    }
    const char *slash = strrchr(target.text, '/');
    struct stat found;
    if (strcmp(slash ? slash + 1 : target.text, ".") && stat(target.text, &found) == 0) {
        chmod(target.text, (found.st_mode & ALLPERMS & ~PERMISSION_BITS) |
                               (entry->facts.st_mode & PERMISSION_BITS));
    }
    return true;
}

/* ---- Receiving ---- */

/* Unlike the daemons' own directories, these follow the umask. */
static bool create_directories(const char *name, hydra_status *status) {
    if (is_directory(name)) {
        return true;
    }
    path whole;
    if (!hy_path_format(&whole, status, "%s", name)) {
        return false;
    }
    const char *parent = dirname(whole.text);
    return (!strcmp(parent, name) || create_directories(parent, status)) &&
           (mkdir(name, ACCESSPERMS) == 0 || (errno == EEXIST && is_directory(name)) ||
            hy_file_error(status, "create the directory", name));
}

/*
 * Whoever names a link, such as /dev/stdout, does not mean to lose it. Nor is it followed, since an
 * earlier copy from a node may have made it.
 */
static bool check_not_link(const char *target, hydra_status *status) {
    struct stat found;
    return lstat(target, &found) != 0 || !S_ISLNK(found.st_mode) ||
           hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "cannot replace %s: it is a link; name what it leads to, or remove it "
                            "first",
                            target);
}

/* A rename needs one file system, and a directory that exists may be where another is mounted. */
static bool create_stage(const char *target, path *stage, hydra_status *status) {
    path whole;
    struct stat found;
    if (!hy_path_format(&whole, status, "%s", target)) {
        return false;
    }
    bool goes_inside =
        lstat(target, &found) == 0 && S_ISDIR(found.st_mode) && (found.st_mode & S_IWUSR);
    const char *parent = goes_inside ? target : dirname(whole.text);
    return create_directories(parent, status) &&
           hy_path_format(stage, status, "%s/" STAGE_TEMPLATE, parent) &&
           (mkdtemp(stage->text) || hy_file_error(status, "write in", parent));
}

/* A source whose first piece has been read. */
typedef struct started_source {
    archive_source rest;
    const void *data;
    ssize_t size_bytes; /* -1 once it has been handed on */
} started_source;

static ssize_t read_started(const void **data, void *context, hydra_status *status) {
    started_source *source = context;
    ssize_t size_bytes = source->size_bytes;
    source->size_bytes = -1;
    *data = source->data;
    return size_bytes >= 0 ? size_bytes : source->rest.read(data, source->rest.context, status);
}

bool copy_receive(archive_source source, const char *name, const char *target,
                  hydra_status *status) {
    /* Nothing is made for a sender that has nothing to send. */
    started_source started = {.rest = source};
    started.size_bytes = source.read(&started.data, source.context, status);
    path stage;
    if (started.size_bytes < 0 || !check_not_link(target, status) ||
        !create_stage(target, &stage, status)) {
        return false;
    }
    path staged;
    tree_visitor mover = {.visit = move_entry, .leave = finish_merge, .context = (char *)target};
    bool ok = hy_path_format(&staged, status, "%s/%s", stage.text, name) &&
              hy_unpack((archive_source){read_started, &started}, stage.text, status) &&
              hy_tree_walk(AT_FDCWD, staged.text, &mover, status);
    hy_tree_remove(stage.text);
    return ok;
}
