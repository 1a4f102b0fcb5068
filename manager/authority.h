/* The cluster's certificate authority. */
#ifndef HYDRA_MANAGER_AUTHORITY_H
#define HYDRA_MANAGER_AUTHORITY_H

#include "cluster/program/keys.h"
#include "cluster/token.h"

#define AUTHORITY_FILE "authority.pem"
#define CERTIFICATE_LIFE_DAYS 90

typedef struct authority {
    EVP_PKEY *key;
    X509 *certificate;
    char *certificate_pem;
    digest fingerprint;
    digest vouching_key;
    char cluster_id[CLUSTER_ID_SIZE]; /* the start of the fingerprint */
} authority;

/* Makes a new authority's key and certificate in `file`. */
bool authority_create(const char *file, hydra_status *status);

/* Free the authority even if loading fails. */
bool authority_load(authority *authority, const char *file, hydra_status *status);
void authority_free(authority *authority);

/* A node's certificate cannot be used to serve, so no node can pose as the manager. */
typedef enum certificate_use {
    FOR_SERVER,
    FOR_CLIENT,
} certificate_use;

/* A certificate for `key` under the DNS name `name`, in PEM, for free(). */
char *authority_issue(const authority *authority, EVP_PKEY *key, const char *name,
                      certificate_use use, hydra_status *status);

/* The same for a server with several names, such as "DNS:head,IP:10.0.0.7". */
char *authority_issue_for_names(const authority *authority, EVP_PKEY *key, const char *name,
                                const char *alternative_names, hydra_status *status);

/* An HMAC that only this authority can make, the same after every restart. */
digest authority_vouch(const authority *authority, const void *data, size_t size_bytes);

#endif
