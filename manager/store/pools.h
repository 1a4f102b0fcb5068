/* The store's pools and their allocations. store.h has the rules. */
#ifndef HYDRA_MANAGER_STORE_POOLS_H
#define HYDRA_MANAGER_STORE_POOLS_H

#include "hydra/v1/pools.pb-c.h"
#include "manager/store/store.h"

/* Of each pool's that are over. Their credentials go with them. */
#define KEPT_ALLOCATIONS 1000

void store_add_pool(store *store, const Hydra__V1__Pool *pool, store_callback *done, void *context);

/* These two are tried until they are done. A removed pool's allocations stay. */
void store_save_pool(store *store, const Hydra__V1__Pool *pool, store_callback *done,
                     void *context);
void store_remove_pool(store *store, const char *name);

void store_add_allocation(store *store, const Hydra__V1__Allocation *allocation,
                          store_callback *done, void *context);

/* Saves both, until that is done. Once the allocation has ended, it revokes its credentials. */
void store_save_allocation(store *store, const Hydra__V1__Allocation *allocation,
                           const Hydra__V1__Pool *pool);

typedef void pool_visitor(const Hydra__V1__Pool *pool, void *context);
typedef void allocation_visitor(const Hydra__V1__Allocation *allocation, void *context);

/* These two go from the oldest. */
bool store_visit_pools(store *store, pool_visitor *visit, void *context, hydra_status *status);
bool store_visit_open_allocations(store *store, allocation_visitor *visit, void *context,
                                  hydra_status *status);

/* From the newest. An empty `pool` means all. */
bool store_visit_allocations(store *store, const char *pool, int limit, allocation_visitor *visit,
                             void *context, hydra_status *status);

/* The largest id, or 0. */
bool store_last_allocation(store *store, int64_t *id, hydra_status *status);

#endif
