/* The stubs that --hydra_opt=nanopb writes, for <hydra/embedded.h>. */
#ifndef HYDRA_CODEGEN_EMBEDDED_STUBS_H
#define HYDRA_CODEGEN_EMBEDDED_STUBS_H

#include "codegen/model.h"

/* Renames the methods whose stubs would take a name of nanopb's. Returns NULL, or an error. */
const char *name_embedded_stubs(model *model);

char *write_embedded_header(const file *file);
char *write_embedded_source(const file *file);

#endif
