/* Collecting nodes' names, to show them as a node set. */
#include "cluster/program/name_list.h"

#include <hydra/nodeset.h>
#include <string.h>

#include "cluster/program/memory.h"

void name_list_add(name_list *list, const char *name) {
    list->names = grow(list->names, list->count, sizeof name);
    list->names[list->count++] = name;
}

/* A set sorts itself at each addition, so all the names go in at once. */
char *name_list_fold(name_list *list) {
    size_t size = 1;
    for (size_t i = 0; i < list->count; i++) {
        size += strlen(list->names[i]) + 1;
    }
    char *joined = allocate(size, 1);
    char *end = joined;
    for (size_t i = 0; i < list->count; i++) {
        end = stpcpy(stpcpy(end, i > 0 ? "," : ""), list->names[i]);
    }
    hydra_nodeset *set = must(hydra_nodeset_create());
    char *folded =
        hydra_nodeset_add(set, joined, NULL) ? must(hydra_nodeset_fold(set)) : copy_text(joined);
    hydra_nodeset_destroy(set);
    free(joined);
    free(list->names);
    *list = (name_list){0};
    return folded;
}
