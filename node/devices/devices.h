/* The devices that this node offers, and which attempt holds each. */
#ifndef HYDRA_NODE_DEVICES_DEVICES_H
#define HYDRA_NODE_DEVICES_DEVICES_H

#include "cluster/archive/tree.h"
#include "hydra/v1/attempt.pb-c.h"
#include "node/devices/list.h"
#include "node/node.h"

#define NODE_MAX_DEVICES 64

typedef struct device_claim device_claim;

typedef struct devices {
    node *node;
    struct device_search *search;
    bool are_known;

    /* Hold it open to keep this node's GPUs from the machine's other nodes. -1 if there is none. */
    int locks;

    device_list offered; /* it only grows */
    device_list wanted;  /* but held by another node */
    struct event *timer;
    TAILQ_HEAD(, device_claim) claims; /* oldest first */
} devices;

/* ---- devices.c ---- */

/* Begins the search, and sends a report if that finds any. */
devices *devices_create(node *node);

/* Also frees the claims that are left. Accepts NULL. */
void devices_destroy(devices *devices);

typedef struct device_messages {
    Hydra__V1__Device messages[NODE_MAX_DEVICES];
    Hydra__V1__Device *pointers[NODE_MAX_DEVICES];
} device_messages;

/* The report then borrows from the other two. */
void devices_describe(const devices *devices, device_messages *storage, Hydra__V1__Report *report);

/* ---- search.c ---- */

typedef struct device_search device_search;

/* Borrows all the visible devices. */
typedef void device_search_callback(const device_list *found, void *context);

device_search *device_search_start(node *node, device_search_callback *done, void *context);
void device_search_destroy(device_search *search);

/* ---- claims.c ---- */

/* `refusal` is NULL once the devices are the claim's. It may release the claim. */
typedef void claim_callback(const hydra_status *refusal, void *context);

/* Queues for the key's devices. The answer comes from claims_settle(). */
device_claim *claim_create(devices *devices, const Hydra__V1__AttemptKey *key, claim_callback *done,
                           void *context);

/* Answers each claim that need wait no longer. */
void claims_settle(devices *devices);

/* Only when no process can be using its devices. It may answer other claims. Accepts NULL. */
void claim_release(device_claim *claim);

/* Frees all claims, with no callback. */
void claims_drop(devices *devices);

#define DEVICE_VARIABLE_COUNT 6

/*
 * Writes the NAME=VALUE pairs, each for free(), that show a process the claim's devices and no
 * other GPU. The claim is NULL for a task that has none.
 */
void claim_variables(const device_claim *claim, bool is_sandboxed,
                     char *pairs[DEVICE_VARIABLE_COUNT]);

/* Adds what a sandbox needs of /dev for the claim's devices. The claim may be NULL. */
void claim_add_files(const device_claim *claim, file_names *files);

#endif
