/* The part of a command line that chooses nodes. */
#ifndef HYDRACTL_NODES_NODE_FLAGS_H
#define HYDRACTL_NODES_NODE_FLAGS_H

#include "hydra/v1/management.pb-c.h"
#include "hydractl/command.h"

// clang-format off
#define NODE_FLAGS \
    {"all", 'a', NULL, "every node"}, \
    {"nodes", 'w', "SET", "these nodes; it can repeat"}, \
    {"hostfile", 0, "FILE", "the sets in this file, where # starts a comment"}, \
    {"exclude", 'x', "SET", "but not these; it can repeat"}
// clang-format on

/*
 * What NODE_FLAGS choose, together with `sets`, which ends with NULL or is NULL. The result is for
 * hydra_message_free(). Returns NULL after printing a usage error.
 */
Hydra__V1__NodeChoice *nodes_from_flags(const invocation *invocation, char *const *sets);

#endif
