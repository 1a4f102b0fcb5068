/* Gathering generated .proto files through their imports. */
#include "rpc/codec/file_list.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 16

const hydra_proto_file *hy_file_list_find(const file_list *list, const char *name) {
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->files[i]->name, name) == 0) {
            return list->files[i];
        }
    }
    return NULL;
}

bool hy_file_list_add(file_list *list, const hydra_proto_file *file) {
    if (hy_file_list_find(list, file->name)) {
        return true;
    }
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : FIRST_CAPACITY;
        const hydra_proto_file **files = reallocarray(list->files, capacity, sizeof *files);
        if (!files) {
            return false;
        }
        list->files = files;
        list->capacity = capacity;
    }
    list->files[list->count++] = file;
    for (size_t i = 0; i < file->import_count; i++) {
        if (!hy_file_list_add(list, file->imports[i])) {
            return false;
        }
    }
    return true;
}

void hy_file_list_free(file_list *list) {
    free(list->files);
    *list = (file_list){0};
}
