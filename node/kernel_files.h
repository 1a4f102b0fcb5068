/* The small files of names and numbers in /proc, /sys and cgroups. */
#ifndef HYDRA_NODE_KERNEL_FILES_H
#define HYDRA_NODE_KERNEL_FILES_H

#include <stdbool.h>
#include <stdint.h>

/* Its text, however long, for free(); or NULL. */
char *kernel_file_read(const char *directory, const char *name);

/* The file must exist. On failure it sets `errno`. */
bool kernel_file_write(const char *directory, const char *name, const char *text);

/* The number on the line that starts with the word `name`. 0 if there is none, or no text. */
uint64_t kernel_field(const char *text, const char *name);

#endif
