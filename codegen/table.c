/* Open addressing with linear probing, never more than half full. */
#include "codegen/table.h"

#include <string.h>

#include "codegen/memory.h"

#define FIRST_CAPACITY 16
#define FNV_OFFSET_BASIS 2166136261U
#define FNV_PRIME 16777619U

struct table_entry {
    const char *key;
    const void *value;
};

static table_entry *find_entry(const table *table, const char *key) {
    uint32_t hash = FNV_OFFSET_BASIS;
    for (const char *c = key; *c; c++) {
        hash = (hash ^ (uint8_t)*c) * FNV_PRIME;
    }
    size_t index = hash % table->capacity;
    while (table->entries[index].key && strcmp(table->entries[index].key, key) != 0) {
        index = (index + 1) % table->capacity;
    }
    return &table->entries[index];
}

static void grow(table *small) {
    table large = {.capacity = small->capacity ? 2 * small->capacity : FIRST_CAPACITY};
    large.entries = allocate(large.capacity, sizeof *large.entries);
    for (size_t i = 0; i < small->capacity; i++) {
        if (small->entries[i].key) {
            *find_entry(&large, small->entries[i].key) = small->entries[i];
            large.count++;
        }
    }
    *small = large;
}

void table_put(table *table, const char *key, const void *value) {
    if (2 * table->count >= table->capacity) {
        grow(table);
    }
    table_entry *entry = find_entry(table, key);
    table->count += !entry->key;
    *entry = (table_entry){key, value};
}

void *table_get(const table *table, const char *key) {
    return table->count ? (void *)find_entry(table, key)->value : NULL;
}
