/* Dry runs of a pool. */
#ifndef HYDRA_MANAGER_BATCH_TRIAL_H
#define HYDRA_MANAGER_BATCH_TRIAL_H

#include "hydra/v1/pools.hydra.h"
#include "manager/manager.h"

/* Answers the call. The settings are complete. */
void trial_start(manager *manager, hydra_v1_pools_try_pool_call *call,
                 const Hydra__V1__PoolSettings *settings);
void trials_end_all(manager *manager);

#endif
