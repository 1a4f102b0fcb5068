/* Resolving names: DNS on a passing thread, and mDNS through a browser. */
#include "rpc/core/resolver.h"

#include <hydra/discovery.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/references.h"
#include "rpc/base/status.h"
#include "rpc/base/thread.h"

struct resolver {
    atomic_int references; /* the owner's, a look-up thread's, and a posted task's */
    hydra_loop *loop;
    address address;
    void (*changed)(void *owner); /* NULL once destroyed */
    void *owner;
    findings current;
    bool is_busy;
    hydra_browser *browser;

    pthread_mutex_t lock; /* for the rest */
    findings incoming;
    bool is_posted;
    task arrival;
};

static void release(resolver *resolver) {
    if (hy_reference_drop(&resolver->references)) {
        hy_loop_release(resolver->loop);
        pthread_mutex_destroy(&resolver->lock);
        free(resolver);
    }
}

static void on_arrival(task *arrival) {
    resolver *resolver = CONTAINER_OF(arrival, struct resolver, arrival);
    pthread_mutex_lock(&resolver->lock);
    if (resolver->incoming.failure.code == HYDRA_OK) {
        resolver->current = resolver->incoming;
    } else {
        /* The servers that we knew of need no name service to go on working. */
        resolver->current.failure = resolver->incoming.failure;
    }
    resolver->is_posted = false;
    pthread_mutex_unlock(&resolver->lock);
    resolver->is_busy = false;
    if (resolver->changed) {
        resolver->changed(resolver->owner);
    }
    release(resolver);
}

/* Any thread. */
static void publish(resolver *resolver, const findings *news) {
    pthread_mutex_lock(&resolver->lock);
    resolver->incoming = *news;
    bool was_posted = resolver->is_posted;
    resolver->is_posted = true;
    pthread_mutex_unlock(&resolver->lock);
    if (!was_posted) {
        hy_reference_add(&resolver->references);
        hy_loop_post(resolver->loop, &resolver->arrival);
    }
}

static void *run_look_up(void *resolver_pointer) {
    resolver *resolver = resolver_pointer;
    findings news = {0};
    hy_address_resolve(&resolver->address, &news.found, &news.failure);
    publish(resolver, &news);
    release(resolver);
    return NULL;
}

static void start_look_up(resolver *resolver) {
    pthread_t thread;
    hy_reference_add(&resolver->references);
    resolver->is_busy = hy_thread_start(&thread, "hydra-resolver", run_look_up, resolver,
                                        &resolver->current.failure);
    if (resolver->is_busy) {
        pthread_detach(thread);
    } else {
        hy_reference_drop(&resolver->references);
    }
}

static void add_instance_address(findings *news, const hydra_instance *instance, const char *text) {
    address parsed;
    resolution resolved;
    if (news->found.count < MOST_RESOLVED_ADDRESSES &&
        hy_address_parse(text, strlen(text), &parsed, NULL) &&
        hy_address_resolve_now(&parsed, &resolved)) {
        news->instances[news->found.count] = strtoull(instance->id, NULL, 16) | 1;
        news->found.addresses[news->found.count++] = resolved.addresses[0];
    }
}

/* Each instance's best address comes before any instance's second best. */
static void on_browsed(const hydra_instance *const *instances, size_t count,
                       const hydra_status *status, void *resolver) {
    findings news = {.failure = *status};
    for (size_t rank = 0; rank < MOST_RESOLVED_ADDRESSES; rank++) {
        for (size_t i = 0; i < count; i++) {
            if (rank < instances[i]->address_count) {
                add_instance_address(&news, instances[i], instances[i]->addresses[rank]);
            }
        }
    }
    publish(resolver, &news);
}

void hy_resolver_refresh(resolver *resolver) {
    findings *current = &resolver->current;
    if (resolver->browser || resolver->is_busy) {
        return;
    }
    hy_status_clear(&current->failure);
    resolution known;
    if (resolver->address.kind == ADDRESS_MDNS) {
        resolver->browser =
            hydra_browser_create(resolver->address.name, on_browsed, resolver, &current->failure);
    } else if (hy_address_resolve_now(&resolver->address, &known)) {
        current->found = known;
    } else {
        start_look_up(resolver);
    }
}

resolver *hy_resolver_create(hydra_loop *loop, const address *address, void (*changed)(void *owner),
                             void *owner) {
    resolver *resolver = calloc(1, sizeof *resolver);
    if (resolver) {
        resolver->references = 1;
        resolver->loop = hy_loop_retain(loop);
        resolver->address = *address;
        resolver->changed = changed;
        resolver->owner = owner;
        pthread_mutex_init(&resolver->lock, NULL);
        hy_task_init(&resolver->arrival, on_arrival);
    }
    return resolver;
}

void hy_resolver_destroy(resolver *resolver) {
    if (resolver) {
        hydra_browser_destroy(resolver->browser);
        resolver->changed = NULL;
        release(resolver);
    }
}

const address *hy_resolver_address(const resolver *resolver) {
    return &resolver->address;
}

const findings *hy_resolver_findings(const resolver *resolver) {
    return &resolver->current;
}

bool hy_resolver_is_busy(const resolver *resolver) {
    return resolver->is_busy;
}
