/* Binding addresses and accepting connections. */
#include "rpc/core/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rpc/base/clock.h"
#include "rpc/base/status.h"
#include "rpc/transport/socket.h"

#define MOST_ACCEPTS_PER_TURN 64

/* Out of descriptors, a listener stays readable, so the loop would spin if it did not rest. */
#define REST_US (100 * MICROSECONDS_PER_MS)

typedef struct listener {
    struct listener *next;
    listeners *all;
    socket_address address;
    ino_t file_id; /* of a Unix socket */
    int fd;
    watcher socket;
    timer rest;
    bool is_failing;
} listener;

struct listeners {
    listener *first;
    const endpoint *endpoint;
    hydra_loop *loop;
    arrival_callback *arrived;
    void *owner;
};

static ino_t socket_file_id(const socket_address *address) {
    struct stat file;
    bool exists = address->any.sa_family == AF_UNIX && lstat(address->local.sun_path, &file) == 0;
    return exists && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

/* Returns 0, or an error number. */
static int add_listener(listeners *all, socket_address *address) {
    listener *added = calloc(1, sizeof *added);
    if (!added || (added->fd = hy_socket_listen(address)) < 0) {
        int error = errno;
        free(added);
        return error;
    }
    added->all = all;
    added->address = *address;
    added->file_id = socket_file_id(address);
    listener **end = &all->first;
    while (*end) {
        end = &(*end)->next;
    }
    *end = added;
    return 0;
}

static bool refuse(const socket_address *address, int error, hydra_status *status) {
    char text[ADDRESS_TEXT_SIZE];
    hy_socket_address_format(address, text);
    return hydra_status_set(status, error == EACCES ? HYDRA_PERMISSION_DENIED : HYDRA_UNAVAILABLE,
                            "cannot listen on %s: %s", text, hy_error_text(error));
}

/* One dual-stack socket serves both families, where the machine has IPv6. */
static bool bind_every_interface(listeners *all, uint16_t port, hydra_status *status) {
    socket_address any = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)},
                          .size = sizeof any.v6};
    int error = add_listener(all, &any);
    if (error == EAFNOSUPPORT || error == EADDRNOTAVAIL) {
        any = (socket_address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)},
                               .size = sizeof any.v4};
        error = add_listener(all, &any);
    }
    return !error || refuse(&any, error, status);
}

/* A name may stand for addresses that this machine lacks, such as ::1; one is enough. */
static bool bind_resolved(listeners *all, resolution *found, bool picks_port,
                          hydra_status *status) {
    const socket_address *bound = NULL;
    for (socket_address *each = found->addresses; each < found->addresses + found->count; each++) {
        if (bound) {
            uint16_t port = htons(hy_socket_address_port(bound));
            *(each->any.sa_family == AF_INET ? &each->v4.sin_port : &each->v6.sin6_port) = port;
        }
        int error = add_listener(all, each);
        if (!error) {
            bound = each;
            continue;
        }
        refuse(each, error, status);
        if (error != EAFNOSUPPORT && error != EADDRNOTAVAIL && !(bound && picks_port)) {
            return false;
        }
    }
    return bound != NULL;
}

static bool bind_address(listeners *all, const address *address, hydra_status *status) {
    if (address->kind == ADDRESS_MDNS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "cannot listen on mdns:%s: listen on a port, and give the name as "
                                "`advertise`",
                                address->name);
    }
    if (address->scheme != SCHEME_FRAMED) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a server listens without grpc://: every address serves gRPC too");
    }
    if (address->name[0] == '\0') {
        return bind_every_interface(all, address->port, status);
    }
    resolution found;
    hydra_status failure;
    if (hy_address_resolve(address, &found, &failure) &&
        bind_resolved(all, &found, address->port == 0, &failure)) {
        return true;
    }
    hy_status_copy(status, &failure);
    return false;
}

listeners *hy_listeners_open(const char *text, const endpoint *endpoint, hydra_status *status) {
    listeners *all = calloc(1, sizeof *all);
    if (!all) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    all->endpoint = endpoint;
    size_t count;
    address *addresses = hy_address_parse_list(text, &count, status);
    bool is_bound = addresses != NULL;
    for (size_t i = 0; is_bound && i < count; i++) {
        is_bound = bind_address(all, &addresses[i], status);
    }
    free(addresses);
    if (!is_bound) {
        hy_listeners_close(all);
        return NULL;
    }
    return all;
}

const socket_address *hy_listeners_first(const listeners *listeners) {
    return &listeners->first->address;
}

const socket_address *hy_listeners_first_tcp(const listeners *listeners) {
    const listener *each = listeners->first;
    while (each && each->address.any.sa_family == AF_UNIX) {
        each = each->next;
    }
    return each ? &each->address : NULL;
}

bool hy_listeners_have_unix(const listeners *listeners) {
    const listener *each = listeners->first;
    while (each && each->address.any.sa_family != AF_UNIX) {
        each = each->next;
    }
    return each != NULL;
}

int hy_listeners_fd_at(const listeners *listeners, size_t index) {
    const listener *each = listeners->first;
    while (each && index-- > 0) {
        each = each->next;
    }
    return each ? each->fd : -1;
}

static void rest(listener *listener, int error) {
    if (!listener->is_failing) {
        hy_log(listener->all->endpoint, HYDRA_LOG_WARNING, "cannot accept connections: %s%s",
               hy_error_text(error), error == EMFILE ? " (raise `ulimit -n`)" : "");
    }
    listener->is_failing = true;
    hy_watcher_want(&listener->socket, false, false);
    hy_timer_start(listener->all->loop, &listener->rest, hy_now_us() + REST_US);
}

static void resume(timer *rest_timer) {
    listener *listener = CONTAINER_OF(rest_timer, struct listener, rest);
    if (!hy_watcher_want(&listener->socket, true, false)) {
        rest(listener, errno);
    }
}

static void on_acceptable(watcher *socket, bool writable) {
    (void)writable;
    listener *listener = CONTAINER_OF(socket, struct listener, socket);
    for (int i = 0; i < MOST_ACCEPTS_PER_TURN; i++) {
        socket_address peer;
        int fd = hy_socket_accept(socket->fd, &peer);
        if (fd >= 0) {
            bool is_unix = listener->address.any.sa_family == AF_UNIX;
            listener->all->arrived(listener->all->owner, fd, is_unix ? &listener->address : &peer);
        } else if (errno == EAGAIN) {
            listener->is_failing = false;
            return;
        } else if (errno != ECONNABORTED && errno != EINTR) {
            rest(listener, errno);
            return;
        }
    }
}

void hy_listeners_start(listeners *listeners, hydra_loop *loop, arrival_callback *arrived,
                        void *owner) {
    listeners->loop = loop;
    listeners->arrived = arrived;
    listeners->owner = owner;
    for (listener *each = listeners->first; each; each = each->next) {
        hy_watcher_init(&each->socket, loop, each->fd, on_acceptable);
        each->rest.expired = resume;
        resume(&each->rest);
    }
}

void hy_listeners_close(listeners *listeners) {
    for (listener *each; listeners && (each = listeners->first);) {
        listeners->first = each->next;
        if (each->file_id != 0 && each->file_id == socket_file_id(&each->address)) {
            unlink(each->address.local.sun_path);
        }
        if (listeners->loop) {
            hy_timer_stop(listeners->loop, &each->rest);
            hy_watcher_close(&each->socket);
        } else {
            close(each->fd);
        }
        free(each);
    }
    free(listeners);
}
