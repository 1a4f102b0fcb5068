/* Where other programs can reach the manager. */
#include "manager/addresses.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#define MAX_ADDRESSES 8

static bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

bool address_is_local(const char *listen) {
    return starts_with(listen, "127.") || starts_with(listen, "localhost:") ||
           starts_with(listen, "[::1]:") || starts_with(listen, "unix:");
}

/* The ":PORT" of a wildcard address, or NULL for any other. */
static const char *wildcard_port(const char *bound) {
    bool is_wildcard =
        bound[0] == ':' || starts_with(bound, "0.0.0.0:") || starts_with(bound, "[::]:");
    return is_wildcard ? strrchr(bound, ':') : NULL;
}

void address_for_this_machine(const char *bound, char address[TOKEN_ADDRESSES_SIZE]) {
    const char *port = wildcard_port(bound);
    snprintf(address, TOKEN_ADDRESSES_SIZE, "%s%s", port ? "127.0.0.1" : "", port ? port : bound);
}

/* Passes over link-local addresses, whose scope means nothing on another machine. */
static bool format_host(const struct ifaddrs *interface, int family, char host[INET6_ADDRSTRLEN]) {
    const struct sockaddr *address = interface->ifa_addr;
    if (!address || address->sa_family != family || !(interface->ifa_flags & IFF_UP) ||
        (interface->ifa_flags & IFF_LOOPBACK)) {
        return false;
    }
    if (family == AF_INET) {
        return inet_ntop(family, &((const struct sockaddr_in *)address)->sin_addr, host,
                         INET6_ADDRSTRLEN);
    }
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return !IN6_IS_ADDR_LINKLOCAL(v6) && inet_ntop(family, v6, host, INET6_ADDRSTRLEN);
}

/* Returns how many addresses the list now has. */
static int add_family(char *addresses, int count, const struct ifaddrs *interfaces, int family,
                      const char *port) {
    for (; interfaces && count < MAX_ADDRESSES; interfaces = interfaces->ifa_next) {
        char host[INET6_ADDRSTRLEN];
        if (format_host(interfaces, family, host)) {
            size_t used = strlen(addresses);
            snprintf(addresses + used, TOKEN_ADDRESSES_SIZE - used,
                     family == AF_INET ? "%s%s%s" : "%s[%s]%s", count > 0 ? "," : "", host, port);
            count++;
        }
    }
    return count;
}

void addresses_for_others(const char *bound, char addresses[TOKEN_ADDRESSES_SIZE]) {
    const char *port = wildcard_port(bound);
    struct ifaddrs *interfaces;
    int count = 0;
    addresses[0] = '\0';
    if (port && getifaddrs(&interfaces) == 0) {
        count = add_family(addresses, count, interfaces, AF_INET, port);
        if (!starts_with(bound, "0.0.0.0:")) {
            count = add_family(addresses, count, interfaces, AF_INET6, port);
        }
        freeifaddrs(interfaces);
    }
    if (count == 0) {
        address_for_this_machine(bound, addresses);
    }
}
