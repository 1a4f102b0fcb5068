/* Announcing a server as a _hydra._tcp service. */
#include "rpc/discovery/advertiser.h"

#include <arpa/inet.h>
#include <avahi-client/publish.h>
#include <avahi-common/error.h>
#include <errno.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "rpc/base/bytes.h"
#include "rpc/base/clock.h"
#include "rpc/base/status.h"
#include "rpc/base/utf8.h"
#include "rpc/discovery/daemon_link.h"

/* Probing takes a second. If the host's address changes meanwhile, Avahi never finishes it. */
#define ESTABLISH_LIMIT_US (5000 * MICROSECONDS_PER_MS)

struct advertiser {
    daemon_link link;
    timer establishing;
    char name[LONGEST_NAME_BYTES + 1];
    uint64_t id;
    uint16_t port;
    AvahiProtocol protocol;
    char bound_host[INET6_ADDRSTRLEN]; /* empty if it listens on every interface */
    AvahiIfIndex interface;
    bool encrypted;
    hydra_log_callback *log;
    void *log_context;
    int last_error;
};

/* D-Bus aborts the process on text that is not UTF-8. */
bool hy_discovery_check_name(const char *name, hydra_status *status) {
    size_t length = strlen(name);
    bool has_control = false;
    for (size_t i = 0; i < length; i++) {
        has_control |= (uint8_t)name[i] < ' ' || name[i] == '\x7f';
    }
    if (length == 0 || length > LONGEST_NAME_BYTES || strchr(name, ',') || has_control ||
        !hy_utf8_is_valid(hy_slice_of_text(name))) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "bad mDNS name \"%.80s\": it must be 1 to %d bytes of UTF-8 text, "
                                "with no comma",
                                name, LONGEST_NAME_BYTES);
    }
    return true;
}

static void say(const advertiser *advertiser, hydra_log_level level, const char *what,
                const char *detail) {
    if (advertiser->log) {
        hydra_status line;
        hydra_status_set(&line, HYDRA_OK, "%s mdns:%s%s%s", what, advertiser->name,
                         detail ? ": " : "", detail ? detail : "");
        advertiser->log(level, line.message, advertiser->log_context);
    }
}

/*
 * The DNS-SD name holds the id, so it is new on each run. If it were reused on another host, Avahi
 * would join the new server's port to the old one's cached address.
 */
static void make_instance_name(const advertiser *advertiser, char name[LONGEST_NAME_BYTES + 1]) {
    slice start = hy_slice_of_text(advertiser->name);
    start.size = hy_min(start.size, LONGEST_NAME_BYTES - ID_DIGITS - 1);
    snprintf(name, LONGEST_NAME_BYTES + 1, "%.*s %016" PRIx64, (int)hy_utf8_span(start),
             advertiser->name, advertiser->id);
}

static int add_service(const advertiser *advertiser, AvahiEntryGroup *group) {
    char instance_name[LONGEST_NAME_BYTES + 1];
    make_instance_name(advertiser, instance_name);
    char name[sizeof TXT_NAME + sizeof advertiser->name];
    char id[sizeof TXT_ID + ID_DIGITS + 1];
    char tls[] = TXT_TLS "=0";
    char host[sizeof TXT_HOST + sizeof advertiser->bound_host];
    snprintf(name, sizeof name, TXT_NAME "=%s", advertiser->name);
    snprintf(id, sizeof id, TXT_ID "=%016" PRIx64, advertiser->id);
    snprintf(tls, sizeof tls, TXT_TLS "=%d", advertiser->encrypted);
    snprintf(host, sizeof host, TXT_HOST "=%s", advertiser->bound_host);
    return avahi_entry_group_add_service(
        group, advertiser->interface, advertiser->protocol, 0, instance_name, SERVICE_TYPE, NULL,
        NULL, advertiser->port, name, id, tls, advertiser->bound_host[0] ? host : NULL, NULL);
}

/* The link will try again, so the same failure is logged once. */
static bool check(advertiser *advertiser, int error) {
    if (error < 0 && error != advertiser->last_error) {
        say(advertiser, HYDRA_LOG_WARNING, "cannot advertise", avahi_strerror(error));
    }
    advertiser->last_error = error;
    return error >= 0;
}

static bool announce(advertiser *advertiser, AvahiEntryGroup *group) {
    int error = add_service(advertiser, group);
    return check(advertiser, error < 0 ? error : avahi_entry_group_commit(group));
}

static void on_group_state(AvahiEntryGroup *group, AvahiEntryGroupState state, void *pointer) {
    (void)group;
    advertiser *advertiser = pointer;
    if (state == AVAHI_ENTRY_GROUP_ESTABLISHED) {
        hy_timer_stop(advertiser->link.loop, &advertiser->establishing);
        say(advertiser, HYDRA_LOG_INFO, "advertised as", NULL);
    } else if (state == AVAHI_ENTRY_GROUP_COLLISION || state == AVAHI_ENTRY_GROUP_FAILURE) {
        bool is_taken = state == AVAHI_ENTRY_GROUP_COLLISION;
        advertiser->id += is_taken;
        check(advertiser, is_taken ? AVAHI_ERR_COLLISION : AVAHI_ERR_FAILURE);
        hy_daemon_link_break(&advertiser->link);
    }
}

static void on_never_established(timer *establishing) {
    advertiser *advertiser = CONTAINER_OF(establishing, struct advertiser, establishing);
    check(advertiser, AVAHI_ERR_TIMEOUT);
    hy_daemon_link_break(&advertiser->link);
}

static bool on_attached(daemon_link *link, AvahiClient *client) {
    advertiser *advertiser = CONTAINER_OF(link, struct advertiser, link);
    advertiser->establishing.expired = on_never_established;
    hy_timer_start(link->loop, &advertiser->establishing, hy_now_us() + ESTABLISH_LIMIT_US);
    AvahiEntryGroup *group = avahi_entry_group_new(client, on_group_state, advertiser);
    return group ? announce(advertiser, group) : check(advertiser, avahi_client_errno(client));
}

static void on_detached(daemon_link *link, bool is_closing) {
    advertiser *advertiser = CONTAINER_OF(link, struct advertiser, link);
    hy_timer_stop(link->loop, &advertiser->establishing);
    if (!is_closing && advertiser->last_error >= 0) {
        say(advertiser, HYDRA_LOG_WARNING, "cannot advertise", DAEMON_ADVICE);
    }
}

static const daemon_events events = {on_attached, on_detached};

static bool is_same_host(const struct sockaddr *a, const struct sockaddr *b) {
    if (!a || a->sa_family != b->sa_family) {
        return false;
    }
    if (a->sa_family == AF_INET) {
        return ((const struct sockaddr_in *)a)->sin_addr.s_addr ==
               ((const struct sockaddr_in *)b)->sin_addr.s_addr;
    }
    return IN6_ARE_ADDR_EQUAL(&((const struct sockaddr_in6 *)a)->sin6_addr,
                              &((const struct sockaddr_in6 *)b)->sin6_addr);
}

static AvahiIfIndex interface_of(const struct sockaddr *address) {
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0) {
        return AVAHI_IF_UNSPEC;
    }
    const struct ifaddrs *each = interfaces;
    while (each && !is_same_host(each->ifa_addr, address)) {
        each = each->ifa_next;
    }
    unsigned index = if_nametoindex(each ? each->ifa_name : "lo"); /* such as 127.0.0.2 */
    freeifaddrs(interfaces);
    return index ? (AvahiIfIndex)index : AVAHI_IF_UNSPEC;
}

/*
 * A server on one address is announced only on that address's interface. Its TXT record has the
 * address too, because the host's name may stand for another.
 */
static void set_address(advertiser *advertiser, const struct sockaddr *address) {
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
    bool is_v4 = address->sa_family == AF_INET;
    bool is_wildcard =
        is_v4 ? v4->sin_addr.s_addr == INADDR_ANY : IN6_IS_ADDR_UNSPECIFIED(&v6->sin6_addr);
    advertiser->port = ntohs(is_v4 ? v4->sin_port : v6->sin6_port);
    advertiser->protocol = is_v4 ? AVAHI_PROTO_INET : AVAHI_PROTO_UNSPEC;
    advertiser->interface = is_wildcard ? AVAHI_IF_UNSPEC : interface_of(address);
    if (!is_wildcard) {
        inet_ntop(address->sa_family, is_v4 ? (const void *)&v4->sin_addr : &v6->sin6_addr,
                  advertiser->bound_host, sizeof advertiser->bound_host);
    }
}

advertiser *hy_advertiser_create(const advertisement *advertisement, hydra_status *status) {
    advertiser *advertiser = calloc(1, sizeof *advertiser);
    if (!advertiser || getrandom(&advertiser->id, sizeof advertiser->id, 0) < 0) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "cannot advertise: %s",
                         hy_error_text(errno));
        free(advertiser);
        return NULL;
    }
    snprintf(advertiser->name, sizeof advertiser->name, "%s", advertisement->name);
    set_address(advertiser, advertisement->address);
    advertiser->encrypted = advertisement->encrypted;
    advertiser->log = advertisement->log;
    advertiser->log_context = advertisement->log_context;
    if (!hy_daemon_link_open(&advertiser->link, &events, status)) {
        free(advertiser);
        return NULL;
    }
    return advertiser;
}

void hy_advertiser_withdraw(advertiser *advertiser) {
    if (advertiser) {
        hy_daemon_link_close(&advertiser->link);
    }
}

void hy_advertiser_destroy(advertiser *advertiser) {
    if (advertiser) {
        hy_daemon_link_destroy(&advertiser->link);
        free(advertiser);
    }
}
