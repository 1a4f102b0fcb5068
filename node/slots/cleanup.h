/* Removing what a task leaves behind: processes and files. */
#ifndef HYDRA_NODE_SLOTS_CLEANUP_H
#define HYDRA_NODE_SLOTS_CLEANUP_H

#include <stdbool.h>
#include <sys/types.h>

typedef bool child_filter(pid_t child, void *context);

/*
 * Kills and reaps this process's children, but for those that `spare` accepts; it may be NULL. The
 * caller is a subreaper, so each generation becomes its children in turn, and the whole tree ends
 * even where it has left its session. A process that has become another user's is passed over.
 */
void end_children(child_filter *spare, void *context);

/* Follows no link, and stays on one file system. */
void remove_tree(const char *directory);

#endif
