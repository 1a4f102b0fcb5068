/*
 * The generator's memory and strings. It runs once and ends, so everything lives until
 * release_memory(), and running out of memory ends the program with a message.
 */
#ifndef HYDRA_CODEGEN_MEMORY_H
#define HYDRA_CODEGEN_MEMORY_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Returns `count` zeroed elements. */
void *allocate(size_t count, size_t element_size) __attribute__((returns_nonnull));
void release_memory(void);

/* For unpacking messages into the same memory. */
extern ProtobufCAllocator message_allocator;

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

ProtobufCBinaryData pack(const ProtobufCMessage *message);

#endif
