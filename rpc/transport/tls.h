/* One connection's TLS. Like the session above it, it takes bytes and gives bytes. */
#ifndef HYDRA_TRANSPORT_TLS_H
#define HYDRA_TRANSPORT_TLS_H

#include <hydra/tls.h>
#include <sys/types.h>

#include "rpc/base/buffer.h"

#define FINGERPRINT_TEXT_SIZE 65

typedef struct tls_link {
    slice input;   /* the owner puts received bytes here, and reads until they are used up */
    buffer output; /* and sends these */
    bool is_established;
    char *peer_name; /* NULL unless the peer showed a certificate */
    char peer_fingerprint[FINGERPRINT_TEXT_SIZE];

    struct ssl_st *ssl;
    struct tls_settings *settings;
    char *expected_name;
} tls_link;

hydra_tls *hy_tls_retain(hydra_tls *tls);

/* Makes it trust the system's authorities, if it has none of its own. */
void hy_tls_take_for_channel(hydra_tls *tls);

/* Fails unless a server can use these settings. From then on, updates must suit one too. */
bool hy_tls_take_for_server(hydra_tls *tls, hydra_status *status);

/* `dialled_name` is what a client expects unless its settings name the peer; NULL for a server. */
tls_link *hy_tls_link_create(hydra_tls *tls, const char *dialled_name, bool dials_grpc,
                             hydra_status *status);
void hy_tls_link_destroy(tls_link *link);

/*
 * For an HTTP/1 server that does its own I/O: a reference to a new link's SSL, with no BIO. After
 * the handshake, hy_tls_link_identify() fills in the peer, or fails for lack of memory.
 */
struct ssl_st *hy_tls_link_lend(tls_link *link);
bool hy_tls_link_identify(tls_link *link);

/* Whether part of a TLS record has come. */
bool hy_tls_link_awaits_rest(const tls_link *link);

/* Shakes hands and decrypts. Returns the bytes written, 0 when it needs more input, or -1. */
ssize_t hy_tls_link_read(tls_link *link, uint8_t *out, size_t capacity, hydra_status *status);

/* Encrypts all of `plain` into the output of an established link. */
bool hy_tls_link_write(tls_link *link, slice plain, hydra_status *status);

/* Adds TLS's own goodbye to the output, once. Nothing can be written after it. */
void hy_tls_link_close(tls_link *link);

#endif
