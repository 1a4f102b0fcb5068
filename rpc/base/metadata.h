/* Metadata lists are kept in their wire form, so sending and receiving one is a copy. */
#ifndef HYDRA_BASE_METADATA_H
#define HYDRA_BASE_METADATA_H

#include <hydra/metadata.h>

#include "rpc/base/buffer.h"

/* Zeroed, it is empty. */
struct hydra_metadata {
    buffer entries; /* each is: key, NUL, 4-byte size, value, NUL */
};

/* Whether bytes from a peer are a well-formed list. */
bool hy_metadata_is_valid(slice encoded);

static inline slice hy_metadata_bytes(const hydra_metadata *metadata) {
    return metadata ? (slice){metadata->entries.data, metadata->entries.size} : (slice){0};
}

/* Adds a well-formed list's entries. Returns false when out of memory. */
static inline bool hy_metadata_extend(hydra_metadata *metadata, slice encoded) {
    return encoded.size == 0 || hy_buffer_append(&metadata->entries, encoded.data, encoded.size);
}

#endif
