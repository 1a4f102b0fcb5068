/* Making sockets. */
#include "rpc/transport/socket.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Bulk data beyond this stays in our queues, where a small frame can still overtake it. */
#define MOST_UNSENT_IN_KERNEL_BYTES (128 * 1024)

static int open_socket(const socket_address *address) {
    return socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int close_keeping_errno(int fd) {
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

static void set_option(int fd, int level, int name, int value) {
    setsockopt(fd, level, name, &value, sizeof value);
}

static void tune(int fd, const socket_address *peer) {
    if (peer->any.sa_family != AF_UNIX) {
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
        set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, MOST_UNSENT_IN_KERNEL_BYTES);
    }
}

int hy_socket_connect(const socket_address *address) {
    int fd = open_socket(address);
    if (fd < 0) {
        return -1;
    }
    tune(fd, address);
    if (connect(fd, &address->any, address->size) < 0 && errno != EINPROGRESS) {
        return close_keeping_errno(fd);
    }
    return fd;
}

/* Only a socket that refuses connections is removed: never a live one, nor another kind of file. */
static void remove_dead_socket(const socket_address *address) {
    struct stat file;
    if (lstat(address->local.sun_path, &file) < 0 || !S_ISSOCK(file.st_mode)) {
        return;
    }
    int probe = hy_socket_connect(address);
    if (probe >= 0) {
        close(probe);
    } else if (errno == ECONNREFUSED) {
        unlink(address->local.sun_path);
    }
}

int hy_socket_listen(socket_address *address) {
    if (address->any.sa_family == AF_UNIX) {
        remove_dead_socket(address);
    }
    int fd = open_socket(address);
    if (fd < 0) {
        return -1;
    }
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->any.sa_family == AF_INET6) {
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    if (bind(fd, &address->any, address->size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address->any, &address->size) < 0) {
        return close_keeping_errno(fd);
    }
    return fd;
}

int hy_socket_accept(int listener, socket_address *peer) {
    *peer = (socket_address){.size = sizeof peer->local};
    int fd = accept4(listener, &peer->any, &peer->size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        tune(fd, peer);
    }
    return fd;
}

int hy_socket_error(int fd) {
    int error = 0;
    socklen_t size = sizeof error;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) < 0 ? errno : error;
}

pid_t hy_socket_peer_process(int fd) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ? 0 : peer.pid;
}

size_t hy_socket_unsent_bytes(int fd) {
    int size_bytes = 0;
    ioctl(fd, SIOCOUTQ, &size_bytes);
    return (size_t)size_bytes;
}
