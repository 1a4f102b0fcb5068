/* A server's services. It never changes once sealed, so look-ups take no lock. */
#ifndef HYDRA_CORE_REGISTRY_H
#define HYDRA_CORE_REGISTRY_H

#include <hydra/stub.h>

#include "rpc/core/interceptors.h"
#include "rpc/core/metrics.h"
#include "rpc/core/pool.h"
#include "rpc/health/health.h"

typedef struct route {
    slice name;
    hydra_binding binding;
    const void *handlers;
    void *state;
    tally *tallies; /* by a connection's worker_number */
} route;

typedef struct registry {
    atomic_int references;
    buffer services; /* of served_service */
    buffer routes;   /* sorted */
    atomic_bool is_sealed;
    hydra_status failure; /* the first service that could not be added */
    health *health;
    void (*destroy_health)(health *health); /* a pointer, so that a mere client links none of it */
    bool serves_own_health;                 /* the user's service has replaced the library's */

    bool (*admit)(hydra_call *call, hydra_status *refusal, void *context);
    void (*inspect)(const hydra_call *call, const ProtobufCMessage *request, void *context);
    void *context;
    interceptors interceptors;
    pool pool;

    size_t tally_count; /* for each route */
    tally *unknown_tallies;
    tally *unlisted_tallies;
} registry;

registry *hy_registry_create(size_t worker_count, size_t blocking_threads, hydra_status *status);
registry *hy_registry_retain(registry *registry);
void hy_registry_release(registry *registry);

/* As hydra_stub_serve(). */
hydra_code hy_registry_add(registry *registry, const hydra_service *service,
                           const hydra_binding *bindings, size_t binding_count,
                           const void *handlers, size_t handlers_size, void *state);

/* Adds the one method that belongs to no service, so that reflection does not show it. */
bool hy_registry_add_unlisted(registry *registry, const hydra_binding *binding, void *state);

/* Fails if a service could not be added. */
bool hy_registry_seal(registry *registry, hydra_status *status);

/* Returns NULL for an unknown method. `registry` may be NULL. */
const route *hy_registry_find(const registry *registry, slice method);

/* Says whether it is the service or the method that is missing. */
void hy_registry_explain_missing(const registry *registry, const char *method,
                                 hydra_status *status);

const hydra_service *hy_registry_service_at(const registry *registry, size_t index);

#endif
