/*
 * A node's lease on its attempts. They stay the node's while it is down, or while the manager is,
 * until the lease runs out. When it attaches it says what it holds, and the two lists are matched.
 */
#ifndef HYDRA_MANAGER_LEASE_H
#define HYDRA_MANAGER_LEASE_H

#include "hydra/v1/management.pb-c.h"
#include "manager/manager.h"

/* Twice what a node with the most CPUs is ever given. */
#define MOST_HELD_ATTEMPTS 10000

struct node;

/* Zeroed, the node has none. */
typedef struct lease {
    bool is_held;
    bool is_on_disk; /* so a restarted manager would wait for the node */
    bool is_awaited; /* the node has not attached since the manager started */
    bool is_paused;
    int64_t excused_until_ms; /* for a guest that is moving: its lease lasts until then */
    struct event *expiry;
    struct event *second_try;

    LIST_HEAD(, attempt) attempts;
    int attempt_count;
    struct absence *absence; /* NULL unless it has lost attempts that it may bring back */

    struct event *release_timer;
    uint64_t *released_ids;
    size_t released_count;
} lease;

/* Once the nodes and jobs are loaded: starts waiting for the nodes that had leases. */
bool leases_load(manager *manager, hydra_status *status);
void lease_free(lease *lease);

/* What the node's own code tells. `is_same_daemon` is false if the node has restarted. */
void lease_on_attach(struct node *node, const Hydra__V1__AttachRequest *request,
                     bool is_same_daemon);
void lease_on_detach(struct node *node);
void lease_on_remove(struct node *node);

bool lease_is_held(const struct node *node);

/* Whether tasks may start on it now, if it has room. */
bool lease_takes_tasks(const struct node *node);

/* Gives the node no task for a moment, and shows `problem` until a task gets through. */
void lease_pause(struct node *node, const char *problem);

/* In a moment, resumes the node's attempts whose calls have broken. */
void lease_resume_later(struct node *node);

/* Tells the node, soon or at once, to end and forget an attempt. */
void lease_release_attempt(struct node *node, uint64_t id, bool is_running);

#endif
