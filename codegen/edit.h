/* Edits the request into one that protoc-gen-c can compile. mend.h undoes the disguises. */
#ifndef HYDRA_CODEGEN_EDIT_H
#define HYDRA_CODEGEN_EDIT_H

#include "codegen/model.h"

/*
 * protoc-gen-c would drop an underscore from a type's name, and would put it in the descriptors'
 * strings. So names get marks instead: runs of digits, which pass through every change of case.
 *
 * It also rounds floating-point defaults and misspells infinity, so they are replaced by stand-ins.
 */
typedef struct disguises {
    const char *rename_mark; /* an underscore in C names, and nothing in .proto names */
    const char *silent_mark; /* nothing in either */
    table defaults;          /* from a stand-in, as protoc-gen-c prints it, to the real C */
} disguises;

/* Every stand-in ends with this. */
#define STAND_IN_EXPONENT "e+30"

/* Changes the request in place, and with it the descriptors that the model points to. */
disguises edit_request(generator_request *request, const model *model);

#endif
