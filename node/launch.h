/* Starting a task's first process. For a supervisor, which has one thread. */
#ifndef HYDRA_NODE_LAUNCH_H
#define HYDRA_NODE_LAUNCH_H

#include <sys/types.h>

#include "node/cgroup.h"
#include "node/slot_protocol.h"

/*
 * Starts the order's process in `directory`, as the leader of a new session. Returns its id once
 * the program is running, or -1 with a status that says why it is not. That is
 * HYDRA_RESOURCE_EXHAUSTED if the machine is short of processes or memory. `cgroup` may be NULL.
 */
pid_t launch(const Hydra__Node__Order *order, const char *directory,
             const int streams[SLOT_STREAM_COUNT], const cgroup *cgroup, hydra_status *status);

#endif
