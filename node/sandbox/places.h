/* Where things are inside a sandbox, and questions about paths. */
#ifndef HYDRA_NODE_SANDBOX_PLACES_H
#define HYDRA_NODE_SANDBOX_PLACES_H

#include "cluster/program/sandbox.h"

#define INNER_TASK SANDBOX_OWN_DIRECTORY "/task"
#define INNER_UNIT SANDBOX_OWN_DIRECTORY "/unit"
#define INNER_KEEP SANDBOX_OWN_DIRECTORY "/keep"
#define INNER_SOCKET SANDBOX_OWN_DIRECTORY "/worker.socket"
#define INNER_LAUNCHER SANDBOX_OWN_DIRECTORY "/launcher"
#define INNER_TEMPORARY "/tmp"

/*
 * Whether whoever can write in `directory`, a real path, could change where `name` leads. With
 * `only_by_links`, what can be done by renaming a directory does not count.
 */
bool path_depends_on(const char *name, const char *directory, bool only_by_links);

#endif
