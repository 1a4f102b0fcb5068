/* Base64. */
#include "rpc/base/base64.h"

#include <string.h>

#define BITS_PER_SYMBOL 6
#define SYMBOL_MASK 0x3f
#define GROUP_BYTES 3
#define GROUP_SYMBOLS 4

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void hy_base64_write(slice bytes, char *out) {
    for (size_t offset = 0; offset < bytes.size; offset += GROUP_BYTES) {
        size_t count = hy_min(GROUP_BYTES, bytes.size - offset);
        uint32_t bits = 0;
        for (size_t i = 0; i < GROUP_BYTES; i++) {
            bits = bits << 8 | (i < count ? bytes.data[offset + i] : 0);
        }
        char group[] = {'=', '=', '=', '='};
        for (size_t i = 0; i <= count; i++) {
            group[i] = alphabet[bits >> BITS_PER_SYMBOL * (GROUP_SYMBOLS - 1 - i) & SYMBOL_MASK];
        }
        memcpy(out + offset / GROUP_BYTES * GROUP_SYMBOLS, group, sizeof group);
    }
}

/* Returns -1 for a character of neither alphabet. */
static int symbol_value(uint8_t symbol) {
    int standard = symbol == '-' ? '+' : symbol == '_' ? '/' : symbol;
    const char *found = memchr(alphabet, standard, sizeof alphabet - 1);
    return found ? (int)(found - alphabet) : -1;
}

bool hy_base64_parse(slice text, uint8_t *out, size_t *size_bytes) {
    for (int padding = 0; padding < 2 && text.size > 0 && text.data[text.size - 1] == '=';
         padding++) {
        text.size--;
    }
    uint32_t bits = 0;
    unsigned bit_count = 0;
    *size_bytes = 0;
    for (size_t i = 0; i < text.size; i++) {
        int value = symbol_value(text.data[i]);
        if (value < 0) {
            return false;
        }
        bits = bits << BITS_PER_SYMBOL | (uint32_t)value;
        bit_count += BITS_PER_SYMBOL;
        if (bit_count >= 8) {
            bit_count -= 8;
            out[(*size_bytes)++] = (uint8_t)(bits >> bit_count);
        }
    }
    return text.size % GROUP_SYMBOLS != 1;
}
