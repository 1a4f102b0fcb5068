/* Copying both ways between two sockets. A side is not read while the other has bytes to take. */
#include "node/guest/bridge.h"

#include <errno.h>
#include <event2/util.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "node/guest/wire/wire.h"

typedef struct direction {
    bridge *bridge;
    struct event *source;
    struct event *sink;
    byte_queue held;
} direction;

struct bridge {
    bridge **holder;
    int sockets[2];
    direction directions[2];
};

void bridge_close(bridge *bridge) {
    if (!bridge) {
        return;
    }
    for (size_t i = 0; i < COUNT_OF(bridge->directions); i++) {
        event_free(bridge->directions[i].source);
        event_free(bridge->directions[i].sink);
        queue_free(&bridge->directions[i].held);
    }
    close(bridge->sockets[0]);
    close(bridge->sockets[1]);
    *bridge->holder = NULL;
    free(bridge);
}

static void on_ready(evutil_socket_t socket, short events, void *context) {
    direction *way = context;
    ssize_t size = events & EV_READ ? queue_read(&way->held, socket) : 1;
    if (size > 0) {
        size = queue_write(&way->held, event_get_fd(way->sink));
    }
    if (size == 0 || (size < 0 && errno != EAGAIN)) {
        bridge_close(way->bridge);
    } else {
        event_add(way->held.size_bytes > 0 ? way->sink : way->source, NULL);
    }
}

static int start_connecting(const char *address) {
    struct sockaddr_storage place;
    int size = sizeof place;
    if (evutil_parse_sockaddr_port(address, (struct sockaddr *)&place, &size) != 0) {
        return -1;
    }
    int fd = socket(place.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return -1;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, (struct sockaddr *)&place, (socklen_t)size) != 0 && errno != EINPROGRESS) {
        close(fd);
        return -1;
    }
    return fd;
}

int bridge_open(struct event_base *base, const char *address, bridge **holder) {
    int outer = start_connecting(address);
    if (outer < 0) {
        return -1;
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) {
        close(outer);
        return -1;
    }
    bridge *bridge = *holder = allocate(1, sizeof *bridge);
    *bridge = (struct bridge){.holder = holder, .sockets = {outer, ends[0]}};
    for (size_t i = 0; i < COUNT_OF(bridge->directions); i++) {
        direction *way = &bridge->directions[i];
        way->bridge = bridge;
        way->source = must(event_new(base, bridge->sockets[i], EV_READ, on_ready, way));
        way->sink = must(event_new(base, bridge->sockets[1 - i], EV_WRITE, on_ready, way));
        event_add(way->source, NULL);
    }
    return ends[1];
}
