/* The units and input files that people have put in Storage, by owner and digest. */
#ifndef HYDRA_MANAGER_ARCHIVES_H
#define HYDRA_MANAGER_ARCHIVES_H

#include "manager/manager.h"

/*
 * For a job that is about to use an archive: keeps it from being swept meanwhile. Fails if the
 * digest is malformed or the owner has no such archive.
 */
bool archives_claim(manager *manager, int64_t owner, const char *digest, hydra_status *status);

#endif
