/*
 * What an archive is: GNU tar, whose names are bytes in any locale, in a zstd frame with a
 * checksum.
 */
#ifndef HYDRA_CLUSTER_ARCHIVE_FORMAT_H
#define HYDRA_CLUSTER_ARCHIVE_FORMAT_H

#include <hydra/archive.h>
#include <openssl/types.h>

#include "cluster/files.h"

#define ARCHIVE_MAX_ENTRIES 1000000
#define ARCHIVE_MAX_BYTES (1LL << 40)

/* The most of an archive in one message. */
#define ARCHIVE_PIECE_BYTES (64 * 1024)

/* The most archives in one call to Storage. */
#define STORAGE_BATCH_MAX_ARCHIVES 10000

/* The most ranges in one call for an archive. */
#define STORAGE_MAX_RANGES 4096

/* Drops "." components and spare slashes. It refuses an absolute name, and one with "..". */
bool hy_entry_name_clean(const char *name, path *clean, hydra_status *status);

/* What an archive holds so far. */
typedef struct archive_tally {
    int64_t entries;
    int64_t size_bytes;
} archive_tally;

bool hy_archive_count(archive_tally *tally, int64_t entries, int64_t size_bytes,
                      hydra_status *status);

bool hy_digest_text_check(const char *text, hydra_status *status);

/* Works out an archive's digest from its pieces. A zeroed one is ready. */
typedef struct hasher {
    EVP_MD_CTX *state;
} hasher;

bool hy_hasher_add(hasher *hasher, const void *data, size_t size_bytes, hydra_status *status);

/* Each leaves it ready for another archive, and holding no memory. */
bool hy_hasher_finish(hasher *hasher, hydra_digest *result, hydra_status *status);
void hy_hasher_reset(hasher *hasher);

#endif
