/* The daemon's side of sandboxes: whether this machine can make them, and what they must hide. */
#ifndef HYDRA_NODE_SANDBOX_HOST_H
#define HYDRA_NODE_SANDBOX_HOST_H

#include "cluster/program/placeholders.h"
#include "node/node.h"

typedef struct sandbox_host {
    hydra_status problem; /* HYDRA_OK if it can sandbox */
    char *bubblewrap;
    word_list secrets;
    word_list secret_names;
} sandbox_host;

/* It makes one sandbox as a trial, and logs what came of it. Call it before any thread starts. */
sandbox_host *sandbox_host_create(const node *node, const char *work_directory);

/* The same trial as a helper, for "hydractl doctor". It takes a directory to work in. */
bool sandbox_host_try(char **arguments, hydra_status *verdict);

/* Accepts NULL. */
void sandbox_host_destroy(sandbox_host *host);

/* It borrows from both. */
Hydra__Node__Confinement sandbox_host_confine(const sandbox_host *host,
                                              const Hydra__V1__Sandbox *grants);

#endif
