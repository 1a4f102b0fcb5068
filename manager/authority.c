/* The cluster's certificate authority. */
#include "manager/authority.h"

#include <openssl/hmac.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"

#define AUTHORITY_NAME "Hydra cluster authority"
#define SERIAL_BITS 127

/* The authority outlasts any error in the clock of the machine that makes it. */
#define AUTHORITY_START "19700101000000Z"
#define AUTHORITY_END "99991231235959Z"

/* For clients whose clocks run behind. */
#define BACKDATE_DAYS 1

typedef struct extension {
    int id; /* 0 ends a list */
    const char *value;
} extension;

static bool set_serial(X509 *certificate) {
    BIGNUM *serial = must(BN_new());
    bool ok = BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
              BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return ok;
}

static bool set_subject(X509 *certificate, EVP_PKEY *key, const char *name) {
    return X509_set_version(certificate, X509_VERSION_3) && set_serial(certificate) &&
           X509_set_pubkey(certificate, key) &&
           X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                      MBSTRING_ASC, (const uint8_t *)name, -1, -1, 0);
}

static bool sign(X509 *certificate, const extension *extensions, X509 *issuer, EVP_PKEY *key) {
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509V3_set_ctx_nodb(&context);
    bool ok = X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
    for (; ok && extensions->id; extensions++) {
        X509_EXTENSION *made =
            X509V3_EXT_conf_nid(NULL, &context, extensions->id, extensions->value);
        ok = made && X509_add_ext(certificate, made, -1);
        X509_EXTENSION_free(made);
    }
    return ok && X509_sign(certificate, key, EVP_sha256()) > 0;
}

static char *make_own_certificate(EVP_PKEY *key, hydra_status *status) {
    static const extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    X509 *certificate = must(X509_new());
    char *pem = NULL;
    if (set_subject(certificate, key, AUTHORITY_NAME) &&
        ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), AUTHORITY_START) &&
        ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), AUTHORITY_END) &&
        sign(certificate, extensions, certificate, key)) {
        pem = certificate_to_pem(certificate);
    } else {
        openssl_error(status, "make the authority's certificate");
    }
    X509_free(certificate);
    return pem;
}

bool authority_create(const char *file, hydra_status *status) {
    EVP_PKEY *key = key_generate(status);
    char *certificate_pem = key ? make_own_certificate(key, status) : NULL;
    bool ok = false;
    if (certificate_pem) {
        char *key_pem = key_to_pem(key);
        char *text = format_text("%s%s", certificate_pem, key_pem);
        ok = hy_file_replace(file, text, status);
        hy_secret_free(text);
        hy_secret_free(key_pem);
    }
    free(certificate_pem);
    EVP_PKEY_free(key);
    return ok;
}

digest authority_vouch(const authority *authority, const void *data, size_t size_bytes) {
    digest mac;
    const digest *key = &authority->vouching_key;
    must(HMAC(EVP_sha256(), key->bytes, sizeof key->bytes, data, size_bytes, mac.bytes, NULL));
    return mac;
}

/* The file holds the private key, so its hash is as secret as that is. */
bool authority_load(authority *authority, const char *file, hydra_status *status) {
    *authority = (struct authority){0};
    char *text = hy_file_read(file, status);
    if (!text) {
        return false;
    }
    bool is_hashed = hy_digest(text, strlen(text), &authority->vouching_key, NULL);
    authority->key = is_hashed ? key_from_pem(text, NULL) : NULL;
    authority->certificate = certificate_from_pem(text, NULL);
    hy_secret_free(text);
    if (!authority->key || !authority->certificate ||
        !X509_check_private_key(authority->certificate, authority->key) ||
        !X509_digest(authority->certificate, EVP_sha256(), authority->fingerprint.bytes, NULL)) {
        return hydra_status_set(status, HYDRA_DATA_LOSS,
                                "%s does not hold a certificate and its key: restore it from a "
                                "backup",
                                file);
    }
    authority->certificate_pem = certificate_to_pem(authority->certificate);
    hy_hex(authority->fingerprint.bytes, CLUSTER_ID_BYTES, authority->cluster_id);
    return true;
}

void authority_free(authority *authority) {
    EVP_PKEY_free(authority->key);
    X509_free(authority->certificate);
    free(authority->certificate_pem);
}

static char *issue(const authority *authority, EVP_PKEY *key, const char *name,
                   const char *alternative_names, certificate_use use, hydra_status *status) {
    const extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, use == FOR_SERVER ? "serverAuth" : "clientAuth"},
        {NID_subject_alt_name, alternative_names},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid:always"},
        {0},
    };
    X509 *certificate = must(X509_new());
    char *pem = NULL;
    if (set_subject(certificate, key, name) &&
        X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATE_DAYS, 0, NULL) &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), CERTIFICATE_LIFE_DAYS, 0, NULL) &&
        sign(certificate, extensions, authority->certificate, authority->key)) {
        pem = certificate_to_pem(certificate);
    } else {
        openssl_error(status, "make a certificate");
    }
    X509_free(certificate);
    return pem;
}

char *authority_issue(const authority *authority, EVP_PKEY *key, const char *name,
                      certificate_use use, hydra_status *status) {
    char *alternative_name = format_text("DNS:%s", name);
    char *pem = issue(authority, key, name, alternative_name, use, status);
    free(alternative_name);
    return pem;
}

char *authority_issue_for_names(const authority *authority, EVP_PKEY *key, const char *name,
                                const char *alternative_names, hydra_status *status) {
    return issue(authority, key, name, alternative_names, FOR_SERVER, status);
}
