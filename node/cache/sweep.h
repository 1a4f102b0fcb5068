/* The helper that empties the cache's trash, measures the rest, and lists it oldest first. */
#ifndef HYDRA_NODE_CACHE_SWEEP_H
#define HYDRA_NODE_CACHE_SWEEP_H

#include "node/cache/layout.h"
#include "node/helper.h"

/* Its output. The first record has no name, and the size of the whole cache. */
typedef struct sweep_record {
    char name[ITEM_NAME_SIZE];
    int64_t size_bytes;
} sweep_record;

_Static_assert(HELPER_CHUNK_BYTES % sizeof(sweep_record) == 0, "a chunk holds whole records");

/*
 * Takes the cache's directory, a size in bytes and an age in seconds. It lists nothing if the cache
 * is no larger, and nothing that is younger.
 */
helper_task sweep_cache;

#endif
