/* What a job needs of a node. The jobs that need the same share one, and with it a lane. */
#ifndef HYDRA_MANAGER_PLACING_NEED_H
#define HYDRA_MANAGER_PLACING_NEED_H

#include "manager/job.h"

typedef struct need {
    manager *manager;
    size_t job_count;

    /* These tell one from another. */
    ProtobufCBinaryData encoded_requirements;
    weights weights;
    int job_class; /* or NO_CLASS */
    const struct share *share;
    const struct reservation *reservation; /* or NULL */
    int64_t time_limit_ms;
    int64_t run_ms; /* what a task needs to be left of a borrowed node's time */
    bool is_sandboxed;
    int64_t owner;
    gang_shape gang;
    const job *sole_user; /* for a choosy job, or else NULL */

    Hydra__V1__Requirements *requirements;
    hydra_nodeset *chosen_nodes;
    hydra_nodeset *excluded_nodes;
    lane *lane;

    /* For the pools: the review that last came across it, and its backlog in that. */
    uint64_t reviewed_in;
    size_t backlog;
} need;

/* Gives the job its need if it has none, and tells the scheduler whether it has a task to start. */
void need_refresh(job *job);

/* Takes the job out of the scheduler. Harmless if it has no need. */
void need_release(job *job);

/*
 * Whether the node could run the job's tasks, if it were up and idle. If not, `why` has words that
 * follow the node's name. It may be NULL.
 */
bool need_is_met_by(job *job, const struct node *node, hydra_status *why);

/* What the job's tasks can have of the node now, given its reservations and its time. */
capacity need_view(job *job, const struct node *node);

/* Whether its node sets leave the node in. */
bool need_names(job *job, const struct node *node);

/* Whether any node that is up and not drained could, with the CPUs that its owner leaves it. */
bool need_can_be_met(job *job);

#endif
