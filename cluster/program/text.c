/* Turning any bytes into safe text. */
#include "cluster/program/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define ELLIPSIS "..."
#define ESCAPE_LENGTH 4

/* The well-formed UTF-8 sequences of RFC 3629, less the control characters. */
static const struct sequence {
    uint8_t first_low, first_high, second_low, second_high, length;
} sequences[] = {
    {0x20, 0x7e, 0, 0, 1},       {0xc2, 0xc2, 0xa0, 0xbf, 2}, {0xc3, 0xdf, 0x80, 0xbf, 2},
    {0xe0, 0xe0, 0xa0, 0xbf, 3}, {0xe1, 0xec, 0x80, 0xbf, 3}, {0xed, 0xed, 0x80, 0x9f, 3},
    {0xee, 0xef, 0x80, 0xbf, 3}, {0xf0, 0xf0, 0x90, 0xbf, 4}, {0xf1, 0xf3, 0x80, 0xbf, 4},
    {0xf4, 0xf4, 0x80, 0x8f, 4},
};

static bool matches(const struct sequence *sequence, const uint8_t *data, size_t size) {
    bool ok = size >= sequence->length && data[0] >= sequence->first_low &&
              data[0] <= sequence->first_high;
    for (size_t i = 1; ok && i < sequence->length; i++) {
        ok = i == 1 ? data[i] >= sequence->second_low && data[i] <= sequence->second_high
                    : (data[i] & 0xc0) == 0x80;
    }
    return ok;
}

/* The length of the printable character at `data`, or 0. */
static size_t printable_length(const uint8_t *data, size_t size) {
    for (size_t i = 0; i < sizeof sequences / sizeof *sequences; i++) {
        if (matches(&sequences[i], data, size)) {
            return sequences[i].length;
        }
    }
    return 0;
}

char *escape_bytes(const void *data, size_t size_bytes, char *text, size_t text_size) {
    const uint8_t *bytes = data;
    size_t used = 0;
    for (size_t next = 0; next < size_bytes;) {
        size_t length = printable_length(bytes + next, size_bytes - next);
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
