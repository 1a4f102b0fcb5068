/*
 * A standing connection to avahi-daemon that outlives the daemon's restarts. It has a thread of its
 * own, because Avahi's client blocks on D-Bus.
 */
#ifndef HYDRA_DISCOVERY_DAEMON_LINK_H
#define HYDRA_DISCOVERY_DAEMON_LINK_H

#include <avahi-client/client.h>

#include "rpc/loop/loop.h"

#define SERVICE_TYPE "_hydra._tcp"

/* The keys of a service's TXT record. Its DNS-SD name is only for people. */
#define TXT_NAME "name"
#define TXT_ID "id"
#define TXT_TLS "tls"
#define TXT_HOST "address"

#define LONGEST_NAME_BYTES 63
#define ID_DIGITS 16

#define DAEMON_ADVICE                                                                              \
    "avahi-daemon is not running; start it with `sudo systemctl start avahi-daemon`, or give an "  \
    "address as HOST:PORT"

typedef struct daemon_link daemon_link;

/* They run on the link's thread. */
typedef struct daemon_events {
    /* Make the client's children now. Returning false starts over with a new client. */
    bool (*attached)(daemon_link *link, AvahiClient *client);
    /* Forget them: they are freed with the client. It also runs if there was no daemon at first. */
    void (*detached)(daemon_link *link, bool is_closing);
} daemon_events;

struct daemon_link {
    hydra_loop *loop;
    const daemon_events *events;
    AvahiPoll poll;
    AvahiClient *client;
    bool is_attached;
    bool has_reported_absence;
    bool is_broken;
    bool is_closed;
    timer step;
    task opening;
    task closing;
};

bool hy_daemon_link_open(daemon_link *link, const daemon_events *events, hydra_status *status);

/* On the link's thread: gives up this client, and tries another in a moment. */
void hy_daemon_link_break(daemon_link *link);

/* Any other thread. Closing does not wait and may be repeated; destroying closes and waits. */
void hy_daemon_link_close(daemon_link *link);
void hy_daemon_link_destroy(daemon_link *link);

/* avahi_poll.c: lets Avahi's client run on `base`. Avahi's own loop leaks a pipe across exec. */
AvahiPoll hy_avahi_poll_on(struct event_base *base);

#endif
