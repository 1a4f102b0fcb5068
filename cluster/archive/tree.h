/* Walking, measuring and removing directory trees, without ever following a link inside one. */
#ifndef HYDRA_CLUSTER_ARCHIVE_TREE_H
#define HYDRA_CLUSTER_ARCHIVE_TREE_H

#include <sys/stat.h>

#include "cluster/files.h"

#define TREE_MAX_DEPTH 256
#define PERMISSION_BITS (S_IRWXU | S_IRWXG | S_IRWXO)

/* A growing list of strings, which it owns. A zeroed one is empty. */
typedef struct file_names {
    char **names;
    size_t count;
} file_names;

bool hy_names_add(file_names *list, const char *name, hydra_status *status);

/* By bytes, except that what lies under a directory comes straight after it. */
void hy_names_sort(file_names *list);
void hy_names_free(file_names *list);

/* Adds and sorts the names in an open directory. On failure it sets `errno`. */
bool hy_names_read(file_names *list, int directory);

/* Opens a directory that is not a link. Returns -1 and sets `errno` if it cannot. */
int hy_directory_open(int parent, const char *leaf);

typedef struct tree_entry {
    int parent;        /* with `leaf`, for openat() and its like */
    const char *leaf;  /* for the root, the path that the walk was given */
    const char *name;  /* relative to the root, whose own is empty */
    const char *shown; /* the root's path and the name, for messages */
    struct stat facts;
} tree_entry;

typedef enum tree_step {
    TREE_FAIL,
    TREE_SKIP,
    TREE_ENTER
} tree_step;

typedef struct tree_visitor {
    /* Sees each entry, in the order of their names. Only a directory is ever entered. */
    tree_step (*visit)(const tree_entry *entry, void *context, hydra_status *status);
    /* Runs after the contents of a directory that was entered. May be NULL. */
    bool (*leave)(const tree_entry *entry, void *context, hydra_status *status);
    void *context;
    bool follows_root;
} tree_visitor;

/* `root` is relative to `parent`, which may be AT_FDCWD. An entry that vanishes is passed over. */
bool hy_tree_walk(int parent, const char *root, const tree_visitor *visitor, hydra_status *status);

/* The disk space that it takes, as far as it can be read. */
int64_t hy_tree_measure(const char *root);

/* Removes as much as it can, read-only directories included. */
void hy_tree_remove(const char *root);

bool hy_out_of_memory(hydra_status *status);

#endif
