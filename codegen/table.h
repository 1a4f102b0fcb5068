/* A hash table from strings to pointers. A zeroed one is empty. */
#ifndef HYDRA_CODEGEN_TABLE_H
#define HYDRA_CODEGEN_TABLE_H

#include <stddef.h>

typedef struct table_entry table_entry;

typedef struct table {
    table_entry *entries;
    size_t count;
    size_t capacity;
} table;

/* Adds or replaces. The key is not copied. */
void table_put(table *table, const char *key, const void *value);

/* Returns NULL if the key is absent. */
void *table_get(const table *table, const char *key);

#endif
