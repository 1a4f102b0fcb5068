/* Sizes, as people write and read them. The units are powers of 1,024. */
#ifndef HYDRA_PROGRAM_SIZE_H
#define HYDRA_PROGRAM_SIZE_H

#include <stdbool.h>
#include <stdint.h>

#define BYTES_PER_KIB 1024
#define SIZE_MAX_BYTES (1LL << 50)

/*
 * Reads "512M", "1.5 GiB", "100B" or "0". Otherwise the unit is needed, since a bare number is
 * bytes to some people and megabytes to others.
 */
bool size_parse(const char *text, int64_t *size_bytes);

typedef struct size_text {
    char text[sizeof "-9223372036854775808B"];
} size_text;

/* Such as "1.5G", with at most one decimal. size_parse() takes it. */
size_text size_roughly(int64_t size_bytes);

#endif
