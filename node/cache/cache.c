/* Gathering a task's supplies from the cache's items. */
#include "node/cache/cache.h"

#include <string.h>
#include <unistd.h>

#include "cluster/archive/format.h"
#include "cluster/program/memory.h"
#include "node/cache/items.h"

#define REMEMBERED_BUILDS 16

/* So that a job's other tasks do not each run a build that has failed. */
typedef struct failed_build {
    int64_t job;
    int32_t generation;
    item_failure failure;
} failed_build;

struct cache {
    item_set *items;
    failed_build *failed[REMEMBERED_BUILDS];
    size_t failed_count;
};

struct provision {
    cache *cache;
    int64_t job;
    int32_t generation;
    provision_callback *ready;
    void *context;
    struct event *news;
    item_failure *failure;
    size_t awaited_count;

    item_claim unit; /* for a guest, which builds it itself, only its archive */
    item_claim image;
    item_claim saved;
    item_claim *inputs;
    ProtobufCBinaryData *input_paths;
    size_t input_count;
};

/* ---- Failed builds ---- */

static const item_failure *recall(const provision *provision) {
    for (size_t i = 0; i < REMEMBERED_BUILDS; i++) {
        const failed_build *build = provision->cache->failed[i];
        if (build && build->job == provision->job && build->generation == provision->generation) {
            return &build->failure;
        }
    }
    return NULL;
}

static void remember(const provision *provision, const item_failure *failure) {
    cache *cache = provision->cache;
    failed_build **oldest = &cache->failed[cache->failed_count++ % REMEMBERED_BUILDS];
    free(*oldest);
    *oldest = allocate(1, sizeof **oldest);
    **oldest = (failed_build){provision->job, provision->generation, *failure};
}

/* ---- Provisions ---- */

static void deliver(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    provision *provision = context;
    if (!provision->failure) {
        provision->ready(NULL, (ProtobufCBinaryData){0}, provision->context);
        return;
    }
    item_failure failure = *provision->failure; /* the callback may release the provision */
    Hydra__V1__Outcome outcome = HYDRA__V1__OUTCOME__INIT;
    outcome.kind = failure.kind;
    outcome.reason = failure.reason;
    provision->ready(&outcome, (ProtobufCBinaryData){failure.log_bytes, failure.log},
                     provision->context);
}

static void on_settled(const item_failure *failure, void *context) {
    provision *provision = context;
    if (provision->failure) {
        return;
    }
    if (failure) {
        provision->failure = allocate(1, sizeof *failure);
        *provision->failure = *failure;
        if (failure->kind == HYDRA__V1__OUTCOME__KIND__BUILD_FAILED && !recall(provision)) {
            remember(provision, failure);
        }
    }
    if (failure || --provision->awaited_count == 0) {
        event_active(provision->news, EV_TIMEOUT, 0);
    }
}

static void ask_for(provision *provision, item_claim *claim, item_kind kind, int64_t owner,
                    const char *digest) {
    hydra_status status;
    if (!hy_digest_text_check(digest, &status)) {
        item_failure failure = {.kind = HYDRA__V1__OUTCOME__KIND__NOT_STARTED};
        memcpy(failure.reason, status.message, sizeof failure.reason);
        on_settled(&failure, provision);
    }
    if (provision->failure) {
        return;
    }
    claim->settled = on_settled;
    claim->context = provision;
    provision->awaited_count++;
    item_claim_take(claim, provision->cache->items, kind, owner, digest);
    provision->awaited_count -= !claim->is_waiting;
}

static void ask_for_guest(provision *provision, const Hydra__V1__Guest *guest) {
    ask_for(provision, &provision->image, IMAGE_ITEM, guest->image->owner, guest->image->digest);
    if (guest->saved) {
        ask_for(provision, &provision->saved, ARCHIVE_ITEM, guest->saved->owner,
                guest->saved->digest);
    }
}

/* A saved guest has its files within it. */
static const Hydra__V1__Supplies *supplies_of(const Hydra__V1__Assignment *assignment) {
    static const Hydra__V1__Supplies none = HYDRA__V1__SUPPLIES__INIT;
    bool is_saved = assignment->guest && assignment->guest->saved;
    return assignment->supplies && !is_saved ? assignment->supplies : &none;
}

provision *cache_provide(node *node, const Hydra__V1__Assignment *assignment, int64_t job,
                         int32_t generation, provision_callback *ready, void *context) {
    const Hydra__V1__Supplies *supplies = supplies_of(assignment);
    provision *provision = allocate(1, sizeof *provision);
    *provision = (struct provision){
        .cache = node->cache,
        .job = job,
        .generation = generation,
        .ready = ready,
        .context = context,
        .news = must(event_new(node->loop.base, -1, 0, deliver, provision)),
        .awaited_count = 1,
        .unit.sandbox = assignment->guest ? NULL : assignment->sandbox,
        .inputs = allocate(supplies->n_inputs + 1, sizeof(item_claim)),
        .input_paths = allocate(supplies->n_inputs + 1, sizeof(ProtobufCBinaryData)),
        .input_count = supplies->n_inputs,
    };
    if (supplies->unit[0] && recall(provision)) {
        on_settled(recall(provision), provision);
    } else if (supplies->unit[0]) {
        ask_for(provision, &provision->unit, assignment->guest ? ARCHIVE_ITEM : UNIT_ITEM,
                supplies->owner, supplies->unit);
    }
    if (assignment->guest) {
        ask_for_guest(provision, assignment->guest);
    }
    for (size_t i = 0; i < supplies->n_inputs; i++) {
        ask_for(provision, &provision->inputs[i], ARCHIVE_ITEM, supplies->owner,
                supplies->inputs[i]);
    }
    on_settled(NULL, provision);
    return provision;
}

static ProtobufCBinaryData path_if_held(const item_claim *claim) {
    return claim->item ? text_as_bytes(item_claim_path(claim)) : (ProtobufCBinaryData){0};
}

void provision_describe(const provision *provision, Hydra__Node__Order *order) {
    if (order->guest) {
        order->guest->image_directory = path_if_held(&provision->image);
        order->guest->unit_archive = path_if_held(&provision->unit);
        order->guest->saved_archive = path_if_held(&provision->saved);
    } else {
        order->unit_directory = path_if_held(&provision->unit);
    }
    if (order->unit_directory.len > 0 && order->confinement) {
        order->confinement->keep_directory = text_as_bytes(item_claim_keep_path(&provision->unit));
    }
    for (size_t i = 0; i < provision->input_count; i++) {
        provision->input_paths[i] = text_as_bytes(item_claim_path(&provision->inputs[i]));
    }
    order->input_archives = provision->input_paths;
    order->n_input_archives = provision->input_count;
}

void provision_release(provision *provision) {
    if (!provision) {
        return;
    }
    if (provision->saved.item) {
        unlink(item_claim_path(&provision->saved)); /* nothing will start from it twice */
    }
    item_claim_drop(&provision->saved);
    item_claim_drop(&provision->image);
    item_claim_drop(&provision->unit);
    for (size_t i = 0; i < provision->input_count; i++) {
        item_claim_drop(&provision->inputs[i]);
    }
    event_free(provision->news);
    free(provision->failure);
    free(provision->inputs);
    free(provision->input_paths);
    free(provision);
}

/* ---- The cache ---- */

cache *cache_create(node *node) {
    cache *cache = allocate(1, sizeof *cache);
    cache->items = items_create(node);
    return cache;
}

void cache_note_outcome(cache *cache, const slot_outcome *outcome) {
    if (outcome->kind == HYDRA__V1__OUTCOME__KIND__NODE_FAULT &&
        text_blames_disk(outcome->reason, strlen(outcome->reason))) {
        items_make_room(cache->items);
    }
}

void cache_stop(cache *cache) {
    if (cache) {
        items_stop(cache->items);
    }
}

void cache_destroy(cache *cache) {
    if (!cache) {
        return;
    }
    items_destroy(cache->items);
    for (size_t i = 0; i < REMEMBERED_BUILDS; i++) {
        free(cache->failed[i]);
    }
    free(cache);
}
