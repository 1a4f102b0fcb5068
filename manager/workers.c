/* A worker is a task that never ends by itself, so a node that wants CPUs back has to ask. */
#include "manager/workers.h"

#include <math.h>

#include "cluster/program/memory.h"
#include "cluster/program/relay.h"
#include "cluster/skeleton/common.h"
#include "manager/attempt.h"

/* A factor wavers with each benchmark, and a smaller change than this is no news. */
#define HORSEPOWER_TOLERANCE 0.05

typedef struct worker {
    LIST_ENTRY(worker) link;
    relay *relay;
    int64_t job;
    int64_t task;
    Hydra__V1__NodeNews news; /* as last told */
} worker;

static attempt *find_attempt(const node *node, const worker *worker) {
    attempt *each = LIST_FIRST(&node->lease.attempts);
    while (each &&
           (each->outcome || each->key.job != worker->job || each->key.task != worker->task)) {
        each = LIST_NEXT(each, node_link);
    }
    return each;
}

static int cpus_of(const attempt *attempt) {
    return (int)attempt->task->job->demand.cpus;
}

/* How many CPUs the node still wants back, once those that are on their way have come. */
static int count_excess_cpus(const node *node) {
    int withdrawn_cpus = standing_withdrawn_cpus(node);
    if (!node_is_emptying(node) && withdrawn_cpus == 0) {
        return 0;
    }
    int staying_cpus = 0;
    for (const attempt *each = LIST_FIRST(&node->lease.attempts); each;
         each = LIST_NEXT(each, node_link)) {
        staying_cpus += each->outcome || each->is_leaving ? 0 : cpus_of(each);
    }
    return staying_cpus - (node_is_emptying(node) ? 0 : node->cpus - withdrawn_cpus);
}

/* The newest workers leave first. */
void workers_review(node *node) {
    int excess_cpus = LIST_EMPTY(&node->workers) ? 0 : count_excess_cpus(node);
    for (worker *each = LIST_FIRST(&node->workers); each; each = LIST_NEXT(each, link)) {
        attempt *attempt = excess_cpus > 0 ? find_attempt(node, each) : NULL;
        bool is_chosen = attempt && !attempt->is_leaving;
        if (is_chosen) {
            attempt->is_leaving = true;
            each->news.must_leave = true;
            excess_cpus -= cpus_of(attempt);
        }
        if (is_chosen || fabs(node->horsepower - each->news.horsepower) >
                             HORSEPOWER_TOLERANCE * each->news.horsepower) {
            each->news.horsepower = node->horsepower;
            relay_tell(each->relay, &each->news);
        }
    }
}

static void on_relay_ended(const hydra_status *status, void *context) {
    (void)status;
    worker *worker = context;
    LIST_REMOVE(worker, link);
    free(worker);
}

void workers_relay(node *node, hydra_call *call, hydra_channel *client) {
    const hydra_metadata *metadata = hydra_call_metadata(call);
    worker *worker = allocate(1, sizeof *worker);
    worker->job = hy_metadata_number(metadata, WORKER_JOB_KEY);
    worker->task = hy_metadata_number(metadata, WORKER_TASK_KEY);
    relay_route route = {
        .channel = client,
        .job = worker->job,
        .task = worker->task,
        .node = node->name,
        .ended = on_relay_ended,
        .context = worker,
    };
    worker->relay = relay_start(call, &route);
    if (!worker->relay) {
        free(worker);
        return;
    }
    LIST_INSERT_HEAD(&node->workers, worker, link);

    /* One that was asked to leave may have lost its call before it heard. */
    const attempt *attempt = find_attempt(node, worker);
    hydra__v1__node_news__init(&worker->news);
    worker->news.horsepower = node->horsepower;
    worker->news.is_fallback = node->only_job != 0;
    worker->news.must_leave = attempt && attempt->is_leaving;
    relay_tell(worker->relay, &worker->news);
    workers_review(node);
}
