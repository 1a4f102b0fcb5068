/* A slot's supervisor: a long-lived process that runs one task at a time, and ends it whole. */
#ifndef HYDRA_NODE_SLOTS_SUPERVISOR_H
#define HYDRA_NODE_SLOTS_SUPERVISOR_H

/* Serves the daemon's orders until the daemon has gone. Returns the exit status. */
int supervisor_run(const char *work_directory);

#endif
