/* Archives on their way in. These functions block, and may be used on any thread. */
#ifndef HYDRA_MANAGER_INTAKE_H
#define HYDRA_MANAGER_INTAKE_H

#include "manager/manager.h"

typedef struct intake intake;

intake *intake_create(manager *manager, int64_t owner);

/* Removes what was not committed. */
void intake_destroy(intake *intake);

/* Makes a directory to prepare an archive in, once. It is removed with the intake. */
bool intake_make_scratch(intake *intake, path *scratch, hydra_status *status);

/* Checks the archive before this one against its digest, and starts another. */
bool intake_begin(intake *intake, const char *digest, hydra_status *status);
bool intake_write(intake *intake, ProtobufCBinaryData data, hydra_status *status);

/* Checks the last archive, and returns once all are on disk under their digests. */
bool intake_commit(intake *intake, hydra_status *status);

#endif
