/* What the connection's source files share. */
#ifndef HYDRA_CORE_CONNECTION_PRIVATE_H
#define HYDRA_CORE_CONNECTION_PRIVATE_H

#include "rpc/core/connection.h"

/* connection.c */

/* Closes a connection that has broken, with a status that names the peer and `cause`. */
void hy_connection_lose(connection *connection, const char *cause);

/* What the peer's machine has not acknowledged, whether or not the socket has taken it. */
size_t hy_connection_undelivered_bytes(const connection *connection);

/* connection_liveness.c */

void hy_connection_note_input(connection *connection, size_t size_bytes);

/* Pings or closes an open connection if that is due, and starts the watchdog for the next time. */
void hy_connection_keep_alive(connection *connection);

void hy_connection_time_out(connection *connection, const char *what, int64_t limit_us,
                            const char *limit_name);

/* connection_io.c */

/* Reads once, and gives the bytes to the session. Returns whether there were any. */
bool hy_connection_read(connection *connection);

/* Sends what the socket takes. Returns 0, or an error number. */
int hy_connection_write(connection *connection);

/* The bytes that wait for the socket. */
size_t hy_connection_pending_bytes(const connection *connection);

#endif
