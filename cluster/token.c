/* Tokens to and from text. */
#include "cluster/token.h"

#include <hydra/message.h>
#include <openssl/evp.h>
#include <string.h>

#include "cluster/files.h"

#define PREFIX "hydra1_"
#define PREFIX_LENGTH (sizeof PREFIX - 1)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define WHITE_SPACE " \t\r\n"
#define BASE64URL "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

/* The check tells a token that was cut or mistyped from one that the manager refuses. */
#define CHECK_BYTES 4

/* What fits in a token's text, with room left for padding, a newline and the NUL. */
#define MAX_ENCODED_BYTES ((TOKEN_TEXT_SIZE - PREFIX_LENGTH - 2) / 4 * 3)

static void translate(char *text, const char *from, const char *to) {
    for (; *text; text++) {
        const char *found = strchr(from, *text);
        if (found) {
            *text = to[found - from];
        }
    }
}

/* Returns the number of bytes, or 0. */
static size_t decode_base64url(const char *text, size_t length, uint8_t bytes[TOKEN_TEXT_SIZE]) {
    char padded[TOKEN_TEXT_SIZE] = {0};
    size_t padded_length = (length + 3) / 4 * 4;
    if (padded_length >= sizeof padded || length % 4 == 1) {
        return 0;
    }
    memset(padded, '=', padded_length);
    memcpy(padded, text, length);
    translate(padded, "-_", "+/");
    return EVP_DecodeBlock(bytes, (uint8_t *)padded, (int)padded_length) < 0 ? 0 : length * 3 / 4;
}

static bool damaged(hydra_status *status) {
    return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "the token is cut short or damaged: copy all of it again");
}

static bool take_message(token *token, const Hydra__V1__Token *message) {
    if (strlen(message->cluster_id) != CLUSTER_ID_SIZE - 1 ||
        strspn(message->cluster_id, "0123456789abcdef") != CLUSTER_ID_SIZE - 1 ||
        message->authority_fingerprint.len != DIGEST_BYTES || message->secret.len != SECRET_BYTES ||
        strlen(message->addresses) >= TOKEN_ADDRESSES_SIZE) {
        return false;
    }
    *token = (struct token){
        .role = message->role,
        .credential_id = message->credential_id,
        .advertised = message->advertised,
    };
    memcpy(token->cluster_id, message->cluster_id, CLUSTER_ID_SIZE);
    memcpy(token->authority_fingerprint.bytes, message->authority_fingerprint.data, DIGEST_BYTES);
    memcpy(token->secret, message->secret.data, SECRET_BYTES);
    memcpy(token->addresses, message->addresses, strlen(message->addresses) + 1);
    return true;
}

static bool decode(token *token, const uint8_t *bytes, size_t size, hydra_status *status) {
    if (size <= CHECK_BYTES) {
        return damaged(status);
    }
    size -= CHECK_BYTES;
    digest check;
    if (!hy_digest(bytes, size, &check, status)) {
        return false;
    }
    if (memcmp(check.bytes, bytes + size, CHECK_BYTES)) {
        return damaged(status);
    }
    Hydra__V1__Token *message =
        hydra_message_decode(&hydra__v1__token__descriptor, bytes, size, NULL);
    bool ok = message && take_message(token, message);
    hydra_message_free(message);
    return ok || damaged(status);
}

bool hy_token_parse(token *token, const char *text, hydra_status *status) {
    if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))) {
        text += strlen(BYTE_ORDER_MARK);
    }
    text += strspn(text, WHITE_SPACE);
    if (strncmp(text, PREFIX, PREFIX_LENGTH)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "this is not a token: one starts with \"" PREFIX
                                "\", and comes from \"hydractl token\"");
    }
    text += PREFIX_LENGTH;
    size_t length = strspn(text, BASE64URL);
    if (text[length + strspn(text + length, WHITE_SPACE)]) {
        return damaged(status);
    }
    uint8_t bytes[TOKEN_TEXT_SIZE];
    return decode(token, bytes, decode_base64url(text, length, bytes), status);
}

bool hy_token_format(const token *token, char text[TOKEN_TEXT_SIZE], hydra_status *status) {
    struct token copy = *token;
    Hydra__V1__Token message = HYDRA__V1__TOKEN__INIT;
    message.cluster_id = copy.cluster_id;
    message.authority_fingerprint =
        (ProtobufCBinaryData){DIGEST_BYTES, copy.authority_fingerprint.bytes};
    message.role = copy.role;
    message.credential_id = copy.credential_id;
    message.secret = (ProtobufCBinaryData){SECRET_BYTES, copy.secret};
    message.addresses = copy.addresses;
    message.advertised = copy.advertised;

    uint8_t bytes[MAX_ENCODED_BYTES];
    if (hydra__v1__token__get_packed_size(&message) + CHECK_BYTES > sizeof bytes) {
        return hydra_status_set(status, HYDRA_INTERNAL, "the token is too long");
    }
    size_t size = hydra__v1__token__pack(&message, bytes);
    digest check;
    if (!hy_digest(bytes, size, &check, status)) {
        return false;
    }
    memcpy(bytes + size, check.bytes, CHECK_BYTES);

    memcpy(text, PREFIX, sizeof PREFIX);
    EVP_EncodeBlock((uint8_t *)text + PREFIX_LENGTH, bytes, (int)(size + CHECK_BYTES));
    translate(text, "+/", "-_");
    text[strcspn(text, "=")] = '\0';
    return true;
}

/* As when "--token" is taken for "--token-file". The INI file puts a directory before it. */
static bool is_token_itself(const char *file) {
    const char *start = strstr(file, PREFIX);
    return start && strspn(start + PREFIX_LENGTH, BASE64URL) > DIGEST_BYTES + SECRET_BYTES;
}

bool hy_token_read(token *token, const char *file, hydra_status *status) {
    char *text = hy_file_read(file, status);
    if (!text && is_token_itself(file)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a token was given in place of its file's name: put it in a file, "
                                "or in HYDRA_TOKEN");
    }
    if (!text) {
        return false;
    }
    hydra_status cause;
    bool ok = hy_token_parse(token, text, &cause) ||
              hydra_status_set(status, cause.code, "%s: %s", file, cause.message);
    hy_secret_free(text);
    return ok;
}

bool hy_token_write(const token *token, const char *file, hydra_status *status) {
    char text[TOKEN_TEXT_SIZE];
    if (!hy_token_format(token, text, status)) {
        return false;
    }
    memcpy(text + strlen(text), "\n", sizeof "\n");
    return hy_file_replace(file, text, status);
}
