/* How much room the cluster has for a gang, and what to tell one that waits. */
#ifndef HYDRA_MANAGER_GANGS_ROOM_H
#define HYDRA_MANAGER_GANGS_ROOM_H

#include "manager/job.h"

/* Zeroed for a job that has no ranks. */
gang_shape gang_shape_of(const job *job);

bool nodes_may_share_gang(const struct node *first, const struct node *second);

/* For how many ranks the nodes of the best architecture have seats, up to all of them. */
typedef struct gang_room {
    int free_seats;
    int idle_seats;  /* if they ran nothing else */
    int owned_seats; /* the same, without the borrowed nodes */
    bool is_mixed;   /* nodes of another architecture have seats too */
} gang_room;

gang_room gang_find_room(job *job);

/* Whether the nodes that have not failed to build its unit, or have yet to come back, suffice. */
bool gang_may_yet_fit(job *job);

/* Whether a gang has seats on the node, and waits for others that it can hope to get. */
bool gangs_gather_on(const struct node *node);

/* For a gang that waits. It returns false if no node has a seat, which the nodes explain better. */
bool gang_explain_wait(job *job, hydra_status *notice);

#endif
