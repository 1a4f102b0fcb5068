/* Throw-away certificates. */
#ifndef HYDRA_TESTS_RPC_CORE_CERTIFICATES_H
#define HYDRA_TESTS_RPC_CORE_CERTIFICATES_H

typedef struct identity {
    char certificate[2048]; /* followed by its issuer's */
    char key[512];
    char fingerprint[65];
} identity;

/*
 * `names` is a subjectAltName, such as "DNS:a,IP:127.0.0.1". With no issuer it is an authority.
 * It expires in `days`, which may be negative.
 */
identity make_identity(const identity *issuer, const char *names, int days);

#endif
