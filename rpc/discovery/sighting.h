/* A sighting is one address of one advertised server. */
#ifndef HYDRA_DISCOVERY_SIGHTING_H
#define HYDRA_DISCOVERY_SIGHTING_H

#include <avahi-common/strlst.h>
#include <hydra/discovery.h>

#include "rpc/discovery/daemon_link.h"

/* In the order in which they are worth trying. */
typedef enum address_rank {
    RANK_IPV4,
    RANK_IPV6,
    RANK_LINK_LOCAL,
    RANK_LOOPBACK,
    RANK_UNUSABLE, /* no host's own, though Linux takes some to mean loopback */
} address_rank;

typedef struct sighting {
    char name[LONGEST_NAME_BYTES + 1];
    char id[ID_DIGITS + 1];
    char host[256];
    char address[80];
    address_rank rank;
    bool encrypted;
} sighting;

/* Reads what Avahi has resolved. Returns false for a record that no Hydra server would make. */
bool hy_sighting_read(sighting *sighting, const char *interface, const char *host,
                      const AvahiAddress *address, uint16_t port, AvahiStringList *text);

/* Sorts the sightings, groups them into instances, and calls `callback`. */
void hy_sightings_report(const sighting **sightings, size_t count, hydra_browser_callback *callback,
                         void *context);

#endif
