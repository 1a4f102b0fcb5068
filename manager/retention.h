/* Forgetting the jobs that ended longer ago than the retention setting, and deleting them. */
#ifndef HYDRA_MANAGER_RETENTION_H
#define HYDRA_MANAGER_RETENTION_H

#include "manager/manager.h"

void retention_start(manager *manager);

/* For when a job has ended or been forgotten, or the setting has changed. */
void retention_check_soon(manager *manager);

#endif
