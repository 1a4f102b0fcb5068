/* Turning hydra_tls_options into an OpenSSL context. */
#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "rpc/base/options.h"
#include "rpc/base/references.h"
#include "rpc/base/status.h"
#include "rpc/transport/tls_private.h"

struct hydra_tls {
    atomic_int references;
    atomic_bool has_dialled; /* so an update must suit a channel too */
    pthread_mutex_t lock;    /* for the rest */
    tls_settings *settings;
    bool has_served; /* so an update must suit a server too */
};

/* A PEM item, as the options give it. */
typedef struct pem_source {
    const char *what;
    const char *file;
    const char *text;
} pem_source;

const char *hy_tls_take_error(void) {
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason ? reason : "unknown error";
}

static bool is_given(pem_source source) {
    return source.file || source.text;
}

static bool refuse(pem_source source, const char *fault, hydra_status *status) {
    ERR_clear_error();
    if (source.file) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "cannot use %s_file \"%s\": %s",
                                source.what, source.file, fault);
    }
    return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "cannot use %s_pem: %s", source.what,
                            fault);
}

static BIO *open_pem(pem_source source, hydra_status *status) {
    if (source.file && source.text) {
        refuse(source, "the same item is also given as text", status);
        return NULL;
    }
    BIO *input = source.file ? BIO_new_file(source.file, "re") : BIO_new_mem_buf(source.text, -1);
    if (!input) {
        refuse(source, hy_error_text(errno), status);
    }
    return input;
}

/* Without this OpenSSL would ask on the terminal. */
static int give_no_password(char *password, int size, int writing, void *context) {
    (void)password;
    (void)size;
    (void)writing;
    (void)context;
    return -1;
}

static bool use_certificate(SSL_CTX *context, X509 *certificate, size_t index) {
    return index == 0 ? SSL_CTX_use_certificate(context, certificate)
                      : SSL_CTX_add1_chain_cert(context, certificate);
}

static bool trust_certificate(SSL_CTX *context, X509 *certificate, size_t index) {
    (void)index;
    return X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
}

static bool load_certificates(SSL_CTX *context, pem_source source,
                              bool (*use)(SSL_CTX *, X509 *, size_t), hydra_status *status) {
    BIO *input = open_pem(source, status);
    if (!input) {
        return false;
    }
    size_t count = 0;
    bool used = true;
    for (X509 *next; used && (next = PEM_read_bio_X509(input, NULL, give_no_password, NULL));) {
        used = use(context, next, count++);
        X509_free(next);
    }
    BIO_free(input);
    if (!used || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
        return refuse(source, hy_tls_take_error(), status);
    }
    ERR_clear_error();
    return count > 0 || refuse(source, "it holds no PEM certificate", status);
}

static bool load_key(SSL_CTX *context, pem_source source, hydra_status *status) {
    BIO *input = open_pem(source, status);
    if (!input) {
        return false;
    }
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, give_no_password, NULL);
    BIO_free(input);
    if (!key) {
        return refuse(source, "it holds no PEM key, or one that needs a password", status);
    }
    bool matches = SSL_CTX_use_PrivateKey(context, key) && SSL_CTX_check_private_key(context);
    EVP_PKEY_free(key);
    return matches || refuse(source, "it is not the certificate's key", status);
}

static bool load_identity(SSL_CTX *context, const hydra_tls_options *options,
                          hydra_status *status) {
    pem_source certificate = {"certificate", options->certificate_file, options->certificate_pem};
    pem_source key = {"key", options->key_file, options->key_pem};
    if (is_given(certificate) != is_given(key)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "TLS needs both a certificate and its key, or neither");
    }
    return !is_given(key) || (load_certificates(context, certificate, use_certificate, status) &&
                              load_key(context, key, status));
}

bool hy_tls_fingerprint(const X509 *certificate, char text[FINGERPRINT_TEXT_SIZE]) {
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (!X509_digest(certificate, EVP_sha256(), digest, NULL)) {
        return false;
    }
    for (size_t i = 0; i < sizeof digest; i++) {
        snprintf(text + 2 * i, sizeof "ff", "%02x", digest[i]);
    }
    return true;
}

/* Verifies as usual, but trusting only the certificate of the peer's chain that is pinned. */
static int verify_pinned(X509_STORE_CTX *verification, void *pinned_fingerprint) {
    STACK_OF(X509) *chain = X509_STORE_CTX_get0_untrusted(verification);
    STACK_OF(X509) *trusted = sk_X509_new_null();
    for (int i = 0; trusted && i < sk_X509_num(chain); i++) {
        char fingerprint[FINGERPRINT_TEXT_SIZE];
        if (hy_tls_fingerprint(sk_X509_value(chain, i), fingerprint) &&
            !strcasecmp(fingerprint, pinned_fingerprint)) {
            sk_X509_push(trusted, sk_X509_value(chain, i));
        }
    }
    int verified = 0;
    if (sk_X509_num(trusted) > 0) {
        X509_STORE_CTX_set0_trusted_stack(verification, trusted);
        verified = X509_verify_cert(verification) == 1;
    } else {
        X509_STORE_CTX_set_error(verification, X509_V_ERR_APPLICATION_VERIFICATION);
    }
    sk_X509_free(trusted);
    return verified;
}

static bool pin_authority(tls_settings *settings, const char *fingerprint, hydra_status *status) {
    size_t digits = FINGERPRINT_TEXT_SIZE - 1;
    if (strlen(fingerprint) != digits || strspn(fingerprint, "0123456789abcdefABCDEF") != digits) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "authority_fingerprint must be 64 hex digits");
    }
    memcpy(settings->pinned_authority, fingerprint, FINGERPRINT_TEXT_SIZE);
    SSL_CTX_set_cert_verify_callback(settings->context, verify_pinned, settings->pinned_authority);
    return true;
}

static bool load_authorities(tls_settings *settings, const hydra_tls_options *options,
                             hydra_status *status) {
    pem_source authority = {"authority", options->authority_file, options->authority_pem};
    settings->has_authority = is_given(authority) || options->authority_fingerprint;
    if (is_given(authority)) {
        return options->authority_fingerprint
                   ? refuse(authority, "authority_fingerprint is given as well", status)
                   : load_certificates(settings->context, authority, trust_certificate, status);
    }
    return !options->authority_fingerprint ||
           pin_authority(settings, options->authority_fingerprint, status);
}

/* Reading the system's authorities is slow, and a server never looks at them. */
static void prepare_for_channel(tls_settings *settings) {
    if (!settings->has_authority && !settings->trusts_system) {
        settings->trusts_system = true;
        SSL_CTX_set_default_verify_paths(settings->context);
        ERR_clear_error();
    }
}

/* gRPC's clients insist on this. The first bytes are what settles the protocol. */
static int accept_http2(SSL *ssl, const uint8_t **chosen, uint8_t *chosen_size,
                        const uint8_t *offered, unsigned offered_size, void *context) {
    (void)context;
    bool is_agreed =
        SSL_get_app_data(ssl) && offered_size > 0 &&
        SSL_select_next_proto((uint8_t **)chosen, chosen_size, (const uint8_t *)ALPN_HTTP2,
                              strlen(ALPN_HTTP2), offered, offered_size) == OPENSSL_NPN_NEGOTIATED;
    return is_agreed ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static void configure(SSL_CTX *context, const hydra_tls_options *options) {
    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    /* A resumed session would skip the checks that a renewed or revoked certificate needs. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_alpn_select_cb(context, accept_http2, NULL);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context),
                                X509_V_FLAG_PARTIAL_CHAIN |
                                    (options->ignore_dates ? X509_V_FLAG_NO_CHECK_TIME : 0));
}

void hy_tls_settings_release(tls_settings *settings) {
    if (settings && hy_reference_drop(&settings->references)) {
        SSL_CTX_free(settings->context);
        free(settings->peer_name);
        free(settings);
    }
}

static bool fill_settings(tls_settings *settings, const hydra_tls_options *options,
                          hydra_status *status) {
    if (options->peer_name && options->peer_name[0] == '\0') {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "peer_name is empty");
    }
    ERR_clear_error();
    settings->optional_client_certificate = options->optional_client_certificate;
    settings->context = SSL_CTX_new(TLS_method());
    settings->peer_name = options->peer_name ? strdup(options->peer_name) : NULL;
    if (!settings->context || (options->peer_name && !settings->peer_name)) {
        return hy_status_out_of_memory(status);
    }
    configure(settings->context, options);
    return load_identity(settings->context, options, status) &&
           load_authorities(settings, options, status);
}

/* A renewal that forgot the authority must not let every client in. */
static bool check_no_weaker(const tls_settings *old, const tls_settings *new,
                            hydra_status *status) {
    const char *dropped = NULL;
    if (old && old->has_authority && !new->has_authority) {
        dropped = "authority";
    } else if (old && old->peer_name && !new->peer_name) {
        dropped = "peer_name";
    } else if (old && SSL_CTX_get0_certificate(old->context) &&
               !SSL_CTX_get0_certificate(new->context)) {
        dropped = "certificate";
    }
    return !dropped || hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                        "an update replaces every TLS option, and this one would "
                                        "drop the %s; give it again",
                                        dropped);
}

static bool check_for_server(const tls_settings *settings, hydra_status *status) {
    if (!SSL_CTX_get0_certificate(settings->context)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a server's TLS options need a certificate and a key");
    }
    bool checks_clients = settings->peer_name || settings->optional_client_certificate;
    return !checks_clients || settings->has_authority ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "a server needs an authority to check its clients' certificates");
}

bool hydra_tls_update_sized(hydra_tls *tls, const hydra_tls_options *given, size_t options_size,
                            hydra_status *status) {
    hydra_tls_options options;
    if (!hy_options_read(&options, sizeof options, given, options_size, status)) {
        return false;
    }
    tls_settings *settings = calloc(1, sizeof *settings);
    if (!settings) {
        return hy_status_out_of_memory(status);
    }
    settings->references = 1;
    bool is_good = fill_settings(settings, &options, status);
    if (is_good && tls->has_dialled) {
        prepare_for_channel(settings); /* before the lock, which each new connection takes */
    }
    pthread_mutex_lock(&tls->lock);
    is_good = is_good && check_no_weaker(tls->settings, settings, status) &&
              (!tls->has_served || check_for_server(settings, status));
    if (is_good && tls->has_dialled) {
        prepare_for_channel(settings); /* in case the first channel has only just opened */
    }
    tls_settings *unused = is_good ? tls->settings : settings;
    tls->settings = is_good ? settings : tls->settings;
    pthread_mutex_unlock(&tls->lock);
    hy_tls_settings_release(unused);
    return is_good;
}

hydra_tls *hydra_tls_create_sized(const hydra_tls_options *options, size_t options_size,
                                  hydra_status *status) {
    hydra_tls *tls = calloc(1, sizeof *tls);
    if (!tls) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    tls->references = 1;
    pthread_mutex_init(&tls->lock, NULL);
    if (!hydra_tls_update_sized(tls, options, options_size, status)) {
        hydra_tls_destroy(tls);
        return NULL;
    }
    return tls;
}

hydra_tls *hy_tls_retain(hydra_tls *tls) {
    if (tls) {
        hy_reference_add(&tls->references);
    }
    return tls;
}

void hydra_tls_destroy(hydra_tls *tls) {
    if (tls && hy_reference_drop(&tls->references)) {
        hy_tls_settings_release(tls->settings);
        pthread_mutex_destroy(&tls->lock);
        free(tls);
    }
}

tls_settings *hy_tls_current_settings(hydra_tls *tls) {
    pthread_mutex_lock(&tls->lock);
    tls_settings *settings = tls->settings;
    hy_reference_add(&settings->references);
    pthread_mutex_unlock(&tls->lock);
    return settings;
}

bool hy_tls_take_for_server(hydra_tls *tls, hydra_status *status) {
    pthread_mutex_lock(&tls->lock);
    bool suits = check_for_server(tls->settings, status);
    tls->has_served |= suits;
    pthread_mutex_unlock(&tls->lock);
    return suits;
}

void hy_tls_take_for_channel(hydra_tls *tls) {
    pthread_mutex_lock(&tls->lock);
    tls->has_dialled = true;
    prepare_for_channel(tls->settings);
    pthread_mutex_unlock(&tls->lock);
}
