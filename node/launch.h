/* Starting a task's first process. For a supervisor, which has one thread. */
#ifndef HYDRA_NODE_LAUNCH_H
#define HYDRA_NODE_LAUNCH_H

#include <sys/types.h>

#include "node/slot_protocol.h"

/*
 * Starts the process in `directory`, as the leader of a new session, with no input. Returns its id
 * once the program is running, or -1 with a status that says why it is not.
 */
pid_t launch(const Hydra__V1__Process *process, const char *directory,
             const int pipes[OUTPUT_PIPE_COUNT], hydra_status *status);

#endif
