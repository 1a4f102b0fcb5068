/* An archive that is arriving, in any order: its file, which blocks it has, and its hash so far. */
#ifndef HYDRA_NODE_CACHE_DRAFT_H
#define HYDRA_NODE_CACHE_DRAFT_H

#include "cluster/archive/format.h"
#include "hydra/v1/storage.pb-c.h"

typedef struct draft draft;

/* Replaces any file of that name. `size_bytes` is up to ARCHIVE_MAX_BYTES. */
draft *draft_create(const char *name, int64_t size_bytes, hydra_status *status);

/* Removes the file, unless it was kept. Accepts NULL. */
void draft_destroy(draft *draft);

int64_t draft_size_bytes(const draft *draft);
uint32_t draft_missing_blocks(const draft *draft);
bool draft_has_block(const draft *draft, uint32_t block);

/* The first `most` runs of missing blocks. Returns how many it found. */
size_t draft_list_gaps(const draft *draft, Hydra__V1__ByteRange *gaps, size_t most);

/*
 * The data lies within the archive, and starts at a block's start or goes on from an earlier write.
 * What has been hashed is never overwritten.
 */
bool draft_write(draft *draft, int64_t offset_bytes, ProtobufCBinaryData data,
                 hydra_status *status);

/* Once no block is missing: hashes a little more. `digest` stays as it is until all is hashed. */
bool draft_hash_some(draft *draft, hydra_digest *digest, hydra_status *status);

/* Renames the file. */
bool draft_keep(draft *draft, const char *name, hydra_status *status);

#endif
