/* Writing C: templates, and comments that come from a .proto file. */
#ifndef HYDRA_CODEGEN_EMIT_H
#define HYDRA_CODEGEN_EMIT_H

#include "codegen/table.h"
#include "codegen/text.h"

/*
 * Appends `pattern` with each $name$ replaced by its value in `variables`. A line that uses a
 * variable with no value is left out. Long lines of code are broken after a comma.
 */
void emit(text *out, const table *variables, const char *pattern);

/* Sets a variable that expands to nothing, and so only decides whether its lines are written. */
void set_condition(table *variables, const char *name, bool holds);

/* The text, changed just enough that no compiler reads any of it as more than a comment. */
char *make_comment_safe(const char *comment);

/* Appends a block comment, unless the text is blank. */
void emit_comment(text *out, const char *indent, const char *comment);

/* The first line of every generated file. */
void emit_banner(text *out, const char *proto_path);

#endif
