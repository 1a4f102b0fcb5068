/* What the connection's source files share. */
#ifndef HYDRA_CORE_CONNECTION_PRIVATE_H
#define HYDRA_CORE_CONNECTION_PRIVATE_H

#include "rpc/core/connection.h"

/* connection.c */

/* Closes a connection that has broken, with a status that names the peer and `cause`. */
void hy_connection_lose(connection *connection, const char *cause);

/* connection_io.c */

/* Reads once, and gives the bytes to the session. Returns whether there were any. */
bool hy_connection_read(connection *connection);

/* Sends what the socket takes. Returns 0, or an error number. */
int hy_connection_write(connection *connection);

/* The bytes that wait for the socket. */
size_t hy_connection_pending_bytes(const connection *connection);

#endif
