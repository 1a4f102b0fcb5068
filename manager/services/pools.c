/* The Pools service. */
#include <string.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "manager/access.h"
#include "manager/batch/private.h"
#include "manager/batch/trial.h"
#include "manager/services/services.h"

#define USUAL_LISTING 100
#define LONGEST_LISTING 5000

/* A call whose change is on its way to the disk. It has one of the three. */
typedef struct saving {
    manager *manager;
    Hydra__V1__Pool *pool;
    hydra_v1_pools_add_pool_call *addition;
    hydra_v1_pools_change_pool_call *change;
    hydra_v1_pools_remove_pool_call *removal;
} saving;

static saving *keep(saving call, Hydra__V1__Pool pool) {
    saving *kept = allocate(1, sizeof *kept);
    *kept = call;
    kept->pool = copy_message(&pool.base);
    return kept;
}

static void let_go(saving *saving) {
    hydra_message_free(saving->pool);
    free(saving);
}

/* ---- Adding ---- */

static bool are_same(const Hydra__V1__PoolSettings *a, const Hydra__V1__PoolSettings *b) {
    size_t sizes[2];
    uint8_t *first = must(hydra_message_encode(&a->base, &sizes[0], NULL));
    uint8_t *second = must(hydra_message_encode(&b->base, &sizes[1], NULL));
    bool are_same = sizes[0] == sizes[1] && !memcmp(first, second, sizes[0]);
    free(first);
    free(second);
    return are_same;
}

static void answer_addition(hydra_v1_pools_add_pool_call *call, pool *pool,
                            const Hydra__V1__PoolSettings *wanted) {
    if (!pool->is_removing && are_same(pool->settings, wanted)) {
        Hydra__V1__Pool shown = pool_describe(pool);
        hydra_v1_pools_add_pool_reply(call, &shown);
    } else {
        hydra_call_fail(call->base, HYDRA_ALREADY_EXISTS,
                        "there is already a pool called %s: choose another --name, or remove that "
                        "one",
                        wanted->name);
    }
}

static void on_added(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    saving *saving = context;
    const Hydra__V1__PoolSettings *settings = saving->pool->settings;
    saving->manager->pools->adding_count--;
    if (status->code == HYDRA_OK) {
        log_info("added pool %s", settings->name);
        pool_create(saving->manager, saving->pool);
    }
    pool *pool = pools_find(saving->manager, settings->name);
    if (pool) {
        answer_addition(saving->addition, pool, settings);
    } else {
        fail_call(saving->addition->base, status);
    }
    let_go(saving);
}

static void add_pool(hydra_v1_pools_add_pool_call *call, const Hydra__V1__PoolSettings *request,
                     void *state) {
    manager *manager = state;
    hydra_status status;
    Hydra__V1__Pool record = HYDRA__V1__POOL__INIT;
    record.settings = pool_settings_complete(manager, request, &status);
    pool *existing = record.settings ? pools_find(manager, record.settings->name) : NULL;
    if (!record.settings) {
        fail_call(call->base, &status);
    } else if (existing) {
        answer_addition(call, existing, record.settings);
    } else if (manager->pools->count + manager->pools->adding_count >= MOST_POOLS) {
        hydra_call_fail(call->base, HYDRA_RESOURCE_EXHAUSTED,
                        "the cluster has its limit of %d pools: remove one", MOST_POOLS);
    } else {
        manager->pools->adding_count++;
        store_add_pool(manager->store, &record, on_added,
                       keep((saving){.manager = manager, .addition = call}, record));
    }
    hydra_message_free(record.settings);
}

static void try_pool(hydra_v1_pools_try_pool_call *call, const Hydra__V1__PoolSettings *request,
                     void *state) {
    hydra_status status;
    Hydra__V1__PoolSettings *settings = pool_settings_complete(state, request, &status);
    if (settings) {
        trial_start(state, call, settings);
    } else {
        fail_call(call->base, &status);
    }
    hydra_message_free(settings);
}

/* ---- Changing and removing ---- */

/* It finishes the call if it returns NULL. */
static pool *accept_pool(const manager *manager, hydra_call *call, const char *name) {
    pool *pool = pools_find(manager, name);
    if (!pool) {
        hydra_call_fail(call, HYDRA_NOT_FOUND, "there is no pool %.80s: see \"hydractl pool list\"",
                        name);
    }
    return pool;
}

static void on_saved(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    saving *saving = context;
    if (status->code != HYDRA_OK) {
        fail_call(saving->change ? saving->change->base : saving->removal->base, status);
    } else if (saving->change) {
        hydra_v1_pools_change_pool_reply(saving->change, saving->pool);
    } else {
        hydra_v1_pools_remove_pool_reply(saving->removal, saving->pool);
    }
    let_go(saving);
}

static void save(pool *pool, saving call) {
    Hydra__V1__Pool record = pool_record(pool);
    store_save_pool(pool->manager->store, &record, on_saved, keep(call, pool_describe(pool)));
    pool->shortfall = 0;
    pools_review_soon(pool->manager);
}

static void change_pool(hydra_v1_pools_change_pool_call *call,
                        const Hydra__V1__ChangePoolRequest *request, void *state) {
    pool *pool = accept_pool(state, call->base, request->name);
    if (!pool) {
        return;
    }
    Hydra__V1__PoolSettings changed = *pool->settings;
    if (hydra__v1__change_pool_request__has_most_allocations(request)) {
        changed.most_allocations = request->most_allocations;
    }
    if (hydra__v1__change_pool_request__has_most_queued(request)) {
        changed.most_queued = request->most_queued;
    }
    if (hydra__v1__change_pool_request__has_idle_ms(request)) {
        changed.idle_ms = request->idle_ms;
    }
    hydra_status status;
    if (!pool_settings_check_numbers(&changed, &status)) {
        fail_call(call->base, &status);
        return;
    }
    *pool->settings = changed;
    if (hydra__v1__change_pool_request__has_paused(request)) {
        pool->is_paused = request->paused;
    }
    pool_forget_failures(pool);
    pool_forget_sample(pool);
    save(pool, (saving){.change = call});
}

static void remove_pool(hydra_v1_pools_remove_pool_call *call,
                        const Hydra__V1__RemovePoolRequest *request, void *state) {
    pool *pool = accept_pool(state, call->base, request->name);
    if (!pool) {
        return;
    }
    pool->is_removing = true;
    for (allocation *each = TAILQ_FIRST(&pool->allocations); each; each = TAILQ_NEXT(each, link)) {
        allocation_end(each, "its pool was removed");
        each->is_gone |= request->force;
        each->has_log_to_read &= !request->force;
    }
    if (request->force) {
        pool_abandon_errand(pool);
    }
    save(pool, (saving){.removal = call});
}

/* ---- Listing ---- */

static void list_pools(hydra_v1_pools_list_pools_call *call,
                       const Hydra__V1__ListPoolsRequest *request, void *state) {
    (void)request;
    manager *manager = state;
    bool sees_all = access_is_administrator(manager, call->base);
    Hydra__V1__Pool shown[MOST_POOLS];
    Hydra__V1__PoolSettings settings[MOST_POOLS];
    Hydra__V1__ListPoolsResponse reply = HYDRA__V1__LIST_POOLS_RESPONSE__INIT;
    reply.pools = (Hydra__V1__Pool *[MOST_POOLS]){0};
    for (size_t i = 0; i < manager->pools->count; i++) {
        shown[i] = pool_describe(manager->pools->items[i]);
        if (!sees_all) {
            settings[i] = *shown[i].settings;
            settings[i].n_prefix = settings[i].n_arguments = 0;
            shown[i].settings = &settings[i];
            shown[i].message = "";
        }
        reply.pools[reply.n_pools++] = &shown[i];
    }
    hydra_v1_pools_list_pools_reply(call, &reply);
}

typedef struct listing {
    const manager *manager;
    bool sees_all;
    message_list allocations;
} listing;

/* What went wrong is in the batch system's words, which may repeat the pool's arguments. */
static void add_to_listing(const Hydra__V1__Allocation *saved, void *context) {
    listing *listing = context;
    allocation *live = saved->state <= ALLOCATION_STATE(ENDING)
                           ? allocations_find(listing->manager, saved->id)
                           : NULL;
    if (live) {
        allocation_count_time(live);
    }
    Hydra__V1__Allocation shown = live ? live->record : *saved;
    if (!listing->sees_all && shown.started_ms == 0 && shown.ended_ms != 0) {
        shown.reason = "";
    }
    message_list_add_copy(&listing->allocations, &shown.base);
}

static void list_allocations(hydra_v1_pools_list_allocations_call *call,
                             const Hydra__V1__ListAllocationsRequest *request, void *state) {
    manager *manager = state;
    if (request->limit < 0 || request->limit > LONGEST_LISTING) {
        hydra_call_fail(call->base, HYDRA_INVALID_ARGUMENT, "the limit must be from 0 to %d",
                        LONGEST_LISTING);
        return;
    }
    listing listing = {.manager = manager,
                       .sees_all = access_is_administrator(manager, call->base)};
    hydra_status status;
    bool ok = store_visit_allocations(manager->store, request->pool,
                                      request->limit > 0 ? request->limit : USUAL_LISTING,
                                      add_to_listing, &listing, &status);
    Hydra__V1__ListAllocationsResponse reply = HYDRA__V1__LIST_ALLOCATIONS_RESPONSE__INIT;
    reply.allocations = (Hydra__V1__Allocation **)listing.allocations.items;
    reply.n_allocations = listing.allocations.count;
    reply_with_list(call->base, ok, &reply.base, &listing.allocations, &status);
}

void pools_serve(manager *manager) {
    static const hydra_v1_pools_handlers handlers = {.add_pool = add_pool,
                                                     .try_pool = try_pool,
                                                     .change_pool = change_pool,
                                                     .remove_pool = remove_pool,
                                                     .list_pools = list_pools,
                                                     .list_allocations = list_allocations};
    hydra_v1_pools_serve(manager->server, &handlers, manager);
}
