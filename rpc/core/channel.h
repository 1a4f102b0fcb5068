/* A channel gives each call a connection: one that it dials, accepts or reverses. */
#ifndef HYDRA_CORE_CHANNEL_H
#define HYDRA_CORE_CHANNEL_H

#include <hydra/channel.h>

#include "rpc/base/metadata.h"
#include "rpc/core/balancer.h"
#include "rpc/core/reception.h"
#include "rpc/core/retry.h"

struct hydra_channel {
    atomic_int references; /* the user's, and one for each call */
    hydra_loop *loop;
    endpoint *endpoint;
    hydra_metadata metadata;
    connection *reversed; /* a reference, for a reverse channel */
    bool has_own_thread;
    bool waits_for_ready;
    atomic_bool is_closed;

    /* The loop's. */
    dialer *dialer;
    reception *reception;      /* instead of the dialer, for "listen://" */
    hydra_status dial_failure; /* the last one, unless a connection has been made since */
    connection *current;       /* without balancing: where new calls go, if it still takes them */
    candidate current_server;
    balancer balancer;
    retry_policy retrying;
    list connections; /* those in use, and earlier ones that are finishing their calls */
    list waiting_calls;
    list calls;
    task closing;
};

/* A channel whose calls all go over one open connection, as a reverse channel's do. */
hydra_channel *hy_channel_open_over(connection *connection, hydra_status *status);

hydra_channel *hy_channel_retain(hydra_channel *channel);
void hy_channel_release(hydra_channel *channel);

/* Any thread. Fails for a channel that can never carry a call again. */
bool hy_channel_check_usable(const hydra_channel *channel, hydra_status *status);

/* The rest are for inside the loop. */
void hy_channel_start_call(hydra_call *call);

/* Sends one attempt of the call on its way, or keeps it until there is a connection. */
void hy_channel_route_call(hydra_call *call);

/* Takes a connection that one of the channel's dialers has made. */
void hy_channel_on_connected(void *channel_pointer, connection *connection,
                             const candidate *server);

/* Ends the calls that are waiting for a connection, unless they wait for ready. */
void hy_channel_on_dial_failed(void *owner, const hydra_status *status);

#endif
