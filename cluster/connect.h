/* Opening channels to a manager, as a token's bearer or as a node. */
#ifndef HYDRA_CLUSTER_CONNECT_H
#define HYDRA_CLUSTER_CONNECT_H

#include <hydra/cluster.h>

#include "cluster/token.h"

/* The name in every manager's certificate. */
#define MANAGER_PEER_NAME "hydra-manager"

/* A manager's mDNS name is this and its cluster's id. */
#define MANAGER_MDNS_PREFIX "hydra-manager-"

#define AUTHORIZATION_KEY "authorization"
#define BEARER_PREFIX "Bearer "

/* A peer that is silent for the sum of these counts as gone. */
#define CLUSTER_KEEPALIVE_INTERVAL_MS 5000
#define CLUSTER_KEEPALIVE_TIMEOUT_MS 15000

/* Settings that trust only the manager of the token's cluster. They borrow `fingerprint`. */
hydra_tls_options hy_manager_tls_options(const token *token,
                                         char fingerprint[HEX_SIZE(DIGEST_BYTES)]);

/* A channel to `address`, or for NULL to wherever the token leads. It does not send the token. */
hydra_channel *hy_manager_dial(const token *token, const char *address,
                               hydra_channel_options options, hydra_status *status);

/* The same, with the trust that the token gives, and the token sent with each call. */
hydra_channel *hy_manager_dial_as_bearer(const token *token, const char *address, hydra_loop *loop,
                                         hydra_status *status);

/* As hydra_cluster_connect(). The manager may call `server` back, unless it is NULL. */
hydra_channel *hy_cluster_connect(const hydra_cluster_options *options, hydra_server *server,
                                  hydra_status *status);

/* The token and the address that hydra_cluster_connect() would use. */
bool hy_current_token(const hydra_cluster_options *options, token *token, hydra_status *status);
const char *hy_current_address(const char *chosen);

/* Makes `address` the first place that the token leads to, if there is room. */
void hy_token_prefer_address(token *token, const char *address);

#endif
