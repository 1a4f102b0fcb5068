/* What the TLS source files share. */
#ifndef HYDRA_TRANSPORT_TLS_PRIVATE_H
#define HYDRA_TRANSPORT_TLS_PRIVATE_H

#include <openssl/ssl.h>
#include <stdatomic.h>

#include "rpc/transport/tls.h"

/* HTTP/2's name in ALPN, after its length. The framed protocol has none. */
#define ALPN_HTTP2 "\2h2"

/* One version of a hydra_tls's settings. Links keep theirs alive. */
typedef struct tls_settings {
    atomic_int references;
    SSL_CTX *context;
    char *peer_name;
    char pinned_authority[FINGERPRINT_TEXT_SIZE]; /* or empty */
    bool has_authority;
    bool trusts_system;
    bool optional_client_certificate;
} tls_settings;

tls_settings *hy_tls_current_settings(hydra_tls *tls);
void hy_tls_settings_release(tls_settings *settings);

bool hy_tls_fingerprint(const X509 *certificate, char text[FINGERPRINT_TEXT_SIZE]);

/* OpenSSL's first reason for the last failure. It empties this thread's error queue. */
const char *hy_tls_take_error(void);

#endif
