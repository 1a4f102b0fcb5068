/* A connection's life: connecting, greeting and closing. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "rpc/base/clock.h"
#include "rpc/base/references.h"
#include "rpc/base/status.h"
#include "rpc/core/call.h"
#include "rpc/core/connection_private.h"
#include "rpc/transport/socket.h"

/*
 * Closing a socket that is still being written to resets it, which can destroy our last frames.
 * So we wait for the peer to close first, for this long after the last sign of progress.
 */
#define LINGER_US (2000 * MICROSECONDS_PER_MS)

/* A peer that has reset the connection may have said why first. */
#define MOST_READS_AFTER_RESET 1024

static connection *connection_of(session *session) {
    return CONTAINER_OF(session, connection, session);
}

static void start_watchdog(connection *connection, int64_t at_us) {
    hy_timer_start(connection->loop, &connection->watchdog, at_us);
}

static void on_output(session *session) {
    connection *connection = connection_of(session);
    hy_loop_lend_buffer(connection->loop, &session->output);
    hy_loop_defer(connection->loop, &connection->flush);
}

static void on_ready(session *session) {
    connection *connection = connection_of(session);
    const tls_link *tls = connection->tls;
    if (tls && tls->peer_name) {
        connection->peer.name = tls->peer_name;
        connection->peer.fingerprint = tls->peer_fingerprint;
    }
    connection->peer.encrypted = tls != NULL;
    connection->state = CONNECTION_OPEN;
    hy_connection_keep_alive(connection);
    if (connection->events->ready) {
        connection->events->ready(connection);
    }
}

static const session_events events = {
    .has_output = on_output,
    .ready = on_ready,
    .accept = hy_handler_accept,
    .headers = hy_call_on_headers,
    .message = hy_call_on_message,
    .ended = hy_call_on_ended,
    .sent = hy_call_on_sent,
    .closed = hy_call_on_closed,
};

void hy_connection_close(connection *connection, const hydra_status *reason) {
    if (connection->state == CONNECTION_CLOSED) {
        return;
    }
    session *session = &connection->session;
    bool can_write =
        connection->state == CONNECTION_GREETING || connection->state == CONNECTION_OPEN;
    connection->state = CONNECTION_CLOSED;
    connection->is_closed = true;
    hy_session_fail(session, reason);
    if (can_write) {
        hy_connection_write(connection);
    }
    hy_watcher_close(&connection->socket);
    hy_timer_stop(connection->loop, &connection->watchdog);
    hy_timer_stop(connection->loop, &connection->tending);
    hy_timer_stop(connection->loop, &connection->path_check);
    hy_timer_stop(connection->loop, &connection->backlog_review);
    hy_timer_stop(connection->loop, &connection->pace.timer);
    hy_list_remove(&connection->link);
    hy_loop_defer(connection->loop, &connection->flush); /* which frees it, off this stack */
    connection->events->closed(connection, session->failure ? session->failure : reason);
}

void hy_connection_close_all(list *connections, const char *reason) {
    hydra_status status;
    hydra_status_set(&status, HYDRA_UNAVAILABLE, "%s", reason);
    while (!hy_list_is_empty(connections)) {
        hy_connection_close(CONTAINER_OF(connections->next, connection, link), &status);
    }
}

void hy_connection_lose(connection *connection, const char *cause) {
    hydra_status status;
    if (connection->state == CONNECTION_CONNECTING) {
        hydra_status_set(&status, HYDRA_UNAVAILABLE, "%s", cause);
    } else if (connection->state == CONNECTION_GREETING) {
        hydra_status_set(&status, HYDRA_UNAVAILABLE, "the handshake failed: %s", cause);
    } else {
        hydra_status_set(&status, HYDRA_UNAVAILABLE, "lost the connection to %s: %s",
                         connection->address, cause);
    }
    hy_connection_close(connection, &status);
}

size_t hy_connection_undelivered_bytes(const connection *connection) {
    return hy_connection_pending_bytes(connection) + hy_socket_unsent_bytes(connection->socket.fd);
}

static void linger(connection *connection) {
    if (connection->state == CONNECTION_GREETING && connection->session.is_dialer) {
        hy_connection_lose(connection, "out of memory"); /* unless the session has a reason */
        return;
    }
    if (connection->state != CONNECTION_CLOSING) {
        connection->state = CONNECTION_CLOSING;
        connection->undelivered_bytes = hy_connection_undelivered_bytes(connection);
        start_watchdog(connection, hy_now_us() + LINGER_US);
    }
    if (!connection->has_shut_down && hy_connection_pending_bytes(connection) == 0) {
        connection->has_shut_down = true;
        shutdown(connection->socket.fd, SHUT_WR);
    }
}

static void tend(connection *connection) {
    int64_t again_at_us = hy_session_tend(&connection->session, hy_now_us());
    if (again_at_us != 0) {
        hy_timer_start(connection->loop, &connection->tending, again_at_us);
    }
}

static void on_tending_due(timer *tending) {
    tend(CONTAINER_OF(tending, connection, tending));
}

static void lose_after_write(connection *connection, int error) {
    for (int i = 0; i < MOST_READS_AFTER_RESET && hy_connection_read(connection); i++) {
    }
    hy_connection_lose(connection, hy_error_text(error));
}

static void flush(connection *connection) {
    session *session = &connection->session;
    if (hy_session_needs_tending(session)) {
        tend(connection);
    }
    int error = hy_connection_write(connection);
    if (error) {
        lose_after_write(connection, error);
    } else if (!hy_watcher_want(&connection->socket, true,
                                hy_connection_pending_bytes(connection) > 0)) {
        hy_connection_lose(connection, hy_error_text(errno));
    } else if (hy_session_is_over(session)) {
        linger(connection);
    }
}

static void on_flush_due(task *task) {
    connection *connection = CONTAINER_OF(task, struct connection, flush);
    if (connection->state == CONNECTION_CLOSED) {
        hy_session_destroy(&connection->session);
        hy_connection_release(connection);
    } else if (connection->state != CONNECTION_CONNECTING) {
        flush(connection);
    }
}

static void finish_connecting(connection *connection) {
    int error = hy_socket_error(connection->socket.fd);
    if (error) {
        hy_connection_lose(connection, hy_error_text(error));
        return;
    }
    connection->state = CONNECTION_GREETING;
    hydra_status status;
    uint8_t nothing;
    if (connection->tls && hy_tls_link_read(connection->tls, &nothing, 1, &status) < 0) {
        hy_connection_close(connection, &status); /* that read writes the first TLS message */
        return;
    }
    flush(connection);
}

static void on_socket_ready(watcher *socket, bool writable) {
    connection *connection = CONTAINER_OF(socket, struct connection, socket);
    if (connection->state == CONNECTION_CONNECTING) {
        finish_connecting(connection);
    } else if (writable) {
        hy_loop_defer(connection->loop, &connection->flush);
    } else {
        hy_connection_read(connection);
    }
}

static void keep_lingering(connection *connection) {
    size_t before_bytes = connection->undelivered_bytes;
    connection->undelivered_bytes = hy_connection_undelivered_bytes(connection);
    if (connection->undelivered_bytes > 0 && connection->undelivered_bytes < before_bytes) {
        start_watchdog(connection, hy_now_us() + LINGER_US);
    } else {
        hy_connection_lose(connection, "the peer did not close its end");
    }
}

static void on_watchdog(timer *watchdog) {
    connection *connection = CONTAINER_OF(watchdog, struct connection, watchdog);
    if (connection->state == CONNECTION_OPEN) {
        hy_connection_keep_alive(connection);
    } else if (connection->state == CONNECTION_CLOSING) {
        keep_lingering(connection);
    } else {
        hy_connection_time_out(connection, "no answer", connection->endpoint->handshake_timeout_us,
                               "handshake_timeout_ms");
    }
}

static const char *host_name_of(const address *named) {
    return named->kind == ADDRESS_UNIX || named->name[0] == '\0' ? "localhost" : named->name;
}

static void start_session(connection *connection, const address *named) {
    const session_settings *settings = &connection->endpoint->settings;
    if (!named || named->scheme == SCHEME_FRAMED) {
        hy_session_init(&connection->session, &events, settings, connection->budget, named != NULL);
        return;
    }
    char authority[HOST_NAME_SIZE + sizeof "[]:65535"] = "localhost";
    const char *host = host_name_of(named);
    if (named->kind == ADDRESS_TCP) {
        snprintf(authority, sizeof authority, strchr(host, ':') ? "[%.*s]:%u" : "%.*s:%u",
                 (int)strcspn(host, "%"), host, named->port);
    }
    hy_session_init_grpc(&connection->session, &events, settings, connection->budget, authority,
                         connection->tls != NULL);
}

/* `named` is NULL for a server's end. */
static connection *create(hydra_loop *loop, endpoint *endpoint, int fd, const socket_address *peer,
                          const address *named, connection_state state, hydra_status *status) {
    connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        close(fd);
        hy_status_out_of_memory(status);
        return NULL;
    }
    bool is_dialer = named != NULL;
    connection->references = 1;
    connection->loop = hy_loop_retain(loop);
    connection->endpoint = hy_endpoint_retain(endpoint);
    connection->share.whole = &endpoint->budget;
    connection->budget = is_dialer ? &endpoint->budget : &connection->share;
    connection->state = state;
    connection->watchdog.expired = on_watchdog;
    connection->tending.expired = on_tending_due;
    connection->peer.address = connection->address;
    connection->peer.process_id = peer->any.sa_family == AF_UNIX ? hy_socket_peer_process(fd) : 0;
    hy_socket_address_format(peer, connection->address);
    hy_list_init(&connection->link);
    hy_list_init(&connection->postponed);
    hy_task_init(&connection->flush, on_flush_due);
    hy_watcher_init(&connection->socket, loop, fd, on_socket_ready);

    bool is_connecting = state == CONNECTION_CONNECTING;
    bool is_ready = hy_watcher_want(&connection->socket, !is_connecting, is_connecting) ||
                    hy_status_out_of_memory(status);
    if (is_ready && endpoint->tls) {
        connection->tls = hy_tls_link_create(endpoint->tls, named ? host_name_of(named) : NULL,
                                             named && named->scheme != SCHEME_FRAMED, status);
        is_ready = connection->tls != NULL;
    }
    if (!is_ready) {
        hy_watcher_close(&connection->socket);
        hy_connection_release(connection);
        return NULL;
    }
    start_session(connection, named);
    start_watchdog(connection, hy_now_us() + endpoint->handshake_timeout_us);
    return connection;
}

connection *hy_connection_dial(hydra_loop *loop, endpoint *endpoint, const socket_address *peer,
                               const address *named, hydra_status *status) {
    int fd = hy_socket_connect(peer);
    if (fd < 0) {
        hydra_status_set(status, HYDRA_UNAVAILABLE, "%s", hy_error_text(errno));
        return NULL;
    }
    return create(loop, endpoint, fd, peer, named, CONNECTION_CONNECTING, status);
}

connection *hy_connection_accept(hydra_loop *loop, endpoint *endpoint, int fd,
                                 const socket_address *peer, hydra_status *status) {
    return create(loop, endpoint, fd, peer, NULL, CONNECTION_GREETING, status);
}

connection *hy_connection_adopt(hydra_loop *loop, endpoint *endpoint, int fd,
                                const socket_address *peer, hydra_status *status) {
    return create(loop, endpoint, fd, peer, &(address){.kind = ADDRESS_UNIX}, CONNECTION_CONNECTING,
                  status);
}

connection *hy_connection_retain(connection *connection) {
    hy_reference_add(&connection->references);
    return connection;
}

void hy_connection_release(connection *connection) {
    if (connection && hy_reference_drop(&connection->references)) {
        hy_tls_link_destroy(connection->tls);
        hy_endpoint_release(connection->endpoint);
        hy_loop_release(connection->loop);
        hy_relay_release(connection->relay);
        free(connection);
    }
}
