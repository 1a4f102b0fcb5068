/*
 * Watching descriptors. libevent does not reveal its epoll descriptor, so hydra_loop_fd() is a
 * second one that mirrors every interest.
 */
#include <errno.h>
#include <event2/event.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "rpc/loop/private.h"

void hy_watcher_init(watcher *watcher, hydra_loop *loop, int fd,
                     void (*ready)(struct watcher *, bool)) {
    *watcher = (struct watcher){.loop = loop, .ready = ready, .fd = fd};
    hy_list_append(&loop->watchers, &watcher->link);
    event_assign(&watcher->read_event, loop->base, fd, EV_READ | EV_PERSIST, hy_loop_on_ready,
                 watcher);
    event_assign(&watcher->write_event, loop->base, fd, EV_WRITE | EV_PERSIST, hy_loop_on_ready,
                 watcher);
}

static bool mirror(int mirror_fd, const watcher *watcher) {
    struct epoll_event interest = {
        .events = (watcher->reading ? EPOLLIN : 0) | (watcher->writing ? EPOLLOUT : 0),
    };
    if (interest.events == 0) {
        epoll_ctl(mirror_fd, EPOLL_CTL_DEL, watcher->fd, NULL);
        return true;
    }
    return epoll_ctl(mirror_fd, EPOLL_CTL_MOD, watcher->fd, &interest) == 0 ||
           epoll_ctl(mirror_fd, EPOLL_CTL_ADD, watcher->fd, &interest) == 0;
}

static bool switch_event(struct event *event, bool *is_on, bool on) {
    if (*is_on != on && (on ? event_add(event, NULL) : event_del(event)) != 0) {
        return false;
    }
    *is_on = on;
    return true;
}

bool hy_watcher_want(watcher *watcher, bool reading, bool writing) {
    if (watcher->reading == reading && watcher->writing == writing) {
        return true;
    }
    bool switched = switch_event(&watcher->read_event, &watcher->reading, reading);
    switched &= switch_event(&watcher->write_event, &watcher->writing, writing);
    int mirror_fd = watcher->loop->mirror_fd;
    return switched && (mirror_fd < 0 || mirror(mirror_fd, watcher));
}

void hy_watcher_stop(watcher *watcher) {
    if (watcher->loop) {
        hy_watcher_want(watcher, false, false);
        hy_list_remove(&watcher->link);
    }
}

void hy_watcher_close(watcher *watcher) {
    if (watcher->loop && watcher->fd >= 0) {
        hy_watcher_stop(watcher);
        close(watcher->fd);
        watcher->fd = -1;
    }
}

int hydra_loop_fd(hydra_loop *loop) {
    if (loop->mirror_fd >= 0) {
        return loop->mirror_fd;
    }
    int fd = epoll_create1(EPOLL_CLOEXEC);
    for (list *link = loop->watchers.next; fd >= 0 && link != &loop->watchers; link = link->next) {
        if (!mirror(fd, CONTAINER_OF(link, watcher, link))) {
            int error = errno;
            close(fd);
            errno = error;
            return -1;
        }
    }
    loop->mirror_fd = fd;
    return fd;
}
