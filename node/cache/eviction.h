/* Keeping the cache under its size limit, by evicting what was wanted longest ago. */
#ifndef HYDRA_NODE_CACHE_EVICTION_H
#define HYDRA_NODE_CACHE_EVICTION_H

#include "node/node.h"

typedef struct evictor evictor;

/* Whether the item with this name in the cache's directory must stay. */
typedef bool item_guard(const char *name, void *context);

/* It borrows `directory`. */
evictor *evictor_create(node *node, const char *directory, item_guard *is_in_use, void *context);

/* Accepts NULL. */
void evictor_destroy(evictor *evictor);

void evictor_note_growth(evictor *evictor, int64_t size_bytes);

/* Evicts all that has not been wanted for a minute. */
void evictor_note_full_disk(evictor *evictor);

#endif
