/*
 * Becoming the program that is now on disk, for an upgrade. On SIGUSR2 the node asks for no more
 * tasks, waits until nothing runs and the manager has every result, and then runs itself again.
 * Both before and after that wait, the new program must show that it starts and takes the settings.
 */
#ifndef HYDRA_NODE_RESTART_H
#define HYDRA_NODE_RESTART_H

#include "node/node.h"

/* Later releases must keep it, since this one runs them with it. */
#define CHECK_FLAG "check-settings"

typedef struct restart restart;

/* Notes what the next program must inherit. Call it before changing the environment or limits. */
void restart_prepare(int argc, char **argv);

restart *restart_watch(node *node);

/* Once the node's loop is drained. Accepts NULL. */
void restart_destroy(restart *restart);

/* If the loop ended for a restart, this returns only after logging a failure, with false. */
bool restart_if_due(void);

#endif
