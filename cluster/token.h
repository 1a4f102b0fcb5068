/* Tokens: one word of text that says which cluster to trust, where it is, and who the bearer is. */
#ifndef HYDRA_CLUSTER_TOKEN_H
#define HYDRA_CLUSTER_TOKEN_H

#include "cluster/secret.h"
#include "hydra/v1/credential.pb-c.h"

#define CLUSTER_ID_BYTES 8
#define CLUSTER_ID_SIZE HEX_SIZE(CLUSTER_ID_BYTES)
#define TOKEN_ADDRESSES_SIZE 768
#define TOKEN_TEXT_SIZE 1280

/* The Token message, which credential.proto explains, in a form that needs no freeing. */
typedef struct token {
    char cluster_id[CLUSTER_ID_SIZE];
    digest authority_fingerprint;
    Hydra__V1__Role role;
    int64_t credential_id;
    uint8_t secret[SECRET_BYTES];
    char addresses[TOKEN_ADDRESSES_SIZE];
    bool advertised;
} token;

/* Ignores white space around the text, and a byte-order mark. A failure never quotes the text. */
bool hy_token_parse(token *token, const char *text, hydra_status *status);
bool hy_token_format(const token *token, char text[TOKEN_TEXT_SIZE], hydra_status *status);

/* A missing file is HYDRA_NOT_FOUND. */
bool hy_token_read(token *token, const char *file, hydra_status *status);
bool hy_token_write(const token *token, const char *file, hydra_status *status);

#endif
