/* Following the _hydra._tcp services on the network. */
#include <avahi-client/lookup.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/clock.h"
#include "rpc/base/status.h"
#include "rpc/discovery/advertiser.h"
#include "rpc/discovery/sighting.h"

#define MOST_ANNOUNCEMENTS 1024

/* A service turns up on several interfaces at nearly the same moment; one report covers them. */
#define REPORT_DELAY_US (20 * MICROSECONDS_PER_MS)

/* Avahi reports a service once for each interface and protocol that it is heard on. */
typedef struct announcement {
    list link;
    hydra_browser *browser;
    AvahiIfIndex interface;
    AvahiProtocol protocol;
    char shown_name[LONGEST_NAME_BYTES + 1];
    AvahiServiceResolver *resolver; /* kept, so that it reports a new port or address */
    bool is_resolved;
    sighting sighting;
} announcement;

struct hydra_browser {
    daemon_link link;
    char name[LONGEST_NAME_BYTES + 1]; /* or empty, for all */
    hydra_browser_callback *callback;
    void *context;
    list announcements;
    size_t announcement_count;
    timer report;
};

static void report(timer *timer) {
    hydra_browser *browser = CONTAINER_OF(timer, hydra_browser, report);
    const sighting *sightings[MOST_ANNOUNCEMENTS];
    size_t count = 0;
    list *head = &browser->announcements;
    for (list *link = head->next; link != head; link = link->next) {
        const announcement *each = CONTAINER_OF(link, announcement, link);
        if (each->is_resolved &&
            (!browser->name[0] || !strcmp(browser->name, each->sighting.name))) {
            sightings[count++] = &each->sighting;
        }
    }
    hy_sightings_report(sightings, count, browser->callback, browser->context);
}

static void report_soon(hydra_browser *browser) {
    if (!hy_timer_is_running(&browser->report)) {
        hy_timer_start(browser->link.loop, &browser->report, hy_now_us() + REPORT_DELAY_US);
    }
}

static void on_resolved(AvahiServiceResolver *resolver, AvahiIfIndex interface,
                        AvahiProtocol protocol, AvahiResolverEvent event, const char *name,
                        const char *type, const char *domain, const char *host,
                        const AvahiAddress *address, uint16_t port, AvahiStringList *text,
                        AvahiLookupResultFlags flags, void *announcement_pointer) {
    (void)resolver, (void)protocol, (void)name, (void)type, (void)domain, (void)flags;
    announcement *announcement = announcement_pointer;
    char interface_name[IF_NAMESIZE];
    announcement->is_resolved =
        event == AVAHI_RESOLVER_FOUND && if_indextoname((unsigned)interface, interface_name) &&
        hy_sighting_read(&announcement->sighting, interface_name, host, address, port, text);
    report_soon(announcement->browser);
}

static void add_announcement(hydra_browser *browser, AvahiClient *client, AvahiIfIndex interface,
                             AvahiProtocol protocol, const char *name, const char *domain) {
    announcement *added =
        browser->announcement_count < MOST_ANNOUNCEMENTS ? calloc(1, sizeof *added) : NULL;
    if (!added) {
        return;
    }
    added->browser = browser;
    added->interface = interface;
    added->protocol = protocol;
    snprintf(added->shown_name, sizeof added->shown_name, "%s", name);
    added->resolver = avahi_service_resolver_new(client, interface, protocol, name, SERVICE_TYPE,
                                                 domain, protocol, 0, on_resolved, added);
    if (!added->resolver) {
        free(added);
        return;
    }
    hy_list_append(&browser->announcements, &added->link);
    browser->announcement_count++;
}

static void remove_announcement(hydra_browser *browser, AvahiIfIndex interface,
                                AvahiProtocol protocol, const char *name) {
    list *head = &browser->announcements;
    for (list *link = head->next; link != head; link = link->next) {
        announcement *each = CONTAINER_OF(link, announcement, link);
        if (each->interface == interface && each->protocol == protocol &&
            !strcmp(each->shown_name, name)) {
            avahi_service_resolver_free(each->resolver);
            hy_list_remove(link);
            browser->announcement_count--;
            free(each);
            report_soon(browser);
            return;
        }
    }
}

static void on_browsed(AvahiServiceBrowser *avahi_browser, AvahiIfIndex interface,
                       AvahiProtocol protocol, AvahiBrowserEvent event, const char *name,
                       const char *type, const char *domain, AvahiLookupResultFlags flags,
                       void *browser_pointer) {
    (void)type, (void)flags;
    hydra_browser *browser = browser_pointer;
    if (event == AVAHI_BROWSER_NEW) {
        add_announcement(browser, avahi_service_browser_get_client(avahi_browser), interface,
                         protocol, name, domain);
    } else if (event == AVAHI_BROWSER_REMOVE) {
        remove_announcement(browser, interface, protocol, name);
    } else if (event == AVAHI_BROWSER_FAILURE) {
        hy_daemon_link_break(&browser->link);
    }
}

static bool on_attached(daemon_link *link, AvahiClient *client) {
    hydra_browser *browser = CONTAINER_OF(link, hydra_browser, link);
    report_soon(browser);
    return avahi_service_browser_new(client, AVAHI_IF_UNSPEC, AVAHI_PROTO_UNSPEC, SERVICE_TYPE,
                                     NULL, 0, on_browsed, browser) != NULL;
}

static void on_detached(daemon_link *link, bool is_closing) {
    hydra_browser *browser = CONTAINER_OF(link, hydra_browser, link);
    for (list *each; (each = hy_list_pop(&browser->announcements));) {
        free(CONTAINER_OF(each, announcement, link));
    }
    browser->announcement_count = 0;
    hy_timer_stop(link->loop, &browser->report);
    if (!is_closing) {
        hydra_status status = {HYDRA_UNAVAILABLE, DAEMON_ADVICE};
        browser->callback(NULL, 0, &status, browser->context);
    }
}

static const daemon_events events = {on_attached, on_detached};

hydra_browser *hydra_browser_create(const char *name, hydra_browser_callback *callback,
                                    void *context, hydra_status *status) {
    if (name && !hy_discovery_check_name(name, status)) {
        return NULL;
    }
    hydra_browser *browser = calloc(1, sizeof *browser);
    if (!browser) {
        hy_status_out_of_memory(status);
        return NULL;
    }
    snprintf(browser->name, sizeof browser->name, "%s", name ? name : "");
    browser->callback = callback;
    browser->context = context;
    browser->report.expired = report;
    hy_list_init(&browser->announcements);
    if (!hy_daemon_link_open(&browser->link, &events, status)) {
        free(browser);
        return NULL;
    }
    return browser;
}

void hydra_browser_destroy(hydra_browser *browser) {
    if (browser) {
        hy_daemon_link_destroy(&browser->link);
        free(browser);
    }
}
