/*
 * Names that generated code must leave to the languages, the C library and the runtime. Adding one
 * renames something in users' code, so the lists in reserved/ are part of the API.
 */
#ifndef HYDRA_CODEGEN_RESERVED_H
#define HYDRA_CODEGEN_RESERVED_H

#include <stdbool.h>

/* For a member of a struct, which only keywords and macros can disturb. */
bool is_reserved_member(const char *name);

/* For a type, function, variable or constant. */
bool is_reserved_global(const char *name);

#endif
