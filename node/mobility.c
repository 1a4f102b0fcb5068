/*
 * Watching for sleep and for changes of network. Either only makes the node check its connection,
 * so a false alarm costs one ping.
 */
#include "node/mobility.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "node/session.h"

/* Missing this many of the seconds that the boot clock ticks is a sleep. */
#define SHORTEST_SLEEP_SECONDS 3

/* Changes come in bursts, and what arrived before a sleep must be read before the check starts. */
#define SETTLING_MS 100

/* Long enough for TCP to repeat a lost packet three times. */
#define CHECK_TIMEOUT_MS 2000

#define NETLINK_READ_BYTES 8192

struct mobility {
    node *node;
    struct event *clock; /* these two are NULL if the system refuses them */
    struct event *network;
    struct event *settled;
};

static void on_settled(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    node *node = ((mobility *)context)->node;
    if (!hydra_channel_recheck(node->channel, CHECK_TIMEOUT_MS)) {
        out_of_memory();
    }
    session_hurry(node->session);
}

static void check_soon(mobility *mobility) {
    if (!evtimer_pending(mobility->settled, NULL)) {
        timer_start(mobility->settled, SETTLING_MS);
    }
}

/* ---- Sleep ---- */

/* The loop's own clock stops while the machine is suspended. The boot clock goes on. */
static int open_clock(void) {
    struct itimerspec each_second = {.it_interval.tv_sec = 1, .it_value.tv_sec = 1};
    int fd = timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC);
    if (fd >= 0) {
        timerfd_settime(fd, 0, &each_second, NULL);
    }
    return fd;
}

static void on_clock(evutil_socket_t fd, short events, void *context) {
    (void)events;
    uint64_t seconds;
    if (read(fd, &seconds, sizeof seconds) == sizeof seconds && seconds >= SHORTEST_SLEEP_SECONDS) {
        log_info("woke after about %" PRIu64 " seconds", seconds);
        check_soon(context);
    }
}

/* ---- The network ---- */

static int open_netlink(void) {
    struct sockaddr_nl groups = {
        .nl_family = AF_NETLINK,
        .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE,
    };
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&groups, sizeof groups) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

/*
 * A link that goes down, and takes its link-local address with it, is no news: if it is soon back,
 * the connection is still good.
 */
static bool is_news(const struct nlmsghdr *message) {
    const struct ifinfomsg *link = NLMSG_DATA(message);
    const struct ifaddrmsg *address = NLMSG_DATA(message);
    switch (message->nlmsg_type) {
    case RTM_NEWLINK:
        return message->nlmsg_len >= NLMSG_LENGTH(sizeof *link) && (link->ifi_flags & IFF_RUNNING);
    case RTM_DELADDR:
        return message->nlmsg_len >= NLMSG_LENGTH(sizeof *address) &&
               address->ifa_scope != RT_SCOPE_LINK;
    default:
        return message->nlmsg_type == RTM_NEWADDR || message->nlmsg_type == RTM_NEWROUTE;
    }
}

static void on_network(evutil_socket_t fd, short events, void *context) {
    (void)events;
    struct nlmsghdr messages[NETLINK_READ_BYTES / sizeof(struct nlmsghdr)];
    ssize_t size = recv(fd, messages, sizeof messages, 0);
    bool has_news = size < 0 && errno == ENOBUFS; /* some were dropped */
    for (const struct nlmsghdr *each = messages; NLMSG_OK(each, size);
         each = NLMSG_NEXT(each, size)) {
        has_news |= is_news(each);
    }
    if (has_news) {
        check_soon(context);
    }
}

/* ---- The interface ---- */

static struct event *watch(mobility *mobility, int fd, event_callback_fn on_readable) {
    if (fd < 0) {
        return NULL;
    }
    struct event *event =
        must(event_new(mobility->node->loop.base, fd, EV_READ | EV_PERSIST, on_readable, mobility));
    event_add(event, NULL);
    return event;
}

mobility *mobility_start(node *node) {
    mobility *mobility = allocate(1, sizeof *mobility);
    mobility->node = node;
    mobility->settled = must(evtimer_new(node->loop.base, on_settled, mobility));
    mobility->clock = watch(mobility, open_clock(), on_clock);
    mobility->network = watch(mobility, open_netlink(), on_network);
    return mobility;
}

void mobility_stop(mobility *mobility) {
    if (mobility) {
        event_close(&mobility->clock);
        event_close(&mobility->network);
        event_free(mobility->settled);
        free(mobility);
    }
}
