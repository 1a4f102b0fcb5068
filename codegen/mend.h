/* Finishes the files that protoc-gen-c wrote from an edited request. */
#ifndef HYDRA_CODEGEN_MEND_H
#define HYDRA_CODEGEN_MEND_H

#include "codegen/edit.h"

char *mend_header(const char *content, const char *additions, const file *file,
                  const disguises *disguises);

/* Returns NULL if the content is not laid out as expected. */
char *mend_source(const char *content, const char *additions, const file *file,
                  const disguises *disguises);

#endif
