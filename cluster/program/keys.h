/* Keys, signing requests and certificates, to and from PEM. Text that is returned is for free(). */
#ifndef HYDRA_PROGRAM_KEYS_H
#define HYDRA_PROGRAM_KEYS_H

#include <openssl/x509.h>

#include "cluster/secret.h"

/* Reports OpenSSL's latest error as "cannot ACTION: CAUSE". */
bool openssl_error(hydra_status *status, const char *action);

/* A P-256 key. */
EVP_PKEY *key_generate(hydra_status *status);
EVP_PKEY *key_from_pem(const char *pem, hydra_status *status);
char *key_to_pem(const EVP_PKEY *key);

/* The hash of the public half, by which the manager knows a node. */
bool key_digest(const EVP_PKEY *key, digest *result, hydra_status *status);

char *signing_request_create(EVP_PKEY *key, hydra_status *status);

/* The request's public key, if it is a P-256 key whose holder signed the request. */
EVP_PKEY *signing_request_verify(const char *pem, hydra_status *status);

X509 *certificate_from_pem(const char *pem, hydra_status *status);
char *certificate_to_pem(const X509 *certificate);

/* Whether at `now` the certificate is not yet valid, or has under 30 days left. */
bool certificate_needs_renewal(const char *pem, time_t now);

#endif
