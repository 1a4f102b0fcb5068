/* Strings. Like all of the generator's memory, they live until release_memory(). */
#ifndef HYDRA_CODEGEN_TEXT_H
#define HYDRA_CODEGEN_TEXT_H

#include <stdbool.h>

#include "codegen/memory.h"

char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *copy_part(const char *start, size_t length);
char *repeat(const char *string, size_t count);
char *replace_all(const char *string, const char *old, const char *replacement);
bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);

/* Returns the line at `*cursor` without its newline and moves past it, or NULL at the end. */
char *next_line(const char **cursor);

/* A growing string. A zeroed one is empty. */
typedef struct text {
    char *data;
    size_t length;
    size_t capacity;
} text;

void append_part(text *out, const void *start, size_t length);
void append(text *out, const char *string);
void append_line(text *out, const char *line);
char *text_string(const text *source);

#endif
