/* Turning any bytes into text that is safe in a log, a terminal or a protobuf string. */
#ifndef HYDRA_PROGRAM_TEXT_H
#define HYDRA_PROGRAM_TEXT_H

#include <stddef.h>

/*
 * Copies UTF-8 as it is, and writes control characters and all other bytes as \xNN. What does not
 * fit in `text_size`, which is at least 8, becomes "...". Returns `text`.
 */
char *escape_bytes(const void *data, size_t size_bytes, char *text, size_t text_size);
char *escape_text(const char *source, char *text, size_t text_size);

#endif
