/* Checking that bytes are text. */
#ifndef HYDRA_BASE_UTF8_H
#define HYDRA_BASE_UTF8_H

#include "rpc/base/buffer.h"

/* The size of the well-formed UTF-8 character that `text` (not empty) starts with, or 0. */
size_t hy_utf8_character_size(slice text);

/* The size of the longest start of `text` that is well-formed UTF-8 with no NUL. */
size_t hy_utf8_span(slice text);

/* Whether all of `text` is well-formed UTF-8, in which a NUL is a character like any other. */
bool hy_utf8_is_valid(slice text);

/* Whether a well-formed character is one that a terminal may obey: C0, DEL or C1. */
static inline bool hy_utf8_is_control(const uint8_t *character) {
    return character[0] < ' ' || character[0] == 0x7f ||
           (character[0] == 0xc2 && character[1] < 0xa0);
}

#endif
