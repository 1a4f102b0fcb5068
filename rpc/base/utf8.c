/* Well-formed UTF-8: no overlong form, no surrogate, and nothing past U+10FFFF. */
#include "rpc/base/utf8.h"

#include <string.h>

#define EACH_BYTE(value) (UINT64_MAX / UINT8_MAX * (value))

static bool is_between(uint8_t byte, uint8_t lowest, uint8_t highest) {
    return byte >= lowest && byte <= highest;
}

size_t hy_utf8_character_size(slice text) {
    uint8_t first = text.data[0];
    if (first < 0x80) {
        return 1;
    }
    size_t size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    if (!is_between(first, 0xc2, 0xf4) || text.size < size) {
        return 0;
    }
    uint8_t lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    uint8_t highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    if (!is_between(text.data[1], lowest, highest)) {
        return 0;
    }
    for (size_t i = 2; i < size; i++) {
        if (!is_between(text.data[i], 0x80, 0xbf)) {
            return 0;
        }
    }
    return size;
}

/* Whether eight bytes are all from 1 to 127. Subtracting one sets the top bit of a zero byte. */
static bool word_is_plain(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return ((word | (word - EACH_BYTE(1))) & EACH_BYTE(0x80)) == 0;
}

/* The last word overlaps the one before it, so that no byte is looked at alone. */
static size_t plain_span(slice text) {
    size_t offset = 0;
    while (text.size - offset >= sizeof(uint64_t) && word_is_plain(text.data + offset)) {
        offset += sizeof(uint64_t);
    }
    bool ends_plain = offset > 0 && text.size - offset < sizeof(uint64_t) &&
                      word_is_plain(text.data + text.size - sizeof(uint64_t));
    return ends_plain ? text.size : offset;
}

size_t hy_utf8_span(slice text) {
    size_t offset = plain_span(text);
    while (offset < text.size) {
        size_t left = text.size - offset;
        if (left >= sizeof(uint64_t) && word_is_plain(text.data + offset)) {
            offset += sizeof(uint64_t);
        } else if (is_between(text.data[offset], 1, 0x7f)) {
            offset++;
        } else {
            size_t size = hy_utf8_character_size((slice){text.data + offset, left});
            if (size < 2) {
                break;
            }
            offset += size;
        }
    }
    return offset;
}

bool hy_utf8_is_valid(slice text) {
    size_t span;
    while ((span = hy_utf8_span(text)) < text.size) {
        if (text.data[span] != '\0') {
            return false;
        }
        text = (slice){text.data + span + 1, text.size - span - 1};
    }
    return true;
}
