/* What Hydra adds to the files that protoc-gen-c writes. */
#ifndef HYDRA_CODEGEN_ADDITIONS_H
#define HYDRA_CODEGEN_ADDITIONS_H

#include "codegen/model.h"

/* For NAME.pb-c.h: the file's description, and helpers for presence and maps. */
char *write_added_declarations(const file *file);

/* For NAME.pb-c.c: the file's description. Call it before the request is edited. */
char *write_added_definitions(const file *file);

#endif
