/* Collecting nodes' names one by one, to show them as a node set. */
#ifndef HYDRA_PROGRAM_NAME_LIST_H
#define HYDRA_PROGRAM_NAME_LIST_H

#include <stddef.h>

/* Start with all zeros. It borrows the names. */
typedef struct name_list {
    const char **names;
    size_t count;
} name_list;

void name_list_add(name_list *list, const char *name);

/* Such as "node[1-3]", for free(). It leaves the list empty. */
char *name_list_fold(name_list *list);

#endif
