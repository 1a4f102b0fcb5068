/* Reaching a cluster's manager. Call it with the stubs generated from the files in hydra/v1. */
#ifndef HYDRA_CLUSTER_H
#define HYDRA_CLUSTER_H

#include <hydra/channel.h>

HYDRA_BEGIN_DECLARATIONS

/* NULL options mean the defaults, which are hydractl's. Everything is copied, except `loop`. */
typedef struct hydra_cluster_options {
    /*
     * The credential is the first of: `token`, the contents of `token_file`, $HYDRA_TOKEN, the
     * token stored by `hydractl login`, and the administrator's token of a manager in $HYDRA_HOME.
     */
    const char *token;
    const char *token_file;

    /* A channel target. By default it is $HYDRA_MANAGER, or else wherever the token leads. */
    const char *manager;

    hydra_loop *loop; /* as in hydra_channel_options */
} hydra_cluster_options;

HYDRA_API hydra_channel *hydra_cluster_connect_sized(const hydra_cluster_options *options,
                                                     size_t options_size,
                                                     hydra_status *status) HYDRA_MUST_USE;

/*
 * A channel that talks only to the manager of the token's cluster, and sends the token with each
 * call. End it with hydra_channel_destroy(). Returns NULL if there is no well-formed token. Any
 * thread.
 */
static inline HYDRA_MUST_USE hydra_channel *
hydra_cluster_connect(const hydra_cluster_options *options, hydra_status *status) {
    return hydra_cluster_connect_sized(options, sizeof *options, status);
}

HYDRA_END_DECLARATIONS

#endif
