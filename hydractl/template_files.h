/* The files of hydractl/templates, which are built into the program. */
#ifndef HYDRACTL_TEMPLATE_FILES_H
#define HYDRACTL_TEMPLATE_FILES_H

#include <hydra/status.h>

typedef struct template_file {
    const char *group; /* its directory's name; NULL ends the list */
    const char *name;
    size_t size_bytes;
    const unsigned char *data;
} template_file;

extern const template_file template_files[];

/* It replaces no file. */
bool template_file_write(const template_file *file, const char *directory, hydra_status *status);

#endif
