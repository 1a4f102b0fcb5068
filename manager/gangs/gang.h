/*
 * A job whose tasks are the ranks of one MPI program. They start together, and when one fails or is
 * lost the others are ended. Nothing is recorded until every rank has an outcome: then all the
 * results are written as one change, or the whole gang is queued again.
 */
#ifndef HYDRA_MANAGER_GANGS_GANG_H
#define HYDRA_MANAGER_GANGS_GANG_H

#include "manager/attempt.h"

typedef enum gang_state {
    GANG_IN_DOUBT, /* nodes may be running it from before the manager started */
    GANG_WAITING,
    GANG_RUNNING,
    GANG_RECORDING,
    GANG_RECORDED,
} gang_state;

/* Why a start was ended. A later one in this list takes the place of an earlier. */
typedef enum gang_trouble {
    NO_TROUBLE,
    FAILED_UNSEEN, /* a rank was ended for another, whose own outcome has yet to come */
    FAILED_RANK,
    DISTURBED, /* this and the rest cannot be the program's doing */
    LOST_A_NODE,
    FAILED_BUILD,
} gang_trouble;

typedef struct gang {
    job *job;
    int rank_count;
    gang_state state;
    task **ranks; /* NULL until they are read, with the setbacks */

    /* `attempts` numbers its latest start, and `last_failure` the latest that was given up. */
    setbacks setbacks;

    /* These are for one start. */
    uint64_t id; /* or 0 */
    int ended_count;
    gang_trouble trouble;
    char cause[JOB_SUMMARY_SIZE];
    int32_t *node_of_rank; /* only while it is being started */
    struct fences *fences;
} gang;

/* NULL unless the job has ranks. With `is_new`, it has never started. */
gang *gang_create(job *job, bool is_new);

/* For a job that is over, and one that is released. Both accept NULL. */
void gang_end(gang *gang);
void gang_destroy(gang *gang);

/* For a job that the store still has as active. Accepts NULL. */
void gang_update(gang *gang);

bool gang_is_in_doubt(const gang *gang);
bool gang_is_waiting(const gang *gang);

/* NULL if the rank has none. */
attempt *gang_attempt(const gang *gang, int rank);

/* Starts each rank in its seat, or none. It fails only if the store cannot be used. */
bool gang_start(gang *gang, const rank_seat *seats, hydra_status *status);

/* For a rank's attempt that has been given its outcome, and one that will have none. */
void gang_on_outcome(attempt *attempt);
void gang_on_loss(attempt *attempt, attempt_loss loss);
void gang_on_displaced(attempt *attempt);

/* Whether an attempt that a node shows belongs to the gang's start, which this may take up. */
bool gang_adopts(gang *gang, const Hydra__V1__AttemptKey *key);

/* Tells a node that has attached what it may have missed. */
void gangs_on_attach(node *node);

/* For when no node is awaited any more: gives up the starts of which ranks are missing. */
void gangs_resolve_doubts(manager *manager);

#endif
