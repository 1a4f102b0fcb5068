/* The schemas of types that turn up inside an Any, fetched from the server as they are met. */
#ifndef HYDRACTL_CALLING_SCHEMA_CACHE_H
#define HYDRACTL_CALLING_SCHEMA_CACHE_H

#include <hydra/schema.h>
#include <pthread.h>

#include "hydractl/calling/remote.h"

#define MAX_CACHED_SCHEMAS 256

typedef struct schema_cache {
    const remote *remote;
    pthread_mutex_t lock;
    struct {
        char *type;
        hydra_schema *schema;
    } entries[MAX_CACHED_SCHEMAS];
    size_t count;
} schema_cache;

void schema_cache_init(schema_cache *cache, const remote *remote);
void schema_cache_free(schema_cache *cache);

/* A `find_schema` for hydra_json_options, with the cache as its context. Any thread. */
const hydra_schema *schema_cache_find(const char *type, void *context);

#endif
