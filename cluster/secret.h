/* Randomness and hashing, from OpenSSL. */
#ifndef HYDRA_CLUSTER_SECRET_H
#define HYDRA_CLUSTER_SECRET_H

#include <hydra/status.h>

#define SECRET_BYTES 32
#define DIGEST_BYTES 32
#define HEX_SIZE(size_bytes) (2 * (size_bytes) + 1)

#define RANDOM_ID_BYTES 16
#define RANDOM_ID_SIZE HEX_SIZE(RANDOM_ID_BYTES)

/* A SHA-256. */
typedef struct digest {
    uint8_t bytes[DIGEST_BYTES];
} digest;

bool hy_random(void *data, size_t size_bytes, hydra_status *status);
bool hy_random_id(char id[RANDOM_ID_SIZE], hydra_status *status);

bool hy_digest(const void *data, size_t size_bytes, digest *result, hydra_status *status);

/* Takes the same time wherever the two differ. */
bool hy_digest_equal(const digest *a, const digest *b);

/* `text` needs HEX_SIZE(size_bytes). */
void hy_hex(const uint8_t *data, size_t size_bytes, char *text);

/* Wipes and frees a string that holds a secret. Accepts NULL. */
void hy_secret_free(char *text);

#endif
