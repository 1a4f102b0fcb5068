/* The node's copies of units and input files. Each is fetched once, and a unit is built once. */
#ifndef HYDRA_NODE_CACHE_CACHE_H
#define HYDRA_NODE_CACHE_CACHE_H

#include "hydra/v1/attempt.pb-c.h"
#include "node/node.h"

typedef struct cache cache;

/* It touches nothing until a task has supplies. */
cache *cache_create(node *node);

/* Both accept NULL. Stop it before the channel and the slots go, and release every provision. */
void cache_stop(cache *cache);
void cache_destroy(cache *cache);

/* Makes room, if a task could not start because the disk is full. */
void cache_note_outcome(cache *cache, const slot_outcome *outcome);

/* One task's claim on its supplies, which stay in the cache until it is released. */
typedef struct provision provision;

/*
 * Runs once, and never inside cache_provide(). `failure` is NULL if all is there. Otherwise its
 * kind is BUILD_FAILED, with the end of deploy.sh's output in `log`; NODE_FAULT, if trying again
 * later may work; or NOT_STARTED. While the manager is away it goes on waiting.
 */
typedef void provision_callback(const Hydra__V1__Outcome *failure, ProtobufCBinaryData log,
                                void *context);

/* `assignment` has supplies or a guest. A job's new `generation` runs a failed build again. */
provision *cache_provide(node *node, const Hydra__V1__Assignment *assignment, int64_t job,
                         int32_t generation, provision_callback *ready, void *context);

/* Once all is there: lends the order its unit, inputs, $HYDRA_KEEP and any guest's files. */
void provision_describe(const provision *provision, Hydra__Node__Order *order);

/* At any time, its callback included; that will not run afterwards. Accepts NULL. */
void provision_release(provision *provision);

#endif
