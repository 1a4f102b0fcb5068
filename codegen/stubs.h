/* Writes NAME.hydra.h and NAME.hydra.c: typed stubs over <hydra/stub.h>. */
#ifndef HYDRA_CODEGEN_STUBS_H
#define HYDRA_CODEGEN_STUBS_H

#include "codegen/model.h"
#include "codegen/stub_parts.h"

/* Every global name that the method's stubs define with its present prefix, then NULL. */
const char *const *stub_names(const method *method);

char *write_stub_header(const file *file);
char *write_stub_source(const file *file);

/* These serve the embedded stubs too. A part with no comment gets the method's. */
call_kinds kind_of(const method *method);
void declare_part(text *out, const table *variables, const stub_part *part,
                  const char *method_comment);
void define_part(text *out, const table *variables, const stub_part *part);

#endif
