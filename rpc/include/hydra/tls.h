/* TLS 1.3 and mutual TLS, for servers and channels. */
#ifndef HYDRA_TLS_H
#define HYDRA_TLS_H

#include <hydra/status.h>

HYDRA_BEGIN_DECLARATIONS

/* Give each PEM item as a file or as text, not both. */
typedef struct hydra_tls_options {
    /* This end's certificate, followed by any chain, and its key. A server needs them. */
    const char *certificate_file;
    const char *certificate_pem;
    const char *key_file;
    const char *key_pem;

    /*
     * The authorities that vouch for the peer. A channel with none trusts the system's. A server
     * with some demands a certificate from each client.
     */
    const char *authority_file;
    const char *authority_pem;

    /*
     * Instead of those: the SHA-256 of the authority's DER certificate, as 64 hex digits. The peer
     * must then send that certificate in its chain.
     */
    const char *authority_fingerprint;

    /*
     * The name that the peer's certificate must hold. For a channel the default is the target's
     * host or mDNS name, and "localhost" for a Unix socket. For a server it is any name.
     */
    const char *peer_name;

    /* Lets clients with no certificate in too; hydra_call_peer() tells them apart. */
    bool optional_client_certificate;

    /* Accepts a certificate outside its dates, for a machine whose clock cannot be trusted. */
    bool ignore_dates;
} hydra_tls_options;

/* Any number of servers and channels may share one, from any thread. */
typedef struct hydra_tls hydra_tls;

HYDRA_API hydra_tls *hydra_tls_create_sized(const hydra_tls_options *options, size_t options_size,
                                            hydra_status *status) HYDRA_MUST_USE;
HYDRA_API bool hydra_tls_update_sized(hydra_tls *tls, const hydra_tls_options *options,
                                      size_t options_size, hydra_status *status) HYDRA_MUST_USE;

/*
 * Reads the files now, and the system's authorities when a channel that needs them opens. Returns
 * NULL with a status that names the item that is wrong. Check that: a server or channel whose
 * `.tls` is NULL uses plaintext.
 */
static inline HYDRA_MUST_USE hydra_tls *hydra_tls_create(const hydra_tls_options *options,
                                                         hydra_status *status) {
    return hydra_tls_create_sized(options, sizeof *options, status);
}

/*
 * Replaces all settings for later connections, as after a renewal. It refuses to drop the
 * certificate, the authority or the peer's name, and it refuses settings that do not suit a server
 * that uses it. A failure changes nothing.
 */
static inline HYDRA_MUST_USE bool hydra_tls_update(hydra_tls *tls, const hydra_tls_options *options,
                                                   hydra_status *status) {
    return hydra_tls_update_sized(tls, options, sizeof *options, status);
}

/* Servers and channels that use it keep what they need, so this may come first. */
HYDRA_API void hydra_tls_destroy(hydra_tls *tls);

HYDRA_END_DECLARATIONS

#endif
