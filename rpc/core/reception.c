/* Accepting the connections of servers that dial their client. */
#include "rpc/core/reception.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc/base/status.h"
#include "rpc/core/channel.h"
#include "rpc/core/listener.h"

/* Beyond this the oldest gives way, so that silent strangers cannot keep the server out. */
#define MOST_HANDSHAKES 64

struct reception {
    hydra_channel *channel;
    listeners *listeners;
    bool is_started;
    list handshakes; /* connections, oldest first */
    size_t handshake_count;
    bool is_dismissing;
};

static void dismiss_oldest(reception *reception, size_t kept_count) {
    hydra_status reason;
    hydra_status_set(&reason, HYDRA_UNAVAILABLE, "the connection is no longer needed");
    reception->is_dismissing = true;
    while (reception->handshake_count > kept_count) {
        hy_connection_close(CONTAINER_OF(reception->handshakes.next, connection, link), &reason);
    }
    reception->is_dismissing = false;
}

static void on_ready(connection *connection) {
    reception *reception = connection->owner;
    hy_list_remove(&connection->link);
    reception->handshake_count--;
    dismiss_oldest(reception, 0);
    hy_channel_on_connected(reception->channel, connection, &(candidate){0});
}

/* The port is left out because it differs each time, and the code because anybody may connect. */
static void on_closed(connection *connection, const hydra_status *reason) {
    reception *reception = connection->owner;
    reception->handshake_count--;
    if (!reception->is_dismissing) {
        const char *port = strrchr(connection->address, ':');
        hydra_status failure;
        hydra_status_set(&failure, HYDRA_UNAVAILABLE, "refused a connection from %.*s: %s",
                         port ? (int)(port - connection->address) : 0, connection->address,
                         reason->message);
        hy_channel_on_dial_failed(reception->channel, &failure);
    }
}

static void on_arrival(void *owner, int fd, const socket_address *peer) {
    static const connection_events events = {.ready = on_ready, .closed = on_closed};
    reception *reception = owner;
    hydra_channel *channel = reception->channel;
    if (channel->current && hy_connection_takes_calls(channel->current)) {
        close(fd);
        return;
    }
    dismiss_oldest(reception, MOST_HANDSHAKES - 1);
    hydra_status status;
    connection *connection =
        hy_connection_adopt(channel->loop, channel->endpoint, fd, peer, &status);
    if (!connection) {
        hy_log(channel->endpoint, HYDRA_LOG_WARNING, "dropped a connection: %s", status.message);
        return;
    }
    connection->events = &events;
    connection->owner = reception;
    hy_list_append(&reception->handshakes, &connection->link);
    reception->handshake_count++;
}

reception *hy_reception_create(const char *addresses, hydra_channel *channel,
                               hydra_status *status) {
    if (channel->balancer.policy != HYDRA_FIRST_TO_ANSWER) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                         "a " LISTEN_PREFIX " channel has one server, so it takes no `balancing`");
        return NULL;
    }
    reception *reception = calloc(1, sizeof *reception);
    if (!reception) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    reception->channel = channel;
    hy_list_init(&reception->handshakes);
    reception->listeners = hy_listeners_open(addresses, channel->endpoint, status);
    if (!reception->listeners) {
        free(reception);
        return NULL;
    }
    return reception;
}

void hy_reception_start(reception *reception) {
    if (!reception->is_started) {
        reception->is_started = true;
        hy_listeners_start(reception->listeners, reception->channel->loop, on_arrival, reception);
    }
}

void hy_reception_destroy(reception *reception) {
    if (reception) {
        hy_listeners_close(reception->listeners);
        dismiss_oldest(reception, 0);
        free(reception);
    }
}
