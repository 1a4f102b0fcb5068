/* A server's listening sockets. */
#ifndef HYDRA_CORE_LISTENER_H
#define HYDRA_CORE_LISTENER_H

#include "rpc/core/endpoint.h"
#include "rpc/loop/loop.h"
#include "rpc/transport/address.h"

typedef struct listeners listeners;

/* Takes `fd`. For a Unix socket, `peer` is the path that was dialled. */
typedef void arrival_callback(void *owner, int fd, const socket_address *peer);

/* Binds every address of the list. `endpoint` is for logging, and must outlive them. */
listeners *hy_listeners_open(const char *text, const endpoint *endpoint, hydra_status *status);

const socket_address *hy_listeners_first(const listeners *listeners);

/* Returns NULL if all are Unix sockets. */
const socket_address *hy_listeners_first_tcp(const listeners *listeners);

bool hy_listeners_have_unix(const listeners *listeners);

/* For an owner that accepts by itself, and never starts them. Returns -1 past the last. */
int hy_listeners_fd_at(const listeners *listeners, size_t index);

/* Inside the loop. From then on they are the loop's. */
void hy_listeners_start(listeners *listeners, hydra_loop *loop, arrival_callback *arrived,
                        void *owner);

void hy_listeners_close(listeners *listeners);

#endif
