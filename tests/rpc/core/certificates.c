#include "tests/rpc/core/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdio.h>

#include "tests/rpc/check.h"

#define DAY_SECONDS (24L * 3600)

static void add_extension(X509 *certificate, int id, const char *value) {
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, id, value);
    require(extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

static void sign(X509 *certificate, EVP_PKEY *own_key, const identity *issuer) {
    if (!issuer) {
        add_extension(certificate, NID_basic_constraints, "critical,CA:TRUE");
        X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
        require(X509_sign(certificate, own_key, EVP_sha256()));
        return;
    }
    BIO *text = BIO_new(BIO_s_mem());
    BIO_printf(text, "%s%s", issuer->key, issuer->certificate);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, NULL);
    X509 *authority = PEM_read_bio_X509(text, NULL, NULL, NULL);
    X509_set_issuer_name(certificate, X509_get_subject_name(authority));
    require(X509_sign(certificate, key, EVP_sha256()));
    X509_free(authority);
    EVP_PKEY_free(key);
    BIO_free(text);
}

identity make_identity(const identity *issuer, const char *names, int days) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_set_version(certificate, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -100 * DAY_SECONDS);
    X509_gmtime_adj(X509_getm_notAfter(certificate), days * DAY_SECONDS);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
                               (const unsigned char *)names, -1, -1, 0);
    X509_set_pubkey(certificate, key);
    add_extension(certificate, NID_subject_alt_name, names);
    sign(certificate, key, issuer);

    identity made = {0};
    BIO *text = BIO_new(BIO_s_mem());
    PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL);
    BIO_read(text, made.key, sizeof made.key - 1);
    PEM_write_bio_X509(text, certificate);
    BIO_puts(text, issuer ? issuer->certificate : "");
    BIO_read(text, made.certificate, sizeof made.certificate - 1);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    require(X509_digest(certificate, EVP_sha256(), digest, NULL));
    for (size_t i = 0; i < sizeof digest; i++) {
        snprintf(made.fingerprint + 2 * i, 3, "%02x", digest[i]);
    }
    BIO_free(text);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return made;
}
