/*
 * One run of a task on a node. It outlives the calls that carry its output: when one breaks, the
 * next takes up where that stopped.
 */
#ifndef HYDRA_MANAGER_ATTEMPT_H
#define HYDRA_MANAGER_ATTEMPT_H

#include "hydra/v1/attempt.hydra.h"
#include "manager/store/results.h"
#include "manager/task.h"

typedef struct attempt {
    LIST_ENTRY(attempt) task_link;
    LIST_ENTRY(attempt) node_link;
    task *task; /* NULL once it is dropped, and only waits for its call to end */
    node *node;
    Hydra__V1__AttemptKey key;
    digest proof;
    bool is_leaving;    /* a skeleton's worker that has been asked to */
    int64_t started_ms; /* since 1970 */
    int64_t monotonic_start_ms;
    int64_t unseen_ms; /* how long before that it began, if it was taken up from its node */
    task_output output;
    struct guest *guest; /* NULL unless it runs in one */
    hydra_v1_node_tasks_run_attempt_stream *stream;
    Hydra__V1__Outcome *outcome;     /* until it has one, it holds its resources */
    Hydra__V1__RankTraffic *traffic; /* what came with that, or NULL */
} attempt;

/* The key is copied, and given its proof. */
attempt *attempt_create(task *task, node *node, const Hydra__V1__AttemptKey *key);

/* Its end goes to task_on_outcome() or task_on_loss(), but never before these return. */
void attempt_start(attempt *attempt, const Hydra__V1__Assignment *assignment);

/* Harmless if it has a call or an outcome, or if its node is down. */
void attempt_resume(attempt *attempt);

/* How its node runs such guests. Unspecified if it is not a guest's. */
Hydra__V1__Acceleration attempt_acceleration(const attempt *attempt);

/* Gives it a copy of the outcome, and frees its resources. */
void attempt_conclude(attempt *attempt, const Hydra__V1__Outcome *outcome);

/* Has its node end and forget it, unless the manager is stopping, and frees it. */
void attempt_drop(attempt *attempt);

/* Whether this manager gave the key to this node. */
bool attempt_key_is_genuine(const Hydra__V1__AttemptKey *key, const node *node);

/* What a node's attempts include. */
bool attempts_run_job(const node *node, int64_t job);
bool attempts_may_read(const node *node, int64_t owner, const char *digest);
bool attempts_include_suspect(const node *node);

#endif
