/* The two ends of `hydractl cp`, which hydractl and a node each play in turn. Both block. */
#ifndef HYDRA_PROGRAM_COPY_H
#define HYDRA_PROGRAM_COPY_H

#include "cluster/archive/pack.h"
#include "cluster/archive/unpack.h"

/* Packs a file or a tree as `name`. If `source` is itself a link, that is followed. */
bool copy_send(const char *source, const char *name, archive_sink sink, hydra_status *status);

/*
 * Unpacks beside `target`, and only when the checksum has matched renames `name` to it, or merges a
 * directory into it file by file.
 */
bool copy_receive(archive_source source, const char *name, const char *target,
                  hydra_status *status);

bool is_directory(const char *name);

#endif
