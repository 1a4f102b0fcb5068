/*
 * The units, input files and images that people have put in Storage, by owner and digest. Each is a
 * file beside the database, whose time says when it was last wanted.
 */
#ifndef HYDRA_MANAGER_ARCHIVES_H
#define HYDRA_MANAGER_ARCHIVES_H

#include "cluster/archive/format.h"
#include "hydra/v1/storage.pb-c.h"
#include "manager/manager.h"

#define ARCHIVES_DIRECTORY "archives"
#define UPLOADS_DIRECTORY "uploads"

struct node;

/* Drops unfinished uploads, and from now on sweeps away what no job or image uses. */
void archives_start(manager *manager);
void archives_stop(manager *manager);

/*
 * For a job that is about to use an archive: keeps it from being swept meanwhile. Fails if the
 * digest is malformed or the owner has no such archive.
 */
bool archives_claim(manager *manager, int64_t owner, const char *digest, hydra_status *status);

/* Does not wait for the sweep. */
void archives_delete_if_unused(manager *manager, int64_t owner, const char *digest);

/* An archive that is open for reading. */
typedef struct open_archive {
    int64_t owner;
    hydra_digest digest;
    int fd; /* the caller's to close */
    int64_t size_bytes;
} open_archive;

/* Any thread. */
bool archives_open_own(const manager *manager, int64_t owner, const char *digest,
                       open_archive *archive, hydra_status *status);

/* Fails unless the node, which may be NULL, runs a task of its owner's or a guest of this image. */
bool archives_open(const struct node *node, const Hydra__V1__ArchiveName *name,
                   open_archive *archive, hydra_status *status);

bool archives_are_same(const open_archive *a, const open_archive *b);

/* Reads all of `size_bytes`, or fails. */
bool archives_read(const open_archive *archive, int64_t offset_bytes, void *data, size_t size_bytes,
                   hydra_status *status);

/* Any thread. Moves a draft that matches its digest into place, and syncs nothing. */
bool archives_publish(manager *manager, int64_t owner, const char *digest, const char *draft,
                      hydra_status *status);

#endif
