/* Turning any bytes into safe text. */
#include "cluster/program/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "cluster/printable.h"

#define ELLIPSIS "..."
#define ESCAPE_LENGTH 4

char *escape_bytes(const void *data, size_t size_bytes, char *text, size_t text_size) {
    const uint8_t *bytes = data;
    size_t used = 0;
    for (size_t next = 0; next < size_bytes;) {
        size_t length = hy_printable_length(bytes + next, size_bytes - next);
        if (used + (length ? length : ESCAPE_LENGTH) + sizeof ELLIPSIS > text_size) {
            memcpy(text + used, ELLIPSIS, sizeof ELLIPSIS);
            return text;
        }
        if (length) {
            memcpy(text + used, bytes + next, length);
            used += length;
            next += length;
        } else {
            used += (size_t)snprintf(text + used, text_size - used, "\\x%02x", bytes[next++]);
        }
    }
    text[used] = '\0';
    return text;
}

char *escape_text(const char *source, char *text, size_t text_size) {
    return escape_bytes(source, strlen(source), text, text_size);
}
