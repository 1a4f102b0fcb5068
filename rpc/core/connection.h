/* A connection joins a socket, its TLS and its session on a loop. All of it is the loop's. */
#ifndef HYDRA_CORE_CONNECTION_H
#define HYDRA_CORE_CONNECTION_H

#include <hydra/call.h>

#include "rpc/core/endpoint.h"
#include "rpc/core/http/relay.h"
#include "rpc/loop/loop.h"
#include "rpc/transport/address.h"
#include "rpc/transport/tls.h"

typedef struct connection connection;

typedef struct connection_events {
    void (*ready)(connection *connection); /* may be NULL */
    /* The socket is closed and the connection has left its owner's list. */
    void (*closed)(connection *connection, const hydra_status *reason);
    /* A call that this end made has got its headers. May be NULL. */
    void (*headers)(connection *connection);
} connection_events;

typedef enum connection_state {
    CONNECTION_CONNECTING,
    CONNECTION_GREETING,
    CONNECTION_OPEN,
    CONNECTION_CLOSING, /* the session is over, and its last bytes are on their way */
    CONNECTION_CLOSED,
} connection_state;

struct connection {
    /* The owner sets these. */
    const connection_events *events;
    void *owner;
    list link;
    relay *relay;         /* a reference, if it comes from the HTTP gateway */
    size_t worker_number; /* from 1 for a server's; otherwise 0 */

    /* Any thread may use these while it holds a reference. */
    atomic_int references;
    hydra_loop *loop;
    endpoint *endpoint;
    budget *budget; /* the endpoint's, or for a server `share` */
    budget share;
    hydra_peer peer;
    _Atomic uint64_t label;
    atomic_bool is_closed;

    connection_state state;
    session session;
    uint32_t abandoned_count; /* calls that are over, but that their handlers have not finished */
    list postponed;           /* calls whose handlers wait for the session's backlog to shrink */
    timer backlog_review;

    uint32_t carried_count; /* calls of a channel's that are open on it */

    watcher socket;
    tls_link *tls;
    bool tls_has_failed;
    bool has_received;
    bool has_shut_down;
    task flush;

    timer watchdog; /* for the handshake, keepalive or closing, by state */
    timer tending;
    timer path_check;
    int64_t path_checked_at_us;
    int64_t heard_at_us;
    int64_t answered_at_us; /* 0, or a time read since the last answer was sent */
    int64_t pong_due_us;    /* 0 unless a ping is unanswered */
    struct pace {
        timer timer;
        bool was_unfinished; /* when the timer last ran; and these are since then */
        size_t received_bytes;
        uint64_t message_count;
    } pace;
    size_t undelivered_bytes; /* when the watchdog last looked, while closing */
    char address[ADDRESS_TEXT_SIZE];
};

/* These three return NULL on failure, and run no event before they return. */

/* `named` is NULL when a server dials. */
connection *hy_connection_dial(hydra_loop *loop, endpoint *endpoint, const socket_address *peer,
                               const address *named, hydra_status *status);
/* Takes `fd` either way. */
connection *hy_connection_accept(hydra_loop *loop, endpoint *endpoint, int fd,
                                 const socket_address *peer, hydra_status *status);

/* The calling end of a connected socket, in the framed protocol. Takes `fd` either way. */
connection *hy_connection_adopt(hydra_loop *loop, endpoint *endpoint, int fd,
                                const socket_address *peer, hydra_status *status);

connection *hy_connection_retain(connection *connection);
void hy_connection_release(connection *connection);

static inline bool hy_connection_takes_calls(const connection *connection) {
    return connection->session.state == SESSION_OPEN;
}

/* Pings, and closes the connection unless the peer's machine has taken the ping in time. */
void hy_connection_check_path(connection *connection, int64_t timeout_ms);

/* Ends all calls with `reason`, tells the peer if that can be done without waiting, and closes. */
void hy_connection_close(connection *connection, const hydra_status *reason);

/* Closes every connection of an owner's list, as HYDRA_UNAVAILABLE. */
void hy_connection_close_all(list *connections, const char *reason);

#endif
