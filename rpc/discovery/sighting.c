/* Reading sightings from the network's untrusted records, and grouping them by server. */
#include "rpc/discovery/sighting.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/status.h"
#include "rpc/discovery/advertiser.h"

/* Returns false if the key is missing, or its value is not text that fits. */
static bool read_value(AvahiStringList *text, const char *key, char *value, size_t capacity) {
    AvahiStringList *pair = avahi_string_list_find(text, key);
    size_t start = strlen(key) + 1;
    if (!pair || pair->size < start || pair->size - start >= capacity) {
        return false;
    }
    memcpy(value, pair->text + start, pair->size - start);
    value[pair->size - start] = '\0';
    return strlen(value) == pair->size - start;
}

static address_rank rank_of(const AvahiAddress *address) {
    if (address->proto == AVAHI_PROTO_INET) {
        uint32_t v4 = ntohl(address->data.ipv4.address);
        uint32_t network = v4 >> IN_CLASSA_NSHIFT;
        if (network == 0 || IN_EXPERIMENTAL(v4)) { /* which is multicast and all above it */
            return RANK_UNUSABLE;
        }
        return network == IN_LOOPBACKNET ? RANK_LOOPBACK : RANK_IPV4;
    }
    struct in6_addr v6;
    memcpy(&v6, address->data.ipv6.address, sizeof v6);
    if (IN6_IS_ADDR_UNSPECIFIED(&v6) || IN6_IS_ADDR_V4MAPPED(&v6) || IN6_IS_ADDR_MULTICAST(&v6)) {
        return RANK_UNUSABLE;
    }
    if (IN6_IS_ADDR_LOOPBACK(&v6)) {
        return RANK_LOOPBACK;
    }
    return IN6_IS_ADDR_LINKLOCAL(&v6) ? RANK_LINK_LOCAL : RANK_IPV6;
}

static bool set_address(sighting *sighting, const char *interface, const AvahiAddress *address,
                        uint16_t port) {
    char number[AVAHI_ADDRESS_STR_MAX];
    if (!avahi_address_snprint(number, sizeof number, address)) {
        return false;
    }
    sighting->rank = rank_of(address);
    size_t size = sizeof sighting->address;
    if (sighting->rank == RANK_LINK_LOCAL) {
        snprintf(sighting->address, size, "[%s%%%s]:%u", number, interface, port);
    } else {
        snprintf(sighting->address, size, address->proto == AVAHI_PROTO_INET ? "%s:%u" : "[%s]:%u",
                 number, port);
    }
    /* Another machine must not be able to point us at our own loopback services. */
    return sighting->rank < RANK_LOOPBACK ||
           (sighting->rank == RANK_LOOPBACK && !strcmp(interface, "lo"));
}

bool hy_sighting_read(sighting *sighting, const char *interface, const char *host,
                      const AvahiAddress *address, uint16_t port, AvahiStringList *text) {
    char value[AVAHI_ADDRESS_STR_MAX];
    AvahiAddress bound;
    if (read_value(text, TXT_HOST, value, sizeof value)) {
        address = avahi_address_parse(value, AVAHI_PROTO_UNSPEC, &bound);
    }
    sighting->encrypted = read_value(text, TXT_TLS, value, sizeof value) && !strcmp(value, "1");
    snprintf(sighting->host, sizeof sighting->host, "%s", host);
    hy_text_make_printable(sighting->host);
    return address && port != 0 && set_address(sighting, interface, address, port) &&
           read_value(text, TXT_NAME, sighting->name, sizeof sighting->name) &&
           hy_discovery_check_name(sighting->name, NULL) &&
           read_value(text, TXT_ID, sighting->id, sizeof sighting->id) &&
           strspn(sighting->id, "0123456789abcdef") == ID_DIGITS;
}

static int compare_instances(const sighting *a, const sighting *b) {
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->id, b->id);
}

static int compare_sightings(const void *first, const void *second) {
    const sighting *a = *(const sighting *const *)first;
    const sighting *b = *(const sighting *const *)second;
    int order = compare_instances(a, b);
    order = order ? order : (int)a->rank - (int)b->rank;
    return order ? order : strcmp(a->address, b->address);
}

/* Returns the number of instances. Each array has room for one item for each sighting. */
static size_t group(const sighting **sightings, size_t count, hydra_instance *instances,
                    const char **addresses) {
    size_t instance_count = 0;
    for (size_t i = 0; i < count; i++) {
        const sighting *each = sightings[i];
        if (i == 0 || compare_instances(sightings[i - 1], each) != 0) {
            instances[instance_count++] =
                (hydra_instance){each->name, each->id, each->host, addresses, 0, each->encrypted};
        } else if (!strcmp(sightings[i - 1]->address, each->address)) {
            continue;
        }
        *addresses++ = each->address;
        instances[instance_count - 1].address_count++;
    }
    return instance_count;
}

void hy_sightings_report(const sighting **sightings, size_t count, hydra_browser_callback *callback,
                         void *context) {
    hydra_instance *instances = calloc(count + 1, sizeof *instances);
    const hydra_instance **pointers = calloc(count + 1, sizeof *pointers);
    const char **addresses = calloc(count + 1, sizeof *addresses);
    hydra_status status = {0};
    size_t instance_count = 0;
    if (instances && pointers && addresses) {
        qsort(sightings, count, sizeof *sightings, compare_sightings);
        instance_count = group(sightings, count, instances, addresses);
        for (size_t i = 0; i < instance_count; i++) {
            pointers[i] = &instances[i];
        }
    } else {
        hy_status_out_of_memory(&status);
    }
    callback(pointers, instance_count, &status, context);
    free(addresses);
    free(pointers);
    free(instances);
}
