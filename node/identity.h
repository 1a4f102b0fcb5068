/* What makes a node the same node after a restart: its key, its certificate and its cluster. */
#ifndef HYDRA_NODE_IDENTITY_H
#define HYDRA_NODE_IDENTITY_H

#include <hydra/tls.h>

#include "cluster/files.h"
#include "cluster/token.h"

typedef struct identity {
    path directory;
    char *key_pem;
    char *certificate_pem; /* NULL until the node has joined */
    token cluster;         /* the token that it joined with, less the secret */
} identity;

bool identity_has_joined(const char *directory);

/* Reads the directory, and makes a key if it has none. Free the identity even if this fails. */
bool identity_load(identity *identity, const char *directory, hydra_status *status);
void identity_free(identity *identity);

/* For free(). */
char *identity_signing_request(const identity *identity, hydra_status *status);

bool identity_set_cluster(identity *identity, const token *token, hydra_status *status);
bool identity_set_certificate(identity *identity, const char *pem, hydra_status *status);

/* For "hydractl doctor": where it waits for its manager, or NULL. A full disk is no failure. */
void identity_note_listening(const identity *identity, const char *address);

/* Makes `*tls`, or updates it, to show the certificate and to trust only the cluster's manager. */
bool identity_apply(const identity *identity, hydra_tls **tls, hydra_status *status);

#endif
