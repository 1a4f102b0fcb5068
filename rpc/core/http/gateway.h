/*
 * A server's HTTP gateway. It has a thread of its own, on which SIGPIPE is blocked. It relays each
 * request to a worker as an ordinary call over a socket pair, so every rule of the server applies.
 */
#ifndef HYDRA_CORE_HTTP_GATEWAY_H
#define HYDRA_CORE_HTTP_GATEWAY_H

#include <hydra/server.h>

typedef struct gateway gateway;

/* Binds the addresses, and adds the method behind /metrics. */
gateway *hy_gateway_create(hydra_server *server, const hydra_server_options *options,
                           hydra_status *status);

const char *hy_gateway_address(const gateway *gateway);

/* The rest take NULL, and do nothing. This one needs a sealed registry and started workers. */
bool hy_gateway_start(gateway *gateway, hydra_status *status);

/* Once each, on the acceptor. While it drains, the gateway counts as one of the connections. */
void hy_gateway_drain(gateway *gateway);
void hy_gateway_abort(gateway *gateway);

/* Closes everything and waits for the thread. No connection comes to a worker afterwards. */
void hy_gateway_stop(gateway *gateway);

void hy_gateway_destroy(gateway *gateway);

#endif
