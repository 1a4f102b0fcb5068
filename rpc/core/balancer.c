/* Keeping a connection to every server, and choosing among them. */
#include "rpc/core/balancer.h"

#include <stdlib.h>

#include "rpc/base/clock.h"
#include "rpc/core/channel.h"

/* DNS does not announce changes. */
#define LOOK_UP_INTERVAL_US (INT64_C(30000) * MICROSECONDS_PER_MS)

typedef struct member {
    list link;
    balancer *balancer;
    candidate server;
    dialer *dialer;
    connection *connection; /* NULL while the dialer is at work */
} member;

static member *member_of(list *link) {
    return CONTAINER_OF(link, member, link);
}

static void on_member_connected(void *owner, connection *connection, const candidate *server) {
    hy_channel_on_connected(((member *)owner)->balancer->channel, connection, server);
}

static void on_member_failed(void *owner, const hydra_status *status) {
    member *failed = owner;
    hydra_channel *channel = failed->balancer->channel;
    hy_log(channel->endpoint, HYDRA_LOG_DEBUG, "%s", status->message);
    hy_dialer_dial(failed->dialer, DIAL_AFTER_BACKOFF);
}

static const dialer_events member_events = {.connected = on_member_connected,
                                            .failed = on_member_failed};

static member *find_or_add(balancer *balancer, const candidate *server) {
    for (list *link = balancer->members.next; link != &balancer->members; link = link->next) {
        if (hy_is_same_server(&member_of(link)->server, server)) {
            return member_of(link);
        }
    }
    member *added = malloc(sizeof *added);
    if (!added) {
        return NULL;
    }
    *added = (member){.balancer = balancer, .server = *server};
    added->dialer = hy_dialer_create_for(balancer->channel->dialer, server, &member_events, added);
    if (!added->dialer) {
        free(added);
        return NULL;
    }
    hy_list_append(&balancer->members, &added->link);
    hy_dialer_dial(added->dialer, DIAL_AFTER_BACKOFF);
    return added;
}

/* Calls that are under way finish where they are. */
static void replace_connection(member *member, connection *connection) {
    if (member->connection) {
        hy_session_drain_when_idle(&member->connection->session);
    }
    member->connection = connection;
}

static void dismiss(member *member) {
    replace_connection(member, NULL);
    hy_dialer_destroy(member->dialer);
    hy_list_remove(&member->link);
    free(member);
}

static void reconnect(member *member) {
    member->connection = NULL;
    hy_dialer_back_off(member->dialer);
    hy_dialer_dial(member->dialer, DIAL_AFTER_BACKOFF);
    hy_dialer_look_up(member->balancer->channel->dialer);
}

/* A name that lists nobody says more about the name service than about a server that answers. */
static bool has_departed(const member *member) {
    return !hy_dialer_lists(member->balancer->channel->dialer, &member->server) &&
           (!member->connection || hy_resolver_findings(member->server.source)->found.count > 0);
}

void hy_balancer_update(balancer *balancer) {
    if (!hy_timer_is_running(&balancer->look_up)) {
        return;
    }
    for (list *link = balancer->members.next, *next; link != &balancer->members; link = next) {
        next = link->next;
        if (has_departed(member_of(link))) {
            dismiss(member_of(link));
        }
    }
    candidate server;
    for (size_t i = 0; hy_dialer_candidate(balancer->channel->dialer, i, &server); i++) {
        find_or_add(balancer, &server); /* without memory, the next look-up tries again */
    }
}

static void schedule_look_up(balancer *balancer) {
    hy_timer_start(balancer->channel->loop, &balancer->look_up, hy_now_us() + LOOK_UP_INTERVAL_US);
}

static void on_look_up_due(timer *look_up) {
    balancer *balancer = CONTAINER_OF(look_up, struct balancer, look_up);
    schedule_look_up(balancer);
    hy_dialer_look_up(balancer->channel->dialer);
    hy_balancer_update(balancer);
}

void hy_balancer_adopt(balancer *balancer, connection *connection, const candidate *server) {
    if (!hy_timer_is_running(&balancer->look_up)) {
        schedule_look_up(balancer);
        hy_balancer_update(balancer);
    }
    member *member = find_or_add(balancer, server);
    if (member) {
        hy_dialer_stop(member->dialer);
        replace_connection(member, connection);
    } else {
        hy_session_drain_when_idle(&connection->session);
    }
}

void hy_balancer_on_closed(balancer *balancer, const connection *connection) {
    for (list *link = balancer->members.next; link != &balancer->members; link = link->next) {
        if (member_of(link)->connection == connection) {
            reconnect(member_of(link));
        }
    }
}

void hy_balancer_restart(balancer *balancer) {
    for (list *link = balancer->members.next; link != &balancer->members; link = link->next) {
        hy_dialer_restart(member_of(link)->dialer);
    }
}

static bool is_better(const balancer *balancer, const connection *rival, const connection *best,
                      const connection *avoided) {
    if (best == avoided || rival == avoided) {
        return best == avoided;
    }
    return balancer->policy == HYDRA_LEAST_LOADED && rival->carried_count < best->carried_count;
}

connection *hy_balancer_choose(balancer *balancer, const connection *avoided) {
    member *best = NULL;
    for (list *link = balancer->members.next; link != &balancer->members; link = link->next) {
        member *each = member_of(link);
        if (each->connection && !hy_connection_takes_calls(each->connection)) {
            reconnect(each); /* its successor may be up long before its last call ends */
        }
        if (each->connection &&
            (!best || is_better(balancer, each->connection, best->connection, avoided))) {
            best = each;
        }
    }
    if (!best) {
        return NULL;
    }
    hy_list_remove(&best->link);
    hy_list_append(&balancer->members, &best->link);
    return best->connection;
}

void hy_balancer_init(balancer *balancer, hydra_channel *channel, hydra_balancing policy) {
    *balancer = (struct balancer){
        .channel = channel, .policy = policy, .look_up = {.expired = on_look_up_due}};
    hy_list_init(&balancer->members);
}

void hy_balancer_stop(balancer *balancer) {
    hy_timer_stop(balancer->channel->loop, &balancer->look_up);
    for (list *link; (link = hy_list_pop(&balancer->members));) {
        dismiss(member_of(link));
    }
}
