/*
 * The renaming rule: something whose C names are reserved, or taken by an earlier declaration or an
 * imported file, gets underscores after its name until they are all free.
 */
#ifndef HYDRA_CODEGEN_NAMING_H
#define HYDRA_CODEGEN_NAMING_H

#include "codegen/model.h"

/*
 * Fills in the model's C names. A file's names depend only on it and its imports, so they are the
 * same in every run. Returns NULL, or an error for names that no renaming can mend.
 */
const char *assign_names(model *model);

#endif
