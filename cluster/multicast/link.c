/* Interfaces and multicast sockets. */
#include "cluster/multicast/link.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/multicast/pace.h"
#include "cluster/secret.h"

#define IPV4_BYTES sizeof(struct in_addr)
#define IPV6_BYTES sizeof(struct in6_addr)
#define IPV4_AND_UDP_HEADER_BYTES 28
#define IPV6_AND_UDP_HEADER_BYTES 48

/* What the kernel charges a socket for a full packet, with some to spare. */
#define PACKET_COST_BYTES 3072

/* The kernel doubles this. A heartbeat waits behind no more in the interface's queue. */
#define SEND_BUFFER_BYTES (64 * 1024)

/* 239.193.0.0/16 is an organisation's own, and ff12::/16 is for transient groups on one link. */
static const uint8_t ipv4_prefix[] = {239, 193};
static const uint8_t ipv6_prefix[] = {0xff, 0x12};

/* ---- Addresses ---- */

bool peer_host_parse(const char *text, peer_host *peer) {
    bool is_ipv6 = text[0] == '[';
    text += is_ipv6;
    int length = (int)strcspn(text, is_ipv6 ? "%]" : ":");
    char host[INET6_ADDRSTRLEN];
    snprintf(host, sizeof host, "%.*s", length, text);
    *peer = (peer_host){.address.size_bytes = is_ipv6 ? IPV6_BYTES : IPV4_BYTES};
    if (text[length] == '%') {
        const char *scope = text + length + 1;
        snprintf(peer->scope, sizeof peer->scope, "%.*s", (int)strcspn(scope, "]"), scope);
    }
    return inet_pton(is_ipv6 ? AF_INET6 : AF_INET, host, peer->address.bytes) == 1;
}

static int family_of(const host_address *address) {
    return address->size_bytes == IPV4_BYTES ? AF_INET : AF_INET6;
}

/* NULL unless it is of the same family as `like`. */
static const uint8_t *bytes_of(const struct sockaddr *address, const host_address *like) {
    if (!address || address->sa_family != family_of(like)) {
        return NULL;
    }
    return address->sa_family == AF_INET
               ? (const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr
               : ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
}

/* ---- Interfaces ---- */

static const struct ifaddrs *find_holder(const struct ifaddrs *each, const host_address *address) {
    for (; each; each = each->ifa_next) {
        const uint8_t *own = bytes_of(each->ifa_addr, address);
        if (own && !memcmp(own, address->bytes, address->size_bytes)) {
            return each;
        }
    }
    return NULL;
}

static bool can_multicast(const struct ifaddrs *interface) {
    unsigned needed = IFF_UP | IFF_MULTICAST;
    return (interface->ifa_flags & (needed | IFF_LOOPBACK | IFF_POINTOPOINT)) == needed;
}

static bool shares_subnet(const struct ifaddrs *interface, const peer_host *peer) {
    const host_address *address = &peer->address;
    const uint8_t *own = bytes_of(interface->ifa_addr, address);
    const uint8_t *mask = bytes_of(interface->ifa_netmask, address);
    bool shares = own && mask && (!peer->scope[0] || !strcmp(peer->scope, interface->ifa_name));
    for (size_t i = 0; shares && i < address->size_bytes; i++) {
        shares = ((own[i] ^ address->bytes[i]) & mask[i]) == 0;
    }
    return shares;
}

const char *link_to_peer(const struct ifaddrs *interfaces, const peer_host *peer) {
    if (find_holder(interfaces, &peer->address)) {
        return NULL;
    }
    const char *found = NULL;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        if (!shares_subnet(each, peer)) {
            continue;
        }
        if (each->ifa_flags & IFF_LOOPBACK) {
            return NULL;
        }
        found = !found && can_multicast(each) ? each->ifa_name : found;
    }
    return found;
}

const char *link_with_address(const struct ifaddrs *interfaces, const host_address *address) {
    const struct ifaddrs *holder = find_holder(interfaces, address);
    return holder && can_multicast(holder) ? holder->ifa_name : NULL;
}

bool link_choose_group(const struct ifaddrs *interfaces, const char *name, host_address *group,
                       hydra_status *status) {
    bool has_ipv4 = false;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        has_ipv4 |=
            each->ifa_addr && each->ifa_addr->sa_family == AF_INET && !strcmp(each->ifa_name, name);
    }
    group->size_bytes = has_ipv4 ? IPV4_BYTES : IPV6_BYTES;
    bool ok = hy_random(group->bytes, group->size_bytes, status);
    memcpy(group->bytes, has_ipv4 ? ipv4_prefix : ipv6_prefix, sizeof ipv4_prefix);
    return ok;
}

/* ---- Sockets ---- */

typedef union group_address {
    struct sockaddr_storage storage;
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} group_address;

static group_address locate(const host_address *group, unsigned interface) {
    group_address place = {.storage.ss_family = (sa_family_t)family_of(group)};
    if (family_of(group) == AF_INET) {
        place.v4.sin_port = htons(MULTICAST_PORT);
        memcpy(&place.v4.sin_addr, group->bytes, IPV4_BYTES);
    } else {
        place.v6.sin6_port = htons(MULTICAST_PORT);
        place.v6.sin6_scope_id = interface;
        memcpy(&place.v6.sin6_addr, group->bytes, IPV6_BYTES);
    }
    return place;
}

static bool set_option(int fd, int level, int name, int value) {
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

static int open_socket(const host_address *group) {
    return socket(family_of(group), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int give_up(int fd) {
    if (fd >= 0) {
        close(fd);
    }
    return -1;
}

/* A socket's multicasts have one hop unless it is told otherwise. */
static bool aim(int fd, const host_address *group, unsigned interface) {
    if (family_of(group) == AF_INET6) {
        return set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, (int)interface) &&
               set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_LOOP, false);
    }
    struct ip_mreqn way_out = {.imr_ifindex = (int)interface};
    return setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &way_out, sizeof way_out) == 0 &&
           set_option(fd, IPPROTO_IP, IP_MULTICAST_LOOP, false);
}

static bool check_packets_fit(int fd, const char *name, const host_address *group,
                              hydra_status *status) {
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int needed_bytes = PACKET_MAX_BYTES + (family_of(group) == AF_INET ? IPV4_AND_UDP_HEADER_BYTES
                                                                       : IPV6_AND_UDP_HEADER_BYTES);
    return ioctl(fd, SIOCGIFMTU, &request) != 0 || request.ifr_mtu >= needed_bytes ||
           hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                            "the MTU of %s is %d, and multicast needs %d", name, request.ifr_mtu,
                            needed_bytes);
}

int link_open_sender(const char *name, const host_address *group, hydra_status *status) {
    unsigned interface = if_nametoindex(name);
    group_address place = locate(group, interface);
    int fd = interface ? open_socket(group) : -1;
    if (fd < 0 || !aim(fd, group, interface) ||
        !set_option(fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER_BYTES) ||
        connect(fd, &place.any, sizeof place) != 0) {
        hy_file_error(status, "multicast on", name);
        return give_up(fd);
    }
    return check_packets_fit(fd, name, group, status) ? fd : give_up(fd);
}

/* Bound to the group's address, a socket shares the port and gets no other group's packets. */
int link_open_receiver(const char *name, const host_address *group, hydra_status *status) {
    unsigned interface = if_nametoindex(name);
    group_address place = locate(group, interface);
    struct group_req membership = {.gr_interface = interface, .gr_group = place.storage};
    int level = family_of(group) == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;
    int fd = interface ? open_socket(group) : -1;
    if (fd < 0 || !set_option(fd, SOL_SOCKET, SO_REUSEADDR, true) ||
        !set_option(fd, SOL_SOCKET, SO_RCVBUF, LARGEST_WINDOW * PACKET_COST_BYTES / 2) ||
        bind(fd, &place.any, sizeof place) != 0 ||
        setsockopt(fd, level, MCAST_JOIN_GROUP, &membership, sizeof membership) != 0) {
        hy_file_error(status, "join a multicast group on", name);
        return give_up(fd);
    }
    return fd;
}

uint32_t link_receiver_capacity(int fd) {
    int size_bytes = 0;
    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size_bytes, &(socklen_t){sizeof size_bytes});
    return size_bytes > PACKET_COST_BYTES ? (uint32_t)size_bytes / PACKET_COST_BYTES : 1;
}
