/* Deciding which archives are multicast, and to whom. transfer.h does the sending. */
#ifndef HYDRA_MANAGER_MULTICAST_MULTICAST_H
#define HYDRA_MANAGER_MULTICAST_MULTICAST_H

#include "hydra/v1/storage.hydra.h"
#include "manager/archives.h"
#include "manager/nodes.h"

typedef struct multicast multicast;

multicast *multicast_create(manager *manager, const manager_options *options);
void multicast_end_all(multicast *multicast, const hydra_status *reason);

/* Once the server is gone. Accepts NULL. */
void multicast_destroy(multicast *multicast);

/* A node that is getting an archive by unicast, and could share a multicast with a second. */
typedef struct archive_reader {
    LIST_ENTRY(archive_reader) link;
    const node *node;
    const open_archive *archive;
} archive_reader;

void multicast_note_reader(multicast *multicast, archive_reader *reader);
void multicast_forget_reader(archive_reader *reader);

/* Whether the archive is large, and another node on the same link may want it too. */
bool multicast_may_help(const multicast *multicast, const node *node, const open_archive *archive);

void handle_join_multicast(hydra_v1_storage_join_multicast_call *call, void *state);

#endif
