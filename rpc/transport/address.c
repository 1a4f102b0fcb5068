/* Parsing, resolving and printing addresses. */
#include "rpc/transport/address.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "rpc/base/status.h"

#define MDNS_PREFIX "mdns:"
#define GRPC_PREFIX "grpc://"
#define GRPC_TLS_PREFIX "grpcs://"
#define LONGEST_PATH (sizeof((struct sockaddr_un *)NULL)->sun_path - 1)

static bool starts_with(const char *text, size_t length, const char *prefix) {
    return length >= strlen(prefix) && !strncmp(text, prefix, strlen(prefix));
}

static const char *set_name(address *address, const char *name, size_t length) {
    if (length >= sizeof address->name) {
        return "the name is longer than 255 bytes";
    }
    memcpy(address->name, name, length);
    address->name[length] = '\0';
    return NULL;
}

static const char *parse_port(const char *digits, size_t length, uint16_t *port) {
    unsigned value = 0;
    for (size_t i = 0; i < length && value <= UINT16_MAX; i++) {
        value = digits[i] >= '0' && digits[i] <= '9' ? value * 10 + (digits[i] - '0') : UINT32_MAX;
    }
    *port = (uint16_t)value;
    return length > 0 && value <= UINT16_MAX ? NULL : "the port must be a number up to 65535";
}

static const char *parse_tcp(const char *text, size_t length, address *address) {
    if (memmem(text, length, "://", strlen("://"))) {
        return "it is a URL of another kind; write HOST:PORT, grpc://HOST:PORT or "
               "grpcs://HOST:PORT";
    }
    const char *colon = memrchr(text, ':', length);
    if (!colon || text[length - 1] == ']') {
        return "it has no port; write HOST:PORT, [V6]:PORT, unix:PATH or mdns:NAME";
    }
    const char *host = text;
    size_t host_length = (size_t)(colon - text);
    if (host_length > 2 && host[0] == '[' && host[host_length - 1] == ']') {
        host++;
        host_length -= 2;
    } else if (memchr(host, ':', host_length) || host[0] == '[') {
        return "an IPv6 address goes in brackets, as in [::1]:7000";
    }
    const char *fault = parse_port(colon + 1, (size_t)(text + length - colon - 1), &address->port);
    return fault ? fault : set_name(address, host, host_length);
}

static const char *parse(const char *text, size_t length, address *address) {
    *address = (struct address){.kind = ADDRESS_TCP};
    bool is_secure = starts_with(text, length, GRPC_TLS_PREFIX);
    if (is_secure || starts_with(text, length, GRPC_PREFIX)) {
        size_t prefix_length = strlen(is_secure ? GRPC_TLS_PREFIX : GRPC_PREFIX);
        address->scheme = is_secure ? SCHEME_GRPC_TLS : SCHEME_GRPC;
        text += prefix_length;
        length -= prefix_length;
    }
    if (starts_with(text, length, UNIX_PREFIX)) {
        size_t path_length = length - strlen(UNIX_PREFIX);
        address->kind = ADDRESS_UNIX;
        return path_length == 0 || path_length > LONGEST_PATH
                   ? "a socket's path must be 1 to 107 bytes long"
                   : set_name(address, text + strlen(UNIX_PREFIX), path_length);
    }
    if (starts_with(text, length, MDNS_PREFIX)) {
        address->kind = ADDRESS_MDNS;
        return set_name(address, text + strlen(MDNS_PREFIX), length - strlen(MDNS_PREFIX));
    }
    return parse_tcp(text, length, address);
}

bool hy_address_parse(const char *text, size_t length, address *address, hydra_status *status) {
    const char *fault = parse(text, length, address);
    int shown = length < HOST_NAME_SIZE ? (int)length : HOST_NAME_SIZE;
    return !fault || hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "bad address \"%.*s\": %s",
                                      shown, text, fault);
}

address *hy_address_parse_list(const char *text, size_t *count, hydra_status *status) {
    *count = 1;
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++) {
        ++*count;
    }
    if (*count > MOST_LISTED_ADDRESSES) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%zu addresses are listed; the most is %d",
                         *count, MOST_LISTED_ADDRESSES);
        return NULL;
    }
    address *addresses = calloc(*count, sizeof *addresses);
    if (!addresses) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    for (size_t i = 0; i < *count; i++) {
        text += strspn(text, " ");
        size_t length = strcspn(text, ",");
        if (!hy_address_parse(text, length, &addresses[i], status)) {
            free(addresses);
            return NULL;
        }
        text += length + 1;
    }
    return addresses;
}

/* Adds to `found`. Returns getaddrinfo()'s result. */
static int look_up(const char *host, uint16_t port, int flags, resolution *found) {
    char service[sizeof "65535"];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    struct addrinfo *results;
    int error = getaddrinfo(host, service, &hints, &results);
    if (error) {
        return error;
    }
    for (struct addrinfo *result = results; result && found->count < MOST_RESOLVED_ADDRESSES;
         result = result->ai_next) {
        socket_address *added = &found->addresses[found->count++];
        *added = (socket_address){.size = result->ai_addrlen};
        memcpy(&added->local, result->ai_addr, result->ai_addrlen);
    }
    freeaddrinfo(results);
    return 0;
}

bool hy_address_resolve_now(const address *address, resolution *found) {
    found->count = 0;
    if (address->kind == ADDRESS_UNIX) {
        socket_address *path = &found->addresses[found->count++];
        *path = (socket_address){.local.sun_family = AF_UNIX, .size = sizeof path->local};
        memcpy(path->local.sun_path, address->name, strnlen(address->name, LONGEST_PATH));
    } else if (address->name[0] == '\0' || !strcasecmp(address->name, "localhost")) {
        look_up("127.0.0.1", address->port, AI_NUMERICHOST, found);
        look_up("::1", address->port, AI_NUMERICHOST, found);
    } else {
        look_up(address->name, address->port, AI_NUMERICHOST, found);
    }
    return found->count > 0;
}

bool hy_address_resolve(const address *address, resolution *found, hydra_status *status) {
    if (hy_address_resolve_now(address, found)) {
        return true;
    }
    int error = look_up(address->name, address->port, 0, found);
    return !error ||
           hydra_status_set(status, HYDRA_UNAVAILABLE, "cannot resolve \"%s\": %s", address->name,
                            error == EAI_SYSTEM ? hy_error_text(errno) : gai_strerror(error));
}

uint16_t hy_socket_address_port(const socket_address *address) {
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

/* A dual-stack listener sees IPv4 peers as ::ffff:A.B.C.D. */
static socket_address unmapped(const socket_address *address) {
    if (address->any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr)) {
        return *address;
    }
    socket_address plain = {.v4 = {.sin_family = AF_INET, .sin_port = address->v6.sin6_port},
                            .size = sizeof plain.v4};
    const uint8_t *end = address->v6.sin6_addr.s6_addr + sizeof address->v6.sin6_addr;
    memcpy(&plain.v4.sin_addr, end - sizeof plain.v4.sin_addr, sizeof plain.v4.sin_addr);
    return plain;
}

void hy_socket_address_format(const socket_address *address, char text[ADDRESS_TEXT_SIZE]) {
    if (address->any.sa_family == AF_UNIX) {
        snprintf(text, ADDRESS_TEXT_SIZE, UNIX_PREFIX "%.*s", (int)LONGEST_PATH,
                 address->local.sun_path);
        return;
    }
    socket_address plain = unmapped(address);
    char host[ADDRESS_TEXT_SIZE / 2] = "?";
    getnameinfo(&plain.any, plain.size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    snprintf(text, ADDRESS_TEXT_SIZE, plain.any.sa_family == AF_INET6 ? "[%s]:%u" : "%s:%u", host,
             hy_socket_address_port(&plain));
}
