/* Keys, signing requests and certificates. */
#include "cluster/program/keys.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "cluster/program/memory.h"

#define CURVE SN_X9_62_prime256v1
#define RENEWAL_MARGIN_SECONDS (30L * 24 * 60 * 60)

/* Given to OpenSSL so that an encrypted item fails instead of prompting on the terminal. */
static char no_passphrase[] = "";

bool openssl_error(hydra_status *status, const char *action) {
    const char *cause = ERR_reason_error_string(ERR_peek_last_error());
    hydra_status_set(status, HYDRA_INTERNAL, "cannot %s: %s", action,
                     cause ? cause : "OpenSSL gave no reason");
    ERR_clear_error();
    return false;
}

static BIO *open_reader(const char *text) {
    return must(BIO_new_mem_buf(text, -1));
}

static BIO *open_writer(void) {
    return must(BIO_new(BIO_s_mem()));
}

static char *close_writer(BIO *writer, int written) {
    if (!written) {
        out_of_memory();
    }
    char *data;
    long size = BIO_get_mem_data(writer, &data);
    char *text = copy_bytes(data, (size_t)size);
    BIO_free(writer);
    return text;
}

EVP_PKEY *key_generate(hydra_status *status) {
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", CURVE);
    if (!key) {
        openssl_error(status, "make a key");
    }
    return key;
}

EVP_PKEY *key_from_pem(const char *pem, hydra_status *status) {
    BIO *reader = open_reader(pem);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(reader, NULL, NULL, no_passphrase);
    BIO_free(reader);
    if (!key) {
        openssl_error(status, "read the key");
    }
    return key;
}

char *key_to_pem(const EVP_PKEY *key) {
    BIO *writer = open_writer();
    return close_writer(writer, PEM_write_bio_PrivateKey(writer, key, NULL, NULL, 0, NULL, NULL));
}

bool key_digest(const EVP_PKEY *key, digest *result, hydra_status *status) {
    uint8_t *encoded = NULL;
    int size = i2d_PUBKEY(key, &encoded);
    bool ok = size > 0 ? hy_digest(encoded, (size_t)size, result, status)
                       : openssl_error(status, "encode a public key");
    OPENSSL_free(encoded);
    return ok;
}

char *signing_request_create(EVP_PKEY *key, hydra_status *status) {
    X509_REQ *request = must(X509_REQ_new());
    char *pem = NULL;
    if (X509_REQ_set_pubkey(request, key) && X509_REQ_sign(request, key, EVP_sha256()) > 0) {
        BIO *writer = open_writer();
        pem = close_writer(writer, PEM_write_bio_X509_REQ(writer, request));
    } else {
        openssl_error(status, "make a signing request");
    }
    X509_REQ_free(request);
    return pem;
}

static bool is_on_curve(const EVP_PKEY *key) {
    char group[sizeof CURVE];
    return EVP_PKEY_get_group_name(key, group, sizeof group, NULL) && !strcmp(group, CURVE);
}

EVP_PKEY *signing_request_verify(const char *pem, hydra_status *status) {
    BIO *reader = open_reader(pem);
    X509_REQ *request = PEM_read_bio_X509_REQ(reader, NULL, NULL, no_passphrase);
    EVP_PKEY *key = request ? X509_REQ_get_pubkey(request) : NULL;
    if (!key || !is_on_curve(key) || X509_REQ_verify(request, key) != 1) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                         "signing_request must be a PKCS #10 request in PEM, signed by its own "
                         "P-256 key");
        ERR_clear_error();
        EVP_PKEY_free(key);
        key = NULL;
    }
    X509_REQ_free(request);
    BIO_free(reader);
    return key;
}

X509 *certificate_from_pem(const char *pem, hydra_status *status) {
    BIO *reader = open_reader(pem);
    X509 *certificate = PEM_read_bio_X509(reader, NULL, NULL, no_passphrase);
    BIO_free(reader);
    if (!certificate) {
        openssl_error(status, "read the certificate");
    }
    return certificate;
}

char *certificate_to_pem(const X509 *certificate) {
    BIO *writer = open_writer();
    return close_writer(writer, PEM_write_bio_X509(writer, certificate));
}

bool certificate_needs_renewal(const char *pem, time_t now) {
    X509 *certificate = certificate_from_pem(pem, NULL);
    time_t soon = now + RENEWAL_MARGIN_SECONDS;
    bool is_fresh = certificate && X509_cmp_time(X509_get0_notBefore(certificate), &now) < 0 &&
                    X509_cmp_time(X509_get0_notAfter(certificate), &soon) > 0;
    X509_free(certificate);
    return !is_fresh;
}
