/* One connection's TLS, over memory: OpenSSL's own socket code would raise SIGPIPE. */
#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <pthread.h>

#include "rpc/base/bytes.h"
#include "rpc/base/status.h"
#include "rpc/transport/tls_private.h"

static int bio_read(BIO *bio, char *out, size_t capacity, size_t *size_bytes) {
    tls_link *link = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *size_bytes = hy_min(capacity, link->input.size);
    if (*size_bytes == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(out, hy_slice_take(&link->input, *size_bytes), *size_bytes);
    return 1;
}

static int bio_write(BIO *bio, const char *data, size_t size_bytes, size_t *written_bytes) {
    tls_link *link = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *written_bytes = size_bytes;
    return hy_buffer_append(&link->output, data, size_bytes);
}

static long bio_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO *create_bio(tls_link *link) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static BIO_METHOD *method;
    pthread_mutex_lock(&lock);
    if (!method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "hydra"))) {
        BIO_meth_set_read_ex(method, bio_read);
        BIO_meth_set_write_ex(method, bio_write);
        BIO_meth_set_ctrl(method, bio_control);
    }
    BIO *bio = method ? BIO_new(method) : NULL;
    pthread_mutex_unlock(&lock);
    if (bio) {
        BIO_set_data(bio, link);
        BIO_set_init(bio, 1);
    }
    return bio;
}

static bool expect_name(tls_link *link, const char *name, bool is_client) {
    if (!(link->expected_name = strdup(name))) {
        return false;
    }
    /* An IPv6 address's zone is ours alone, and is in no certificate. */
    if (strchr(name, ':')) {
        link->expected_name[strcspn(name, "%")] = '\0';
    }
    name = link->expected_name;
    X509_VERIFY_PARAM *checks = SSL_get0_param(link->ssl);
    struct in6_addr number;
    if (inet_pton(AF_INET, name, &number) == 1 || inet_pton(AF_INET6, name, &number) == 1) {
        return X509_VERIFY_PARAM_set1_ip_asc(checks, name);
    }
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_host(checks, name, 0) &&
           (!is_client || SSL_set_tlsext_host_name(link->ssl, name));
}

static bool set_up(tls_link *link, const char *dialled_name) {
    const tls_settings *settings = link->settings;
    link->ssl = SSL_new(settings->context);
    BIO *bio = link->ssl ? create_bio(link) : NULL;
    if (!bio) {
        return false;
    }
    SSL_set_bio(link->ssl, bio, bio);
    if (dialled_name) {
        SSL_set_connect_state(link->ssl);
        SSL_set_verify(link->ssl, SSL_VERIFY_PEER, NULL);
    } else {
        int demand = settings->optional_client_certificate ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
        SSL_set_accept_state(link->ssl);
        SSL_set_app_data(link->ssl, link); /* which marks it as a port that speaks HTTP/2 */
        SSL_set_verify(link->ssl, settings->has_authority ? SSL_VERIFY_PEER | demand : 0, NULL);
    }
    const char *name = settings->peer_name ? settings->peer_name : dialled_name;
    return !name || expect_name(link, name, dialled_name != NULL);
}

/* Other people's gRPC servers may be older than TLS 1.3, and HTTP/2 allows 1.2. */
static bool offer_grpc(tls_link *link) {
    return SSL_set_min_proto_version(link->ssl, TLS1_2_VERSION) &&
           SSL_set_cipher_list(link->ssl, "ECDHE+AESGCM:ECDHE+CHACHA20") &&
           SSL_set_alpn_protos(link->ssl, (const uint8_t *)ALPN_HTTP2, strlen(ALPN_HTTP2)) == 0;
}

tls_link *hy_tls_link_create(hydra_tls *tls, const char *dialled_name, bool dials_grpc,
                             hydra_status *status) {
    tls_link *link = calloc(1, sizeof *link);
    if (!link) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    link->settings = hy_tls_current_settings(tls);
    if (!set_up(link, dialled_name) || (dials_grpc && !offer_grpc(link))) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "cannot start TLS: %s",
                         hy_tls_take_error());
        hy_tls_link_destroy(link);
        return NULL;
    }
    return link;
}

void hy_tls_link_destroy(tls_link *link) {
    if (link) {
        SSL_free(link->ssl);
        hy_tls_settings_release(link->settings);
        hy_buffer_free(&link->output);
        free(link->expected_name);
        free(link->peer_name);
        free(link);
    }
}

/* A name with a NUL in it would pass for a shorter one, so it counts as no name. */
static char *copy_name(const ASN1_STRING *name) {
    unsigned char *text = NULL;
    int length = name ? ASN1_STRING_to_UTF8(&text, name) : -1;
    bool is_whole = length >= 0 && strlen((char *)text) == (size_t)length;
    char *copy = strdup(is_whole ? (char *)text : "");
    OPENSSL_free(text);
    return copy;
}

static const ASN1_STRING *common_name(const X509 *certificate) {
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    return index < 0 ? NULL : X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index));
}

static char *name_of(const X509 *certificate) {
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    const ASN1_STRING *found = NULL;
    for (int i = 0; !found && i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        found = name->type == GEN_DNS ? name->d.dNSName : NULL;
    }
    char *copy = copy_name(found ? found : common_name(certificate));
    GENERAL_NAMES_free(names);
    return copy;
}

static bool establish(tls_link *link) {
    const X509 *certificate = SSL_get0_peer_certificate(link->ssl);
    link->is_established = true;
    return !certificate || (hy_tls_fingerprint(certificate, link->peer_fingerprint) &&
                            (link->peer_name = name_of(certificate)));
}

struct ssl_st *hy_tls_link_lend(tls_link *link) {
    SSL_set_bio(link->ssl, NULL, NULL);
    SSL_set_app_data(link->ssl, NULL);
    SSL_up_ref(link->ssl);
    return link->ssl;
}

bool hy_tls_link_identify(tls_link *link) {
    return link->peer_name || establish(link);
}

static bool explain_verification(const tls_link *link, long result, hydra_status *status) {
    ERR_clear_error();
    if (result == X509_V_ERR_HOSTNAME_MISMATCH || result == X509_V_ERR_IP_ADDRESS_MISMATCH) {
        return hydra_status_set(status, HYDRA_UNAVAILABLE,
                                "TLS: the peer's certificate is not for the name \"%s\" (if it "
                                "goes by another, give that as the peer name)",
                                link->expected_name);
    }
    return hydra_status_set(status, HYDRA_UNAVAILABLE,
                            "TLS: the peer's certificate is not trusted: %s",
                            result == X509_V_ERR_APPLICATION_VERIFICATION
                                ? "its authority does not have the expected fingerprint"
                                : X509_verify_cert_error_string(result));
}

static const char *advice_for(int reason) {
    switch (reason) {
    case SSL_R_WRONG_VERSION_NUMBER:
        return " (the peer does not use TLS)";
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
        return " (the server wants a client certificate)";
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
        return " (the peer does not accept our certificate)";
    default:
        return "";
    }
}

static bool explain(const tls_link *link, hydra_status *status) {
    long verification = SSL_get_verify_result(link->ssl);
    if (verification != X509_V_OK) {
        return explain_verification(link, verification, status);
    }
    const char *advice = advice_for(ERR_GET_REASON(ERR_peek_error()));
    return hydra_status_set(status, HYDRA_UNAVAILABLE, "TLS: %s%s", hy_tls_take_error(), advice);
}

ssize_t hy_tls_link_read(tls_link *link, uint8_t *out, size_t capacity, hydra_status *status) {
    ERR_clear_error();
    size_t size_bytes = 0;
    int result = SSL_read_ex(link->ssl, out, capacity, &size_bytes);
    int error = SSL_get_error(link->ssl, result);
    if (error == SSL_ERROR_ZERO_RETURN) {
        hydra_status_set(status, HYDRA_UNAVAILABLE, "the peer closed the connection");
        return -1;
    }
    if (error != SSL_ERROR_NONE && error != SSL_ERROR_WANT_READ) {
        explain(link, status);
        return -1;
    }
    if (!link->is_established && SSL_is_init_finished(link->ssl) && !establish(link)) {
        hy_status_out_of_memory(status);
        return -1;
    }
    return (ssize_t)size_bytes;
}

bool hy_tls_link_write(tls_link *link, slice plain, hydra_status *status) {
    ERR_clear_error();
    size_t written_bytes;
    return SSL_write_ex(link->ssl, plain.data, plain.size, &written_bytes) || explain(link, status);
}

void hy_tls_link_close(tls_link *link) {
    if (!(SSL_get_shutdown(link->ssl) & SSL_SENT_SHUTDOWN)) {
        SSL_shutdown(link->ssl);
        ERR_clear_error();
    }
}

/* "RB" is OpenSSL's state between a record's header and its body. */
bool hy_tls_link_awaits_rest(const tls_link *link) {
    return SSL_has_pending(link->ssl) || !strcmp(SSL_rstate_string(link->ssl), "RB");
}
