/* The runner: hydra-node run again, as a task's process, to see one guest through. */
#ifndef HYDRA_NODE_GUEST_RUNNER_RUNNER_H
#define HYDRA_NODE_GUEST_RUNNER_RUNNER_H

#include <hydra/status.h>

/* A helper_task, in the directory that layout.h describes. Its argument is the image's. */
bool run_guest(char **arguments, hydra_status *verdict);

#endif
