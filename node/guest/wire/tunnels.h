/*
 * A guest's connections to the manager, as frames whose number names the connection. The agent and
 * the runner each hold one end. Their processes must survive SIGPIPE.
 */
#ifndef HYDRA_NODE_GUEST_WIRE_TUNNELS_H
#define HYDRA_NODE_GUEST_WIRE_TUNNELS_H

#include <poll.h>

#include "node/guest/wire/wire.h"

#define MAX_TUNNELS 8

typedef struct tunnel {
    uint32_t id; /* 0 if it is free */
    int socket;  /* which does not block */
    bool is_full;
    size_t delivered_bytes; /* of the frame that did not fit */
} tunnel;

typedef struct tunnels {
    byte_queue *outgoing;
    tunnel all[MAX_TUNNELS];
} tunnels;

/* Takes the socket, unless it has no room for another. */
bool tunnels_add(tunnels *tunnels, uint32_t id, int socket);

/* For FRAME_TUNNEL_DATA and FRAME_TUNNEL_CLOSE. If it returns false, give it that frame again. */
bool tunnels_take(tunnels *tunnels, const frame *frame);

void tunnels_watch(const tunnels *tunnels, struct pollfd sources[MAX_TUNNELS]);
void tunnels_read(tunnels *tunnels, const struct pollfd sources[MAX_TUNNELS]);

/* And tells the other end. */
void tunnels_close(tunnels *tunnels);

#endif
