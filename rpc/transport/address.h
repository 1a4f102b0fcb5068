/* Addresses as users write them, and as sockets want them. */
#ifndef HYDRA_TRANSPORT_ADDRESS_H
#define HYDRA_TRANSPORT_ADDRESS_H

#include <hydra/status.h>
#include <netinet/in.h>
#include <sys/un.h>

#define UNIX_PREFIX "unix:"
#define MOST_LISTED_ADDRESSES 16
#define HOST_NAME_SIZE 256
#define ADDRESS_TEXT_SIZE 128
#define MOST_RESOLVED_ADDRESSES 64

typedef enum address_kind {
    ADDRESS_TCP,
    ADDRESS_UNIX,
    ADDRESS_MDNS,
} address_kind;

typedef enum address_scheme {
    SCHEME_FRAMED,
    SCHEME_GRPC,
    SCHEME_GRPC_TLS,
} address_scheme;

/* "HOST:PORT", "[V6]:PORT", ":PORT", "unix:PATH" or "mdns:NAME"; perhaps after "grpc[s]://". */
typedef struct address {
    address_scheme scheme;
    address_kind kind;
    char name[HOST_NAME_SIZE]; /* the host, path or mDNS name */
    uint16_t port;
} address;

typedef struct socket_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t size;
} socket_address;

typedef struct resolution {
    socket_address addresses[MOST_RESOLVED_ADDRESSES];
    size_t count;
} resolution;

bool hy_address_parse(const char *text, size_t length, address *address, hydra_status *status);

/* Parses addresses with commas between. Returns an array for free(), or NULL. */
address *hy_address_parse_list(const char *text, size_t *count, hydra_status *status);

/* Resolves what needs no look-up: a path, a numeric host, or localhost. Returns false otherwise. */
bool hy_address_resolve_now(const address *address, resolution *found);

/* Resolves any TCP or Unix address. It may block on DNS. */
bool hy_address_resolve(const address *address, resolution *found, hydra_status *status);

/* Writes the address as a target. */
void hy_socket_address_format(const socket_address *address, char text[ADDRESS_TEXT_SIZE]);

uint16_t hy_socket_address_port(const socket_address *address);

#endif
