/* The manager's state at one moment, held still while it is packed. It blocks, on any thread. */
#ifndef HYDRA_MANAGER_SNAPSHOT_H
#define HYDRA_MANAGER_SNAPSHOT_H

#include "cluster/archive/pack.h"

typedef struct snapshot {
    path directory;
    file_names files;   /* relative to `directory` */
    file_names missing; /* what the database needs and the disk has lost */
} snapshot;

/* `scratch` is an empty directory, which the caller removes. Free the snapshot even if it fails. */
bool snapshot_take(snapshot *snapshot, const char *state_directory, const char *scratch,
                   hydra_status *status);
void snapshot_free(snapshot *snapshot);

bool snapshot_pack(const snapshot *snapshot, archive_sink sink, hydra_status *status);

#endif
