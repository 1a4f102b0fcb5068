/* The network link that a multicast stays on: finding its interface, and opening sockets there. */
#ifndef HYDRA_MULTICAST_LINK_H
#define HYDRA_MULTICAST_LINK_H

#include <hydra/status.h>
#include <ifaddrs.h>
#include <netinet/in.h>

#define MULTICAST_PORT 7403

/* An IPv4 or IPv6 address, in network order. */
typedef struct host_address {
    size_t size_bytes; /* 4 or 16 */
    uint8_t bytes[sizeof(struct in6_addr)];
} host_address;

/* Reads hydra_peer's address. `scope` is the interface of a link-local one, and otherwise empty. */
typedef struct peer_host {
    host_address address;
    char scope[sizeof "interface-name-"];
} peer_host;

bool peer_host_parse(const char *text, peer_host *peer);

/*
 * The name of the interface on whose subnet the peer is, if it can multicast; or NULL. A peer on
 * this very machine is on none, whichever of its addresses it came from.
 */
const char *link_to_peer(const struct ifaddrs *interfaces, const peer_host *peer);

/* The name of the interface that has the address, unless that is loopback; or NULL. */
const char *link_with_address(const struct ifaddrs *interfaces, const host_address *address);

/* A random group, of IPv4 if the interface has such an address and else of IPv6. */
bool link_choose_group(const struct ifaddrs *interfaces, const char *name, host_address *group,
                       hydra_status *status);

/* Each gives a non-blocking socket, or -1. What is sent passes no router. */
int link_open_sender(const char *name, const host_address *group, hydra_status *status);
int link_open_receiver(const char *name, const host_address *group, hydra_status *status);

/* How many full packets can wait in a receiver. */
uint32_t link_receiver_capacity(int fd);

#endif
