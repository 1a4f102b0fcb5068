/* Base64, for bytes in JSON and in gRPC's headers. */
#ifndef HYDRA_BASE_BASE64_H
#define HYDRA_BASE_BASE64_H

#include "rpc/base/buffer.h"

#define BASE64_SIZE(size_bytes) (((size_bytes) + 2) / 3 * 4)

/* Writes BASE64_SIZE() characters of the standard alphabet, padded, and no NUL. */
void hy_base64_write(slice bytes, char *out);

/* Takes either alphabet, padded or not. `out` needs room for `text.size` bytes. */
bool hy_base64_parse(slice text, uint8_t *out, size_t *size_bytes);

#endif
