/* Showing pools. */
#ifndef HYDRACTL_PLACEMENT_POOL_VIEW_H
#define HYDRACTL_PLACEMENT_POOL_VIEW_H

#include "hydra/v1/pools.hydra.h"

void print_pools(Hydra__V1__Pool *const *pools, size_t count);

/* For hydra_message_free(), or NULL, with HYDRA_NOT_FOUND if there is no such pool. */
Hydra__V1__Pool *fetch_pool(hydra_channel *channel, const char *name, hydra_status *status);

#endif
