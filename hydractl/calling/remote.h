/* A server named on the command line, with the flags that say how to reach it. */
#ifndef HYDRACTL_CALLING_REMOTE_H
#define HYDRACTL_CALLING_REMOTE_H

#include <hydra/channel.h>

#include "hydractl/command.h"

/* For the flag list of each command that opens a remote. */
/* clang-format off */
#define REMOTE_FLAGS                                                                               \
    {"header", 'H', "KEY:VALUE", "send this metadata, base64 for a -bin key; repeats"},            \
    {"timeout", 0, "SECONDS", "give up on a call after this long"},                                \
    {"tls", 0, NULL, "use TLS; each of the next four implies it"},                                 \
    {"authority", 0, "FILE", "trust these PEM certificates, not the system's"},                    \
    {"certificate", 0, "FILE", "show this PEM certificate to the server"},                         \
    {"key", 0, "FILE", "that certificate's PEM key"},                                              \
    {"peer-name", 0, "NAME", "expect this name in the server's certificate"}
/* clang-format on */

typedef struct remote {
    const char *target;
    hydra_channel *channel;
    hydra_metadata *metadata;
    int64_t timeout_ms; /* 0 for none */
} remote;

/* Opens the target in the first argument, runs `body` on it, and closes it. */
exit_status remote_run(const invocation *invocation,
                       exit_status (*body)(const struct invocation *, const remote *));

/* Prints each pair to standard error as "LABEL KEY: VALUE". */
void print_metadata(const char *label, const hydra_metadata *metadata);

#endif
