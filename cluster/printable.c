/* Printable UTF-8. */
#include "cluster/printable.h"

#include <string.h>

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

size_t hy_printable_length(const uint8_t *data, size_t size) {
    for (size_t i = 0; i < sizeof sequences / sizeof *sequences; i++) {
        if (matches(&sequences[i], data, size)) {
            return sequences[i].length;
        }
    }
    return 0;
}

void hy_printable_tail(ProtobufCBinaryData output, char *text, size_t text_size) {
    size_t end = output.len;
    while (end > 0 && output.data[end - 1] == '\n') {
        end--;
    }
    size_t next = 0;
    if (end >= text_size) {
        next = end - (text_size - 1);
        const uint8_t *newline = memchr(output.data + next - 1, '\n', end - next);
        next = newline ? (size_t)(newline + 1 - output.data) : next;
    }
    while (next < end) {
        const uint8_t *data = output.data + next;
        size_t length = *data == '\n' || *data == '\t' ? 1 : hy_printable_length(data, end - next);
        size_t step = length ? length : 1;
        memcpy(text, length ? data : (const uint8_t *)"?", step);
        text += step;
        next += step;
    }
    *text = '\0';
}
