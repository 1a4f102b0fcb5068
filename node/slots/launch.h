/* Starting a task's first process. For a supervisor or a launcher, which has one thread. */
#ifndef HYDRA_NODE_SLOTS_LAUNCH_H
#define HYDRA_NODE_SLOTS_LAUNCH_H

#include <sys/resource.h>
#include <sys/types.h>

#include "cluster/program/placeholders.h"
#include "node/slots/cgroup.h"
#include "node/slots/protocol.h"

/*
 * Starts the order's process in `directory`, as the leader of a new session. Returns its id once
 * the program is running, or -1 with a status that says why it is not. That is
 * HYDRA_RESOURCE_EXHAUSTED if the machine is short of processes or memory. `cgroup` may be NULL.
 */
pid_t launch(const Hydra__Node__Order *order, const char *directory,
             const int streams[SLOT_STREAM_COUNT], const cgroup *cgroup, hydra_status *status);

/*
 * The same for a program of the node's own, by its path, in "/" and with no environment. It also
 * inherits the descriptors in `kept`. On failure it sets `errno`.
 */
pid_t launch_bare(const word_list *words, const int streams[SLOT_STREAM_COUNT], const int *kept,
                  size_t kept_count, const cgroup *cgroup);

typedef struct rank_plan {
    int streams[SLOT_STREAM_COUNT];
    int pmi_socket; /* it inherits this too */
    struct rlimit descriptor_limit;
    bool starts_stopped; /* by SIGSTOP, before the program's first instruction */
} rank_plan;

/* As launch(), for a launcher and in its directory. The launcher's children may trace it. */
pid_t launch_rank(const Hydra__Node__Order *order, const rank_plan *plan, hydra_status *status);

/* Says why the order's program could not be run, as launch() does. Returns false. */
bool launch_explain(const Hydra__Node__Order *order, int error, hydra_status *status);

#endif
