/*
 * What a task finds in its directory, and what is taken from there. For a supervisor, so both may
 * block. They fail with HYDRA_RESOURCE_EXHAUSTED if the node is at fault, as when its disk is full.
 */
#ifndef HYDRA_NODE_SLOTS_WORKSPACE_H
#define HYDRA_NODE_SLOTS_WORKSPACE_H

#include <hydra/status.h>

#include "node/slot.pb-c.h"

/* Puts the order's unit and input files into an empty directory. */
bool workspace_fill(const Hydra__Node__Order *order, const char *directory, hydra_status *status);

/*
 * Writes an archive of what the order's `outputs` match beneath the directory. If a glob matches
 * nothing or a match cannot be read, it fails, but still writes a whole archive of the rest.
 * `directory` is relative to `parent`, which may be AT_FDCWD.
 */
bool workspace_pack(const Hydra__Node__Order *order, int parent, const char *directory, int archive,
                    hydra_status *status);

/* Unpacks a file of the cache. One that is damaged is removed, and that is HYDRA_UNAVAILABLE. */
bool unpack_cached(const char *archive, const char *directory, hydra_status *status);

#endif
