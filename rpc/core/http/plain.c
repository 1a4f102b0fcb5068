/*
 * Plain HTTP on a port that has TLS.
 *
 * evhttp settles whether a connection has TLS before it shows the socket, and takes sockets only
 * from accept(). So each starts with TLS, and is held still until its first byte comes. If that is
 * not TLS's, the gateway connects to a "side door" of its own, where a second evhttp accepts a
 * stand-in without TLS, and the two connections trade sockets.
 */
#include <arpa/inet.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <fcntl.h>
#include <unistd.h>

#include "rpc/core/http/private.h"
#include "rpc/transport/frame.h"

#define HTTP_FORBIDDEN 403
#define V4_OFFSET_IN_V6 12

static int open_local_socket(void) {
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* The kernel picks its name. A stranger who connects gains nothing, since no stand-in is read. */
int hy_plain_open_side_door(socket_address *address) {
    *address = (socket_address){.local.sun_family = AF_UNIX, .size = sizeof address->local};
    int fd = open_local_socket();
    if (fd >= 0 &&
        (bind(fd, &address->any, sizeof(sa_family_t)) != 0 ||
         getsockname(fd, &address->any, &address->size) != 0 || listen(fd, SOMAXCONN) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool summon_stand_in(const gateway *gateway) {
    int fd = open_local_socket();
    if (fd < 0) {
        return false;
    }
    const socket_address *door = &gateway->side_door_address;
    bool is_connected = connect(fd, &door->any, door->size) == 0;
    close(fd);
    return is_connected;
}

static void on_first_byte(evutil_socket_t fd, short events, void *context) {
    (void)events;
    http_client *client = context;
    uint8_t first;
    if (recv(fd, &first, sizeof first, MSG_PEEK) <= 0 || first == TLS_HANDSHAKE_RECORD) {
        bufferevent_enable(client->socket, client->held_events);
    } else if (!(client->awaits_stand_in = summon_stand_in(client->gateway))) {
        hy_http_client_cut_off(client);
    }
}

bool hy_plain_await_first_byte(http_client *client) {
    client->held_events = bufferevent_get_enabled(client->socket);
    bufferevent_disable(client->socket, EV_READ | EV_WRITE);
    client->first_byte =
        event_new(client->gateway->loop->base, client->fd, EV_READ, on_first_byte, client);
    return client->first_byte && event_add(client->first_byte, NULL) == 0;
}

/* Each descriptor keeps its number, which evhttp remembers. */
static bool trade_sockets(int one, int other) {
    int spare = fcntl(one, F_DUPFD_CLOEXEC, 0);
    if (spare < 0) {
        return false;
    }
    bool is_traded = dup3(other, one, O_CLOEXEC) >= 0 && dup3(spare, other, O_CLOEXEC) >= 0;
    close(spare);
    return is_traded;
}

bool hy_plain_take_over(http_client *stand_in) {
    const list *clients = &stand_in->gateway->clients;
    for (list *link = clients->previous; link != clients; link = link->previous) {
        http_client *client = CONTAINER_OF(link, http_client, link);
        if (client->awaits_stand_in && !client->is_cut_off) {
            hy_http_client_cut_off(client);
            bufferevent_setfd(stand_in->socket, -1);
            bool is_traded = trade_sockets(client->fd, stand_in->fd);
            return bufferevent_setfd(stand_in->socket, stand_in->fd) == 0 && is_traded;
        }
    }
    return false;
}

static bool is_loopback(const socket_address *address) {
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    if (address->any.sa_family == AF_INET) {
        return *(const uint8_t *)&address->v4.sin_addr == IN_LOOPBACKNET;
    }
    return address->any.sa_family == AF_INET6 &&
           (IN6_IS_ADDR_LOOPBACK(v6) ||
            (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[V4_OFFSET_IN_V6] == IN_LOOPBACKNET));
}

/* Any other name could be a web site's that has been pointed at this machine. */
static bool names_loopback(const char *host) {
    socket_address address = {.v4.sin_family = AF_INET};
    return host && (!evutil_ascii_strcasecmp(host, "localhost") || !strcmp(host, "[::1]") ||
                    (inet_pton(AF_INET, host, &address.v4.sin_addr) == 1 && is_loopback(&address)));
}

bool hy_plain_check(exchange *exchange, struct evhttp_request *request) {
    const http_client *client = exchange->client;
    if (!client->is_stand_in ||
        (is_loopback(&client->address) && names_loopback(evhttp_request_get_host(request)))) {
        return true;
    }
    exchange->fault_http_code = HTTP_FORBIDDEN;
    return hydra_status_set(&exchange->fault, HYDRA_PERMISSION_DENIED,
                            "use https://, since plain HTTP is only for the server's own machine, "
                            "as localhost, 127.0.0.1 or [::1]");
}
