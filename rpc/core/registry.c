/* A server's services, and finding a method among them. */
#include "rpc/core/registry.h"

#include <stdlib.h>

#include "rpc/base/bytes.h"
#include "rpc/base/references.h"
#include "rpc/base/status.h"

typedef struct served_service {
    const hydra_service *service;
    void *handlers;
    tally *tallies; /* of all its routes */
} served_service;

registry *hy_registry_create(size_t worker_count, size_t blocking_threads, hydra_status *status) {
    registry *registry = calloc(1, sizeof *registry);
    if (!registry || !(registry->unknown_tallies = hy_tallies_create(worker_count + 1))) {
        free(registry);
        hy_status_out_of_memory(status);
        return NULL;
    }
    registry->references = 1;
    registry->tally_count = worker_count + 1;
    hy_pool_init(&registry->pool, blocking_threads);
    return registry;
}

registry *hy_registry_retain(registry *registry) {
    hy_reference_add(&registry->references);
    return registry;
}

static const served_service *served_at(const registry *registry, size_t index) {
    bool exists = registry && index < registry->services.size / sizeof(served_service);
    return exists ? (const served_service *)registry->services.data + index : NULL;
}

const hydra_service *hy_registry_service_at(const registry *registry, size_t index) {
    const served_service *served = served_at(registry, index);
    return served ? served->service : NULL;
}

void hy_registry_release(registry *registry) {
    if (!registry || !hy_reference_drop(&registry->references)) {
        return;
    }
    const served_service *served;
    for (size_t i = 0; (served = served_at(registry, i)); i++) {
        free(served->handlers);
        free(served->tallies);
    }
    if (registry->health) {
        registry->destroy_health(registry->health);
    }
    free(registry->unknown_tallies);
    free(registry->unlisted_tallies);
    hy_buffer_free(&registry->services);
    hy_buffer_free(&registry->routes);
    hy_pool_destroy(&registry->pool);
    free(registry);
}

static bool has_service(const registry *registry, const char *name, size_t length) {
    const hydra_service *service;
    for (size_t i = 0; (service = hy_registry_service_at(registry, i)); i++) {
        if (strlen(service->name) == length && !memcmp(service->name, name, length)) {
            return true;
        }
    }
    return false;
}

/* Length first, which settles most comparisons without reading the names. */
static int compare_routes(const void *first, const void *second) {
    slice a = ((const route *)first)->name;
    slice b = ((const route *)second)->name;
    if (a.size != b.size) {
        return a.size < b.size ? -1 : 1;
    }
    return memcmp(a.data, b.data, a.size);
}

static void sort_routes(registry *registry) {
    if (registry->routes.size > 0) {
        qsort(registry->routes.data, registry->routes.size / sizeof(route), sizeof(route),
              compare_routes);
    }
}

static hydra_code remember_failure(registry *registry, hydra_code code,
                                   const hydra_service *service, const char *reason) {
    if (registry->failure.code == HYDRA_OK) {
        hydra_status_set(&registry->failure, code, "cannot serve %s: %s", service->name, reason);
    }
    return code;
}

static void remove_routes_to(registry *registry, const void *handlers) {
    route *routes = (route *)registry->routes.data;
    size_t kept = 0;
    for (size_t i = 0; i < registry->routes.size / sizeof(route); i++) {
        if (routes[i].handlers != handlers) {
            routes[kept++] = routes[i];
        }
    }
    registry->routes.size = kept * sizeof(route);
}

static void remove_service(registry *registry, const char *name) {
    served_service *services = (served_service *)registry->services.data;
    size_t kept = 0;
    for (size_t i = 0; i < registry->services.size / sizeof(served_service); i++) {
        if (strcmp(services[i].service->name, name) != 0) {
            services[kept++] = services[i];
        } else {
            remove_routes_to(registry, services[i].handlers);
            free(services[i].handlers);
            free(services[i].tallies);
        }
    }
    registry->services.size = kept * sizeof(served_service);
}

hydra_code hy_registry_add(registry *registry, const hydra_service *service,
                           const hydra_binding *bindings, size_t binding_count,
                           const void *handlers, size_t handlers_size, void *state) {
    if (registry->is_sealed) {
        return HYDRA_FAILED_PRECONDITION;
    }
    if (state != registry->health && !registry->serves_own_health &&
        strcmp(service->name, HEALTH_SERVICE_NAME) == 0) {
        registry->serves_own_health = true;
        remove_service(registry, HEALTH_SERVICE_NAME);
    }
    if (has_service(registry, service->name, strlen(service->name))) {
        return remember_failure(registry, HYDRA_ALREADY_EXISTS, service, "it was added twice");
    }
    served_service served = {service, calloc(1, handlers_size + 1),
                             hy_tallies_create(binding_count * registry->tally_count + 1)};
    if (!served.handlers || !served.tallies ||
        !hy_buffer_reserve(&registry->routes, binding_count * sizeof(route)) ||
        !hy_buffer_append(&registry->services, &served, sizeof served)) {
        free(served.handlers);
        free(served.tallies);
        return remember_failure(registry, HYDRA_RESOURCE_EXHAUSTED, service, "out of memory");
    }
    hy_put_bytes(served.handlers, handlers, handlers ? handlers_size : 0);
    for (size_t i = 0; i < binding_count; i++) {
        route added = {hy_slice_of_text(bindings[i].method->name), bindings[i], served.handlers,
                       state, served.tallies + i * registry->tally_count};
        hy_buffer_append(&registry->routes, &added, sizeof added);
    }
    sort_routes(registry);
    return HYDRA_OK;
}

bool hy_registry_add_unlisted(registry *registry, const hydra_binding *binding, void *state) {
    registry->unlisted_tallies = hy_tallies_create(registry->tally_count);
    route added = {hy_slice_of_text(binding->method->name), *binding, NULL, state,
                   registry->unlisted_tallies};
    bool is_added = added.tallies && hy_buffer_append(&registry->routes, &added, sizeof added);
    sort_routes(registry);
    return is_added;
}

bool hy_registry_seal(registry *registry, hydra_status *status) {
    registry->is_sealed = true;
    if (registry->failure.code != HYDRA_OK) {
        hy_status_copy(status, &registry->failure);
    }
    return registry->failure.code == HYDRA_OK;
}

const route *hy_registry_find(const registry *registry, slice method) {
    if (!registry || registry->routes.size == 0) {
        return NULL;
    }
    return bsearch(&(route){.name = method}, registry->routes.data,
                   registry->routes.size / sizeof(route), sizeof(route), compare_routes);
}

void hy_registry_explain_missing(const registry *registry, const char *method,
                                 hydra_status *status) {
    int length = (int)strcspn(method, "/");
    if (method[length] == '\0') {
        hydra_status_set(status, HYDRA_UNIMPLEMENTED,
                         "\"%s\" is not a method's name; write package.Service/Method", method);
    } else if (has_service(registry, method, (size_t)length)) {
        hydra_status_set(status, HYDRA_UNIMPLEMENTED, "service %.*s has no method %s", length,
                         method, method + length + 1);
    } else {
        hydra_status_set(status, HYDRA_UNIMPLEMENTED, "there is no service %.*s here", length,
                         method);
    }
}
