/* Sockets: all non-blocking and close-on-exec. Each function returns one, or -1 with errno. */
#ifndef HYDRA_TRANSPORT_SOCKET_H
#define HYDRA_TRANSPORT_SOCKET_H

#include "rpc/transport/address.h"

/* Updates `address` with the port that was bound. A dead server's Unix socket is replaced. */
int hy_socket_listen(socket_address *address);

int hy_socket_accept(int listener, socket_address *peer);

/* Starts connecting. The socket turns writable when hy_socket_error() has the result. */
int hy_socket_connect(const socket_address *address);

/* The socket's pending error number, or 0. */
int hy_socket_error(int fd);

/* The process at the other end of a Unix socket, or 0 if it cannot be seen from here. */
pid_t hy_socket_peer_process(int fd);

/* The bytes that the kernel has taken and the peer has not acknowledged. */
size_t hy_socket_unsent_bytes(int fd);

#endif
