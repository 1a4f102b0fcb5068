/* Walking, measuring and removing directory trees. */
#include "cluster/archive/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool hy_out_of_memory(hydra_status *status) {
    hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    return false;
}

/* ---- Lists of names ---- */

bool hy_names_add(file_names *list, const char *name, hydra_status *status) {
    bool is_full = (list->count & (list->count - 1)) == 0;
    if (is_full) {
        char **names = reallocarray(list->names, list->count ? 2 * list->count : 1, sizeof *names);
        if (!names) {
            return hy_out_of_memory(status);
        }
        list->names = names;
    }
    char *copy = strdup(name);
    if (!copy) {
        return hy_out_of_memory(status);
    }
    list->names[list->count++] = copy;
    return true;
}

static int rank(char letter) {
    return letter == '/' ? 1 : 2 * (unsigned char)letter;
}

static int compare_names(const void *first, const void *second) {
    const char *a = *(char *const *)first;
    const char *b = *(char *const *)second;
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return rank(*a) - rank(*b);
}

void hy_names_sort(file_names *list) {
    if (list->count > 1) {
        qsort(list->names, list->count, sizeof *list->names, compare_names);
    }
}

void hy_names_free(file_names *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->names[i]);
    }
    free(list->names);
    *list = (file_names){0};
}

int hy_directory_open(int parent, const char *leaf) {
    return openat(parent, leaf, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool hy_names_read(file_names *list, int directory) {
    int fd = hy_directory_open(directory, ".");
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream) {
        if (fd >= 0) {
            close(fd);
        }
        return false;
    }
    const struct dirent *found;
    do {
        errno = 0;
        found = readdir(stream);
    } while (found && (!strcmp(found->d_name, ".") || !strcmp(found->d_name, "..") ||
                       hy_names_add(list, found->d_name, NULL)));
    int error = found ? ENOMEM : errno;
    closedir(stream);
    hy_names_sort(list);
    errno = error;
    return error == 0;
}

/* ---- Walking ---- */

typedef struct walk {
    const tree_visitor *visitor;
    hydra_status *status;
    char shown[2 * PATH_MAX];
    size_t root_length;
    int depth;
} walk;

static bool visit(walk *walk, tree_entry *entry);

static bool visit_child(walk *walk, int directory, const char *leaf) {
    size_t length = strlen(walk->shown);
    if (walk->depth > TREE_MAX_DEPTH || length - walk->root_length + strlen(leaf) >= PATH_MAX) {
        return hydra_status_set(walk->status, HYDRA_INVALID_ARGUMENT,
                                "%.200s... is more than %d directories or %d bytes deep",
                                walk->shown, TREE_MAX_DEPTH, PATH_MAX - 1);
    }
    walk->shown[length] = '/';
    memcpy(walk->shown + length + 1, leaf, strlen(leaf) + 1);
    tree_entry entry = {.parent = directory,
                        .leaf = leaf,
                        .name = walk->shown + walk->root_length + 1,
                        .shown = walk->shown};
    bool ok = fstatat(directory, leaf, &entry.facts, AT_SYMLINK_NOFOLLOW) == 0
                  ? visit(walk, &entry)
                  : errno == ENOENT || hy_file_error(walk->status, "read", walk->shown);
    walk->shown[length] = '\0';
    return ok;
}

static bool visit_children(walk *walk, const tree_entry *entry) {
    int directory = walk->depth == 0 && walk->visitor->follows_root
                        ? openat(entry->parent, entry->leaf, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                        : hy_directory_open(entry->parent, entry->leaf);
    if (directory < 0) {
        return hy_file_error(walk->status, "read", entry->shown);
    }
    file_names children = {0};
    bool ok =
        hy_names_read(&children, directory) || hy_file_error(walk->status, "read", entry->shown);
    walk->depth++;
    for (size_t i = 0; ok && i < children.count; i++) {
        ok = visit_child(walk, directory, children.names[i]);
    }
    walk->depth--;
    hy_names_free(&children);
    close(directory);
    return ok;
}

static bool visit(walk *walk, tree_entry *entry) {
    const tree_visitor *visitor = walk->visitor;
    tree_step step = visitor->visit(entry, visitor->context, walk->status);
    if (step != TREE_ENTER || !S_ISDIR(entry->facts.st_mode)) {
        return step != TREE_FAIL;
    }
    return visit_children(walk, entry) &&
           (!visitor->leave || visitor->leave(entry, visitor->context, walk->status));
}

bool hy_tree_walk(int parent, const char *root, const tree_visitor *visitor, hydra_status *status) {
    walk walk = {.visitor = visitor, .status = status, .root_length = strlen(root)};
    tree_entry entry = {.parent = parent, .leaf = root, .name = "", .shown = walk.shown};
    if (fstatat(parent, root, &entry.facts, visitor->follows_root ? 0 : AT_SYMLINK_NOFOLLOW) != 0) {
        return hy_file_error(status, "read", root);
    }
    while (walk.root_length > 1 && root[walk.root_length - 1] == '/') {
        walk.root_length--;
    }
    memcpy(walk.shown, root, walk.root_length);
    return visit(&walk, &entry);
}

/* ---- Walks ---- */

static tree_step add_size(const tree_entry *entry, void *context, hydra_status *status) {
    (void)status;
    int64_t *size_bytes = context;
    *size_bytes += entry->facts.st_blocks * S_BLKSIZE;
    bool is_readable =
        S_ISDIR(entry->facts.st_mode) && faccessat(entry->parent, entry->leaf, R_OK | X_OK, 0) == 0;
    return is_readable ? TREE_ENTER : TREE_SKIP;
}

int64_t hy_tree_measure(const char *root) {
    int64_t size_bytes = 0;
    hy_tree_walk(AT_FDCWD, root, &(tree_visitor){.visit = add_size, .context = &size_bytes}, NULL);
    return size_bytes;
}

static tree_step remove_file(const tree_entry *entry, void *context, hydra_status *status) {
    (void)context;
    (void)status;
    if (S_ISDIR(entry->facts.st_mode)) {
        return fchmodat(entry->parent, entry->leaf, S_IRWXU, 0) == 0 ? TREE_ENTER : TREE_SKIP;
    }
    unlinkat(entry->parent, entry->leaf, 0);
    return TREE_SKIP;
}

static bool remove_directory(const tree_entry *entry, void *context, hydra_status *status) {
    (void)context;
    (void)status;
    unlinkat(entry->parent, entry->leaf, AT_REMOVEDIR);
    return true;
}

void hy_tree_remove(const char *root) {
    tree_visitor visitor = {.visit = remove_file, .leave = remove_directory};
    hy_tree_walk(AT_FDCWD, root, &visitor, NULL);
}
