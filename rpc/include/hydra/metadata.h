/* Metadata: the key-value pairs that travel beside a call's messages. */
#ifndef HYDRA_METADATA_H
#define HYDRA_METADATA_H

#include <hydra/status.h>

HYDRA_BEGIN_DECLARATIONS

/*
 * An ordered list in which a key may repeat. As in gRPC, a key is up to 255 of a-z, 0-9, '-', '_'
 * and '.'; a value is printable ASCII, or any bytes if its key ends in "-bin". Many threads may
 * read a list that none is changing. The reading functions take NULL as an empty list.
 */
typedef struct hydra_metadata hydra_metadata;

/* The trailer that carries a status's details: by convention an encoded google.rpc.Status. */
#define HYDRA_STATUS_DETAILS_KEY "grpc-status-details-bin"

/* Returns NULL when out of memory. */
HYDRA_API hydra_metadata *hydra_metadata_create(void) HYDRA_MUST_USE;
HYDRA_API void hydra_metadata_destroy(hydra_metadata *metadata);

/*
 * Both copy the pair and lower the key's case. They return HYDRA_INVALID_ARGUMENT for a key or
 * value that breaks the rules above, and HYDRA_RESOURCE_EXHAUSTED when out of memory.
 */
HYDRA_API hydra_code hydra_metadata_add(hydra_metadata *metadata, const char *key,
                                        const char *value);
HYDRA_API hydra_code hydra_metadata_add_bytes(hydra_metadata *metadata, const char *key,
                                              const void *value, size_t size_bytes);

/*
 * The first value under `key`, or NULL. A value is followed by a NUL, and lives until the list
 * changes. `size_bytes` may be NULL.
 */
HYDRA_API const char *hydra_metadata_get(const hydra_metadata *metadata, const char *key,
                                         size_t *size_bytes);

typedef struct hydra_metadata_entry {
    const char *key;
    const char *value;
    size_t size_bytes;
} hydra_metadata_entry;

/* Steps through the list. Start with a zeroed entry; returns false after the last one. */
HYDRA_API bool hydra_metadata_next(const hydra_metadata *metadata, hydra_metadata_entry *entry);

HYDRA_END_DECLARATIONS

#endif
