/*
 * A balancer keeps a connection to each server of a target, and chooses one for each call. The
 * channel owns the connections, and dials for itself when the balancer has none. All the loop's.
 */
#ifndef HYDRA_CORE_BALANCER_H
#define HYDRA_CORE_BALANCER_H

#include <hydra/channel.h>

#include "rpc/core/dialer.h"

/* It is idle until it has adopted a connection. */
typedef struct balancer {
    hydra_channel *channel;
    hydra_balancing policy;
    list members; /* the one that was chosen last is at the end */
    timer look_up;
} balancer;

void hy_balancer_init(balancer *balancer, hydra_channel *channel, hydra_balancing policy);
void hy_balancer_stop(balancer *balancer);

/* Takes a new connection into use, and starts connecting to the other servers if it has not yet. */
void hy_balancer_adopt(balancer *balancer, connection *connection, const candidate *server);
void hy_balancer_on_closed(balancer *balancer, const connection *connection);

/* Follows the arrivals and departures that the channel's dialer has learned of. */
void hy_balancer_update(balancer *balancer);

/* Has every member that is not connected dial again now. */
void hy_balancer_restart(balancer *balancer);

/* Returns NULL if no server is connected. `avoided` is chosen only if it is the only one. */
connection *hy_balancer_choose(balancer *balancer, const connection *avoided);

#endif
