/* Writing archives. The same tree always gives the same bytes. */
#ifndef HYDRA_CLUSTER_ARCHIVE_PACK_H
#define HYDRA_CLUSTER_ARCHIVE_PACK_H

#include "cluster/archive/format.h"
#include "cluster/archive/tree.h"

/* zstd's levels. Both pass quickly over what does not compress. */
typedef enum pack_effort {
    PACK_TO_KEEP = 1,
    PACK_TO_SEND = -20,
} pack_effort;

/* Takes an archive's next piece, of up to ARCHIVE_PIECE_BYTES. */
typedef struct archive_sink {
    bool (*write)(const void *data, size_t size_bytes, void *context, hydra_status *status);
    void *context;
} archive_sink;

/* It borrows the descriptor's variable. */
archive_sink hy_descriptor_sink(int *fd);

typedef struct packer packer;

/* Calls hy_packer_add() for each thing that the archive is to hold. */
typedef bool archive_filler(packer *packer, const void *context, hydra_status *status);

/* If it fails, what the sink got is not a whole archive, and cannot be taken for one. */
bool hy_pack(archive_filler *fill, const void *context, pack_effort effort, archive_sink sink,
             hydra_status *status);

/* A file, a link, or a directory with all that it holds. */
typedef struct pack_item {
    int parent; /* or AT_FDCWD */
    const char *path;
    const char *name; /* in the archive; empty to put a directory's contents at the top */
    bool follows_link;
    const file_names *ignored;  /* may be NULL */
    const char *skipped_prefix; /* of directories within it that are left out; may be NULL */
    /* If set, an entry that cannot be sent is left out, and the first cause is kept here. */
    hydra_status *first_omission;
} pack_item;

bool hy_packer_add(packer *packer, const pack_item *item, hydra_status *status);

#endif
