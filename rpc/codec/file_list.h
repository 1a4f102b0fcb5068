/* Generated .proto files with all that they import, each once. */
#ifndef HYDRA_CODEC_FILE_LIST_H
#define HYDRA_CODEC_FILE_LIST_H

#include <hydra/message.h>

/* A zeroed list is empty. */
typedef struct file_list {
    const hydra_proto_file **files;
    size_t count;
    size_t capacity;
} file_list;

/* Adds `file` and then its imports, unless it is there. Returns false when out of memory. */
bool hy_file_list_add(file_list *list, const hydra_proto_file *file);

const hydra_proto_file *hy_file_list_find(const file_list *list, const char *name);
void hy_file_list_free(file_list *list);

#endif
