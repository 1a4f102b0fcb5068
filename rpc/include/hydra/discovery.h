/* Finding the Hydra servers that advertise themselves on the local network, through Avahi. */
#ifndef HYDRA_DISCOVERY_H
#define HYDRA_DISCOVERY_H

#include <hydra/status.h>

HYDRA_BEGIN_DECLARATIONS

/*
 * One advertised server. Anyone on the network can advertise anything, so trust none of it. Later
 * versions may add fields at the end.
 */
typedef struct hydra_instance {
    const char *name;             /* its `.advertise`; several servers may share one */
    const char *id;               /* random, and new each time that the server starts */
    const char *host;             /* such as "lab3.local" */
    const char *const *addresses; /* targets for hydra_channel_open(), IPv4 first */
    size_t address_count;
    bool encrypted; /* it expects TLS */
} hydra_instance;

/*
 * Gets the whole list, sorted by name, whenever it changes, on the browser's own thread. The list
 * is borrowed for the callback. `status` is HYDRA_UNAVAILABLE, with an empty list, while
 * avahi-daemon is away; browsing resumes by itself when it returns.
 */
typedef void hydra_browser_callback(const hydra_instance *const *instances, size_t count,
                                    const hydra_status *status, void *context);

typedef struct hydra_browser hydra_browser;

/* Watches the servers called `name`, or all for NULL. It follows at most 1,024 announcements. */
HYDRA_API hydra_browser *hydra_browser_create(const char *name, hydra_browser_callback *callback,
                                              void *context, hydra_status *status) HYDRA_MUST_USE;

/* The callback has stopped when this returns, so it must not be called from the callback. */
HYDRA_API void hydra_browser_destroy(hydra_browser *browser);

HYDRA_END_DECLARATIONS

#endif
