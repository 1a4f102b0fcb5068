/* Allocation for programs. */
#include "cluster/program/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void out_of_memory(void) {
    fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    abort();
}

void *allocate(size_t count, size_t size_bytes) {
    return must(calloc(count ? count : 1, size_bytes));
}

void *grow(void *array, size_t count, size_t item_bytes) {
    bool is_full = (count & (count - 1)) == 0; /* the capacity is a power of two */
    return is_full ? must(reallocarray(array, count ? count * 2 : 1, item_bytes)) : array;
}

char *copy_bytes(const void *data, size_t size_bytes) {
    char *copy = must(malloc(size_bytes + 1));
    if (size_bytes > 0) {
        memcpy(copy, data, size_bytes);
    }
    copy[size_bytes] = '\0';
    return copy;
}

char *copy_text(const char *text) {
    return must(strdup(text));
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must(length < 0 ? NULL : text);
}

void *copy_message(const ProtobufCMessage *message) {
    return must(hydra_message_copy(message, NULL));
}

ProtobufCBinaryData text_as_bytes(const char *text) {
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}
