/* Reading archives into a directory that exists. They fail as hydra_archive_unpack() does. */
#ifndef HYDRA_CLUSTER_ARCHIVE_UNPACK_H
#define HYDRA_CLUSTER_ARCHIVE_UNPACK_H

#include <hydra/status.h>
#include <sys/types.h>

/* Lends an archive's next piece until the next read. Returns its size, 0 at the end, or -1. */
typedef struct archive_source {
    ssize_t (*read)(const void **data, void *context, hydra_status *status);
    void *context;
} archive_source;

typedef struct descriptor_source {
    int fd;
    uint8_t buffer[128 * 1024];
} descriptor_source;

/* It borrows `source`. */
archive_source hy_descriptor_source(descriptor_source *source);

/* Reads the source to its end. It succeeds only if the archive's checksum is right. */
bool hy_unpack(archive_source source, const char *directory, hydra_status *status);

/* For a file that someone else's tool made: tar, with any usual compression, or zip. */
bool hy_unpack_foreign(const char *file, const char *directory, hydra_status *status);

#endif
