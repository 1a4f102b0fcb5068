/*
 * Sending a job's unit and input files to the manager, and unpacking a task's output files.
 *
 * These functions block, and stream in bounded memory. An archive keeps names, permissions and
 * symbolic links, and nothing else, so the same tree always has the same digest. It may hold
 * 1,000,000 entries and 1 TiB, under names of up to 4,095 bytes and 256 components.
 */
#ifndef HYDRA_ARCHIVE_H
#define HYDRA_ARCHIVE_H

#include <hydra/channel.h>

HYDRA_BEGIN_DECLARATIONS

#define HYDRA_DIGEST_SIZE 65 /* with the NUL */

/* What a JobSpec calls an archive: its SHA-256, in hex. */
typedef struct hydra_digest {
    char text[HYDRA_DIGEST_SIZE];
} hydra_digest;

typedef struct hydra_input {
    const char *path; /* a file or a directory; if it is itself a link, that is followed */

    /*
     * Where a task finds it, relative to its directory, with no "..". NULL means `path` where that
     * is such a name, and otherwise its last component.
     */
    const char *name;
} hydra_input;

/* Puts archives in the manager's Storage, small ones in batches. For one thread at a time. */
typedef struct hydra_uploader hydra_uploader;

/* `manager` is from hydra_cluster_connect(), and must outlive it. NULL when out of memory. */
HYDRA_API hydra_uploader *hydra_uploader_create(hydra_channel *manager,
                                                hydra_status *status) HYDRA_MUST_USE;

/* Drops what has not been flushed. Accepts NULL. */
HYDRA_API void hydra_uploader_destroy(hydra_uploader *uploader);

/*
 * Each packs one archive and gives its digest. The archive is sent, unless the manager has it, by
 * the next flush at the latest. After a failure, such as HYDRA_UNAVAILABLE, the uploader still
 * holds what was added before, and the call may be repeated.
 *
 * A unit is a directory, or a tar (plain, gzip, bzip2, xz or zstd) or zip file of one, which is
 * unpacked in $TMPDIR meanwhile, and stays there if a signal ends the program. It leaves out .git
 * and what its .hydraignore lists.
 */
HYDRA_API bool hydra_uploader_add_unit(hydra_uploader *uploader, const char *path,
                                       hydra_digest *digest, hydra_status *status) HYDRA_MUST_USE;
HYDRA_API bool hydra_uploader_add_inputs(hydra_uploader *uploader, const hydra_input *inputs,
                                         size_t count, hydra_digest *digest,
                                         hydra_status *status) HYDRA_MUST_USE;

/* Returns once all that was added is on the manager's disk, so that a job may name it. */
HYDRA_API bool hydra_uploader_flush(hydra_uploader *uploader, hydra_status *status) HYDRA_MUST_USE;

/*
 * Unpacks a result's archive, from the descriptor's position to its end, into a directory that
 * exists. Files that are in the way are replaced. An entry that would land outside is
 * HYDRA_INVALID_ARGUMENT, and damage is HYDRA_DATA_LOSS; earlier entries stay. Any thread.
 */
HYDRA_API bool hydra_archive_unpack(int fd, const char *directory,
                                    hydra_status *status) HYDRA_MUST_USE;

HYDRA_END_DECLARATIONS

#endif
