/* Schemas fetched on demand. */
#include "hydractl/calling/schema_cache.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "hydractl/calling/remote_schema.h"
#include "hydractl/report.h"

void schema_cache_init(schema_cache *cache, const remote *remote) {
    *cache = (schema_cache){.remote = remote, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void schema_cache_free(schema_cache *cache) {
    for (size_t i = 0; i < cache->count; i++) {
        free(cache->entries[i].type);
        hydra_schema_destroy(cache->entries[i].schema);
    }
    pthread_mutex_destroy(&cache->lock);
}

static const hydra_schema *find_or_fetch(schema_cache *cache, const char *type) {
    for (size_t i = 0; i < cache->count; i++) {
        if (strcmp(cache->entries[i].type, type) == 0) {
            return cache->entries[i].schema;
        }
    }
    if (cache->count == MAX_CACHED_SCHEMAS) {
        report_note("one call can fetch at most %d types for its Any fields", MAX_CACHED_SCHEMAS);
        return NULL;
    }
    hydra_status status;
    hydra_schema *schema = remote_fetch_schema(cache->remote, type, &status);
    if (!schema) {
        if (status.code != HYDRA_NOT_FOUND) {
            report_status(&status);
        }
        return NULL;
    }
    cache->entries[cache->count].type = copy_text(type);
    cache->entries[cache->count++].schema = schema;
    return schema;
}

const hydra_schema *schema_cache_find(const char *type, void *context) {
    schema_cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    const hydra_schema *schema = find_or_fetch(cache, type);
    pthread_mutex_unlock(&cache->lock);
    return schema;
}
