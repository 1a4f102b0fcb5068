/* Building text within a limit. */
#include "rpc/codec/text.h"

#include <stdio.h>

#include "rpc/base/status.h"

#define INDENT "  "

int hy_slice_compare(slice left, const char *right) {
    size_t right_size = strlen(right);
    size_t shared = hy_min(left.size, right_size);
    int order = shared ? memcmp(left.data, right, shared) : 0;
    return order ? order : (left.size > right_size) - (left.size < right_size);
}

/* Returns room for `size_bytes` more and a NUL, or NULL. */
static char *extend(text_builder *text, size_t size_bytes) {
    if (text->state != TEXT_GOOD) {
        return NULL;
    }
    if (size_bytes > text->max_bytes - text->bytes.size) {
        text->state = TEXT_TOO_LONG;
        return NULL;
    }
    char *room = (char *)hy_buffer_extend(&text->bytes, size_bytes + 1);
    if (!room) {
        text->state = TEXT_OUT_OF_MEMORY;
        return NULL;
    }
    text->bytes.size--;
    return room;
}

void hy_text_add_bytes(text_builder *text, const void *data, size_t size_bytes) {
    char *room = size_bytes ? extend(text, size_bytes) : NULL;
    if (room) {
        memcpy(room, data, size_bytes);
    }
}

void hy_text_add(text_builder *text, const char *string) {
    hy_text_add_bytes(text, string, strlen(string));
}

void hy_text_format(text_builder *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size_bytes = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = extend(text, size_bytes);
    if (room) {
        va_start(arguments, format);
        vsnprintf(room, size_bytes + 1, format, arguments);
        va_end(arguments);
    }
}

void hy_text_indent(text_builder *text, size_t levels) {
    for (size_t i = 0; i < levels; i++) {
        hy_text_add(text, INDENT);
    }
}

char *hy_text_finish(text_builder *text, hydra_status *status) {
    char *end = extend(text, 0);
    if (end) {
        *end = '\0';
        return (char *)text->bytes.data;
    }
    hy_buffer_free(&text->bytes);
    if (text->state == TEXT_TOO_LONG) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED,
                         "the text would be longer than %zu bytes (%s)", text->max_bytes,
                         text->limit_name);
    } else {
        hy_status_out_of_memory(status);
    }
    return NULL;
}
