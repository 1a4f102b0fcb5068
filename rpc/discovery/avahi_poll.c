/* Avahi's event loop interface, on libevent. */
#include <event2/event.h>
#include <stdlib.h>

#include "rpc/discovery/daemon_link.h"

struct AvahiWatch {
    struct event event;
    AvahiWatchEvent happened;
    AvahiWatchCallback callback;
    void *context;
};

struct AvahiTimeout {
    struct event event;
    AvahiTimeoutCallback callback;
    void *context;
};

static void on_watch(int fd, short what, void *watch_pointer) {
    AvahiWatch *watch = watch_pointer;
    watch->happened =
        (what & EV_READ ? AVAHI_WATCH_IN : 0) | (what & EV_WRITE ? AVAHI_WATCH_OUT : 0);
    watch->callback(watch, fd, watch->happened, watch->context);
}

static void arm_watch(AvahiWatch *watch, struct event_base *base, int fd, AvahiWatchEvent wanted) {
    int what = (wanted & AVAHI_WATCH_IN ? EV_READ : 0) | (wanted & AVAHI_WATCH_OUT ? EV_WRITE : 0);
    event_assign(&watch->event, base, fd, (short)(what | EV_PERSIST), on_watch, watch);
    event_add(&watch->event, NULL);
}

static AvahiWatch *watch_new(const AvahiPoll *poll, int fd, AvahiWatchEvent wanted,
                             AvahiWatchCallback callback, void *context) {
    AvahiWatch *watch = calloc(1, sizeof *watch);
    if (watch) {
        watch->callback = callback;
        watch->context = context;
        arm_watch(watch, poll->userdata, fd, wanted);
    }
    return watch;
}

static void watch_update(AvahiWatch *watch, AvahiWatchEvent wanted) {
    event_del(&watch->event);
    arm_watch(watch, event_get_base(&watch->event), event_get_fd(&watch->event), wanted);
}

static AvahiWatchEvent watch_get_events(AvahiWatch *watch) {
    return watch->happened;
}

static void watch_free(AvahiWatch *watch) {
    event_del(&watch->event);
    free(watch);
}

static void on_timeout(int fd, short what, void *timeout_pointer) {
    (void)fd;
    (void)what;
    AvahiTimeout *timeout = timeout_pointer;
    timeout->callback(timeout, timeout->context);
}

/* Avahi gives a time of day, or NULL for never. */
static void timeout_update(AvahiTimeout *timeout, const struct timeval *at) {
    event_del(&timeout->event);
    if (at) {
        struct timeval now;
        struct timeval delay = {0};
        gettimeofday(&now, NULL);
        if (timercmp(at, &now, >)) {
            timersub(at, &now, &delay);
        }
        event_add(&timeout->event, &delay);
    }
}

static AvahiTimeout *timeout_new(const AvahiPoll *poll, const struct timeval *at,
                                 AvahiTimeoutCallback callback, void *context) {
    AvahiTimeout *timeout = calloc(1, sizeof *timeout);
    if (timeout) {
        timeout->callback = callback;
        timeout->context = context;
        event_assign(&timeout->event, poll->userdata, -1, 0, on_timeout, timeout);
        timeout_update(timeout, at);
    }
    return timeout;
}

static void timeout_free(AvahiTimeout *timeout) {
    event_del(&timeout->event);
    free(timeout);
}

AvahiPoll hy_avahi_poll_on(struct event_base *base) {
    return (AvahiPoll){
        .userdata = base,
        .watch_new = watch_new,
        .watch_update = watch_update,
        .watch_get_events = watch_get_events,
        .watch_free = watch_free,
        .timeout_new = timeout_new,
        .timeout_update = timeout_update,
        .timeout_free = timeout_free,
    };
}
