/* Finds what cannot be expressed in C, so that it gets an error instead of broken code. */
#ifndef HYDRA_CODEGEN_CHECK_H
#define HYDRA_CODEGEN_CHECK_H

#include "codegen/model.h"

/* Returns NULL, or an error that names the file and the symbol. */
const char *check_file(const file *file);

#endif
