/* The cache's items: archives, built units and images. Only claimed ones are in memory. */
#ifndef HYDRA_NODE_CACHE_ITEMS_H
#define HYDRA_NODE_CACHE_ITEMS_H

#include <sys/queue.h>

#include "node/node.h"

#define BUILD_LOG_BYTES 4096

typedef struct item_set item_set;
typedef struct item item;

typedef enum item_kind {
    ARCHIVE_ITEM,
    UNIT_ITEM,
    IMAGE_ITEM
} item_kind;

/* Why an item is not there, as cache.h's callback gives it. */
typedef struct item_failure {
    Hydra__V1__Outcome__Kind kind;
    char reason[HYDRA_STATUS_MESSAGE_SIZE];
    size_t log_bytes;
    uint8_t log[BUILD_LOG_BYTES];
} item_failure;

/* Keeps an item from being evicted. The claimant sets the first three members. */
typedef struct item_claim {
    /* Ends a wait; `failure` is NULL if the item is there. It may drop no claim but its own. */
    void (*settled)(const item_failure *failure, void *context);
    void *context;
    const Hydra__V1__Sandbox *sandbox; /* for a unit's build, or NULL; it is copied */

    item *item;
    bool is_waiting;
    LIST_ENTRY(item_claim) link;
} item_claim;

item_set *items_create(node *node);

/* Ends every fetch, build and sweep. Claims that wait will wait for ever. */
void items_stop(item_set *items);
void items_destroy(item_set *items);

/* For a full disk: evicts what has not been wanted lately. */
void items_make_room(item_set *items);

bool text_blames_disk(const void *text, size_t size_bytes);

/* Fetches or builds the item unless it is there; `is_waiting` says which. */
void item_claim_take(item_claim *claim, item_set *items, item_kind kind, int64_t owner,
                     const char *digest);

/* The archive's file, $HYDRA_UNIT or the image's directory. It lives as long as the claim. */
const char *item_claim_path(const item_claim *claim);

/* A unit's $HYDRA_KEEP, which also lives as long as the claim. */
const char *item_claim_keep_path(const item_claim *claim);

/* Work that nobody else waits for is ended. Harmless for a claim that is not held. */
void item_claim_drop(item_claim *claim);

#endif
