/* Finds the socket addresses behind one member of a target, without blocking the loop. */
#ifndef HYDRA_CORE_RESOLVER_H
#define HYDRA_CORE_RESOLVER_H

#include "rpc/loop/loop.h"
#include "rpc/transport/address.h"

typedef struct findings {
    resolution found;
    uint64_t instances[MOST_RESOLVED_ADDRESSES]; /* which mDNS instance each is of, or 0 */
    hydra_status failure;                        /* HYDRA_OK unless the last look-up failed */
} findings;

typedef struct resolver resolver;

/* `changed` runs inside the loop when a look-up ends, or when mDNS has news. */
resolver *hy_resolver_create(hydra_loop *loop, const address *address, void (*changed)(void *owner),
                             void *owner);

/* The rest are for inside the loop, or for a resolver that was never refreshed. */
void hy_resolver_destroy(resolver *resolver);

/* Looks the name up again, or starts following it through mDNS. */
void hy_resolver_refresh(resolver *resolver);

const address *hy_resolver_address(const resolver *resolver);
const findings *hy_resolver_findings(const resolver *resolver);

/* Whether a DNS look-up is under way. */
bool hy_resolver_is_busy(const resolver *resolver);

#endif
