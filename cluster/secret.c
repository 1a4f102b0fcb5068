/* Randomness and hashing, from OpenSSL. */
#include "cluster/secret.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>

bool hy_random(void *data, size_t size_bytes, hydra_status *status) {
    return RAND_bytes(data, (int)size_bytes) == 1 ||
           hydra_status_set(status, HYDRA_INTERNAL, "OpenSSL has no source of randomness");
}

bool hy_random_id(char id[RANDOM_ID_SIZE], hydra_status *status) {
    uint8_t bytes[RANDOM_ID_BYTES];
    if (!hy_random(bytes, sizeof bytes, status)) {
        return false;
    }
    hy_hex(bytes, sizeof bytes, id);
    return true;
}

bool hy_digest(const void *data, size_t size_bytes, digest *result, hydra_status *status) {
    return EVP_Digest(data, size_bytes, result->bytes, NULL, EVP_sha256(), NULL) == 1 ||
           hydra_status_set(status, HYDRA_INTERNAL, "OpenSSL cannot compute a SHA-256");
}

bool hy_digest_equal(const digest *a, const digest *b) {
    return CRYPTO_memcmp(a->bytes, b->bytes, DIGEST_BYTES) == 0;
}

void hy_hex(const uint8_t *data, size_t size_bytes, char *text) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size_bytes; i++) {
        *text++ = digits[data[i] >> 4];
        *text++ = digits[data[i] & 0xf];
    }
    *text = '\0';
}

void hy_secret_free(char *text) {
    if (text) {
        OPENSSL_cleanse(text, strlen(text));
        free(text);
    }
}
