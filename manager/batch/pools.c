/* The list of pools, and each one's record of what it has borrowed and what has gone wrong. */
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "manager/batch/private.h"
#include "manager/batch/trial.h"
#include "manager/placing/dispatch.h"

#define POOL_STATE(name) HYDRA__V1__POOL__STATE__##name

/* Or the poll interval, if that is shorter. */
#define FIRST_BACK_OFF_MS (5 * MS_PER_SECOND)
#define LONGEST_BACK_OFF_MS (30 * 60 * MS_PER_SECOND)

/* ---- One pool ---- */

pool *pool_create(manager *manager, const Hydra__V1__Pool *record) {
    pool *pool = allocate(1, sizeof *pool);
    *pool = (struct pool){
        .manager = manager,
        .settings = copy_message(&record->settings->base),
        .driver = batch_driver_find(record->settings->system),
        .is_paused = record->state == POOL_STATE(PAUSED),
        .is_removing = record->state == POOL_STATE(REMOVING),
        .borrowed_cpu_ms = record->borrowed_cpu_ms,
        .used_cpu_ms = record->used_cpu_ms,
        .total_allocations = record->total_allocations,
        .failures = record->failures,
        .retry_ms = record->retry_ms,
        .last_before_failure = manager->pools->last_allocation,
        .message_ms = record->message_ms,
        .idle_cpus = -1,
    };
    snprintf(pool->message, sizeof pool->message, "%s", record->message);
    TAILQ_INIT(&pool->allocations);
    manager->pools->items[manager->pools->count++] = pool;
    pools_review_soon(manager);
    return pool;
}

static void destroy(pool *pool) {
    for (allocation *each = TAILQ_FIRST(&pool->allocations), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
    pool_forget_sample(pool);
    hydra_message_free(pool->settings);
    free(pool);
}

void pool_forget(pool *pool) {
    pools *pools = pool->manager->pools;
    size_t kept_count = 0;
    for (size_t i = 0; i < pools->count; i++) {
        if (pools->items[i] != pool) {
            pools->items[kept_count++] = pools->items[i];
        }
    }
    pools->count = kept_count;
    log_info("pool %s is removed", pool->settings->name);
    store_remove_pool(pool->manager->store, pool->settings->name);
    destroy(pool);
}

pool *pools_find(const manager *manager, const char *name) {
    for (size_t i = 0; i < manager->pools->count; i++) {
        if (!strcmp(manager->pools->items[i]->settings->name, name)) {
            return manager->pools->items[i];
        }
    }
    return NULL;
}

static Hydra__V1__Pool__State state_of(const pool *pool) {
    if (pool->is_removing) {
        return POOL_STATE(REMOVING);
    }
    if (pool->is_paused) {
        return POOL_STATE(PAUSED);
    }
    return pool->retry_ms > wall_clock_ms() ? POOL_STATE(BACKING_OFF) : POOL_STATE(ACTIVE);
}

bool pool_may_request(const pool *pool) {
    return state_of(pool) == POOL_STATE(ACTIVE);
}

Hydra__V1__Pool pool_record(pool *pool) {
    Hydra__V1__Pool record = HYDRA__V1__POOL__INIT;
    record.settings = pool->settings;
    record.state = state_of(pool);
    record.failures = pool->failures;
    record.retry_ms = record.state == POOL_STATE(BACKING_OFF) ? pool->retry_ms : 0;
    record.message = pool->message;
    record.message_ms = pool->message_ms;
    record.borrowed_cpu_ms = pool->borrowed_cpu_ms;
    record.used_cpu_ms = pool->used_cpu_ms;
    record.total_allocations = pool->total_allocations;
    return record;
}

Hydra__V1__Pool pool_describe(pool *pool) {
    Hydra__V1__Pool shown = pool_record(pool);
    shown.cannot_list_queue = pool->has_failed_to_list && !TAILQ_EMPTY(&pool->allocations);
    if (pool->idle_cpus >= 0) {
        hydra__v1__pool__set_idle_cpus(&shown, pool->idle_cpus);
    }
    for (allocation *each = TAILQ_FIRST(&pool->allocations); each; each = TAILQ_NEXT(each, link)) {
        shown.queued_allocations += each->record.state < ALLOCATION_STATE(RUNNING);
        if (each->record.state == ALLOCATION_STATE(RUNNING)) {
            allocation_count_time(each);
            shown.running_allocations++;
            shown.borrowed_cpu_ms += each->record.borrowed_cpu_ms;
            shown.used_cpu_ms += each->record.used_cpu_ms;
        }
    }
    return shown;
}

size_t pools_count(const manager *manager) {
    return manager->pools ? manager->pools->count : 0;
}

Hydra__V1__Pool pools_describe(const manager *manager, size_t index) {
    return pool_describe(manager->pools->items[index]);
}

void pool_forget_sample(pool *pool) {
    hydra_message_free(pool->sample.report);
    pool->sample.report = NULL;
}

/* ---- Failures ---- */

void pool_note_message(pool *pool, const char *message) {
    char safe[POOL_MESSAGE_SIZE];
    if (strcmp(pool->message, escape_text(message, safe, sizeof safe)) != 0) {
        log_warning("pool %s: %s", pool->settings->name, safe);
        memcpy(pool->message, safe, sizeof safe);
    }
    pool->message_ms = wall_clock_ms();
}

/* Allocations that were requested together fail together, and count as one. */
void pool_note_failure(pool *pool, const char *message) {
    pool_note_message(pool, message);
    pool->shortfall = 0;
    pool->last_before_failure = pool->manager->pools->last_allocation;
    if (pool->retry_ms > wall_clock_ms()) {
        return;
    }
    int64_t delay_ms = pool->settings->poll_interval_ms;
    delay_ms = delay_ms < FIRST_BACK_OFF_MS ? delay_ms : FIRST_BACK_OFF_MS;
    for (int32_t i = 0; i < pool->failures && delay_ms < LONGEST_BACK_OFF_MS; i++) {
        delay_ms *= 2;
    }
    pool->failures++;
    pool->retry_ms =
        pool->message_ms + (delay_ms < LONGEST_BACK_OFF_MS ? delay_ms : LONGEST_BACK_OFF_MS);
}

void pool_forget_failures(pool *pool) {
    pool->failures = 0;
    pool->retry_ms = 0;
}

/* ---- Starting and stopping ---- */

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    dispatch_soon(context);
}

static void take_pool(const Hydra__V1__Pool *record, void *context) {
    pool_create(context, record);
}

static void take_allocation(const Hydra__V1__Allocation *record, void *context) {
    pool *pool = pools_find(context, record->pool);
    if (pool) {
        allocation_create(pool, record);
    }
}

bool pools_load(manager *manager, hydra_status *status) {
    pools *pools = manager->pools = allocate(1, sizeof *pools);
    pools->timer = must(evtimer_new(manager->loop.base, on_timer, manager));
    if (!store_last_allocation(manager->store, &pools->last_allocation, status) ||
        !store_visit_pools(manager->store, take_pool, manager, status) ||
        !store_visit_open_allocations(manager->store, take_allocation, manager, status)) {
        return false;
    }
    for (size_t i = 0; i < manager->node_count; i++) {
        if (manager->nodes[i]->allocation_id != 0) {
            borrowed_on_join(manager->nodes[i]);
        }
    }
    return true;
}

void pools_stop(manager *manager) {
    for (size_t i = 0; i < manager->pools->count; i++) {
        pool *pool = manager->pools->items[i];
        pool_abandon_errand(pool);
        for (allocation *each = TAILQ_FIRST(&pool->allocations); each;
             each = TAILQ_NEXT(each, link)) {
            allocation_save(each);
        }
    }
    trials_end_all(manager);
}

void pools_free(manager *manager) {
    if (manager->pools) {
        for (size_t i = 0; i < manager->pools->count; i++) {
            destroy(manager->pools->items[i]);
        }
        event_destroy(manager->pools->timer);
        free(manager->pools);
    }
}
