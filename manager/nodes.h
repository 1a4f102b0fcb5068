/* The cluster's nodes, and the connections of those that are up. */
#ifndef HYDRA_MANAGER_NODES_H
#define HYDRA_MANAGER_NODES_H

#include "hydra/v1/management.hydra.h"
#include "hydra/v1/pools.pb-c.h"
#include "manager/history.h"
#include "manager/lease.h"
#include "manager/placing/standing.h"

#define MAX_NODES 10000
#define DRAIN_REASON_MAX_BYTES 200
#define NODE_TEXT_SIZE 128

/* Zeroed, the node is not a guest in a virtual cluster. */
typedef struct guest_node {
    int64_t job;
    int64_t owner;
    int cpus; /* the most that it may offer */
} guest_node;

/*
 * It lives as long as the manager, so that calls in flight can point to it. Borrowed nodes, guests
 * and clients' machines come without end, so one that was removed this long ago makes way for the
 * next.
 */
#define NODE_REST_MS (5 * 60 * 1000)

typedef struct node {
    manager *manager;
    int64_t id;
    char name[HYDRA_NODE_NAME_SIZE];
    int64_t only_job; /* unless it is 0, this is no member but the machine of that job's client */
    guest_node guest;
    char pool[HYDRA_NODE_NAME_SIZE]; /* empty unless it is borrowed */
    bool removed;
    int64_t removed_ms; /* by the monotonic clock */
    bool is_drained;    /* it gets no new tasks */
    char drain_reason[DRAIN_REASON_MAX_BYTES + 1];
    char problem[HYDRA_STATUS_MESSAGE_SIZE]; /* why it cannot do its part just now, or empty */

    /* For a borrowed node, and otherwise 0. The two pointers last until its allocation ends. */
    int64_t allocation_id;
    struct allocation *allocation;
    const Hydra__V1__PoolSettings *pool_settings;
    int64_t ends_ms;            /* since 1970, by the manager's clock */
    int64_t closing_stretch_ms; /* how long before that it stops taking tasks */

    /* As of its last connection. */
    char instance[NODE_TEXT_SIZE];
    char address[NODE_TEXT_SIZE];
    char version[NODE_TEXT_SIZE];
    int cpus;
    Hydra__V1__Report *report;
    int64_t reported_ms;
    history history;

    /* Both are NULL while it is down. */
    hydra_v1_management_attach_call *attachment;
    hydra_channel *channel;
    uint64_t session; /* counts its attachments */

    int busy_cpus;
    double horsepower; /* one of its CPUs against one of the slowest live node's; 0 if unknown */
    lease lease;
    LIST_HEAD(, worker) workers; /* of skeleton runs, newest first */
    standing standing;
    LIST_HEAD(, slice) slices; /* of reservations */
} node;

bool nodes_load(manager *manager, hydra_status *status);
void nodes_free(manager *manager);

/* Adds the node that a certificate stands for, unless it is there. */
node *nodes_add(manager *manager, const credential *credential);

/* NULL if there is none, or it was removed. */
node *nodes_find(const manager *manager, int64_t id);
node *nodes_find_member(const manager *manager, const char *name);

/* The members that are not removed, in the order of their names. Free the array. */
node **nodes_by_name(const manager *manager, size_t *count);

void nodes_detach_all(manager *manager, const char *reason);

bool node_is_member(const node *node);

/* From this time a borrowed node gets no new task, and its guests should leave. 0 for never. */
int64_t node_closing_ms(const node *node);

/* The node is up until the call ends. On failure the caller still has to finish the call. */
bool node_attach(node *node, hydra_v1_management_attach_call *call,
                 const Hydra__V1__AttachRequest *request, hydra_status *status);

/* Marks it down, if it is up, and ends the calls to it. */
void node_detach(node *node, const char *reason);
void node_remove(node *node);

/* Makes the node drained or not, as the store has it. */
void node_recall_drain(node *node);

/* It is drained or about to restart, and so gets no new tasks. */
bool node_is_emptying(const node *node);

bool node_set_report(node *node, const Hydra__V1__Report *report, hydra_status *status);

/* It borrows from the node. */
Hydra__V1__Node node_describe(node *node);

#endif
