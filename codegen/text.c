/* Building and searching strings. */
#include "codegen/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *format(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    int length = vsnprintf(NULL, 0, pattern, arguments);
    va_end(arguments);
    if (length < 0) {
        out_of_memory();
    }
    char *result = allocate((size_t)length + 1, 1);
    va_start(arguments, pattern);
    vsnprintf(result, (size_t)length + 1, pattern, arguments);
    va_end(arguments);
    return result;
}

char *copy_part(const char *start, size_t length) {
    return memcpy(allocate(length + 1, 1), start, length);
}

char *repeat(const char *string, size_t count) {
    text result = {0};
    for (size_t i = 0; i < count; i++) {
        append(&result, string);
    }
    return text_string(&result);
}

char *replace_all(const char *string, const char *old, const char *replacement) {
    text result = {0};
    for (const char *found; (found = strstr(string, old)); string = found + strlen(old)) {
        append_part(&result, string, (size_t)(found - string));
        append(&result, replacement);
    }
    append(&result, string);
    return text_string(&result);
}

bool starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string);
    return length >= strlen(suffix) && strcmp(string + length - strlen(suffix), suffix) == 0;
}

char *next_line(const char **cursor) {
    const char *start = *cursor;
    if (*start == '\0') {
        return NULL;
    }
    size_t length = strcspn(start, "\n");
    *cursor = start + length + (start[length] == '\n');
    return copy_part(start, length);
}

void append_part(text *out, const void *start, size_t length) {
    if (out->length + length >= out->capacity) {
        out->capacity = 2 * out->length + length + 1;
        char *larger = allocate(out->capacity, 1);
        if (out->data) {
            memcpy(larger, out->data, out->length);
        }
        out->data = larger;
    }
    memcpy(out->data + out->length, start, length);
    out->length += length;
}

void append(text *out, const char *string) {
    append_part(out, string, strlen(string));
}

void append_line(text *out, const char *line) {
    append(out, line);
    append(out, "\n");
}

char *text_string(const text *source) {
    return source->data ? source->data : allocate(1, 1);
}
