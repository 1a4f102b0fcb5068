/* Processes that run with no call to hold them, and what is kept of each on disk. */
#ifndef HYDRA_NODE_EXEC_DETACHED_RUNS_H
#define HYDRA_NODE_EXEC_DETACHED_RUNS_H

#include <sys/queue.h>

#include "node/exec/streams.h"
#include "node/exec/tail_file.h"
#include "node/node.h"

/* A new run takes the place of the oldest that has ended. */
#define MAX_DETACHED_RUNS 64

typedef struct detached_runs detached_runs;

/* `changed` runs when there is more output or an outcome. It may remove its own watcher. */
typedef struct run_watcher {
    LIST_ENTRY(run_watcher) link;
    void (*changed)(void *context);
    void *context;
} run_watcher;

typedef struct detached_run {
    int64_t id;
    char *directory;
    slot *slot; /* NULL once it has ended, and then `outcome` is set */
    slot_outcome outcome;
    streams streams;
    tail_file outputs[OUTPUT_PIPE_COUNT];
    hydra_status loss;                 /* why some output was not stored, or HYDRA_OK */
    LIST_HEAD(, run_watcher) watchers; /* it is kept while it has any */
} detached_run;

/* Finds the runs that an earlier daemon left. */
detached_runs *detached_runs_load(node *node);

/* Before the node's slots are destroyed. Accepts NULL. */
void detached_runs_destroy(detached_runs *runs);

/* In no order. NULL past the last. */
detached_run *detached_runs_at(const detached_runs *runs, size_t index);
detached_run *detached_runs_find(const detached_runs *runs, int64_t id);

/* An id that the node still has is refused. */
detached_run *detached_runs_start(detached_runs *runs, int64_t id,
                                  const Hydra__V1__Process *process, hydra_status *status);

#endif
