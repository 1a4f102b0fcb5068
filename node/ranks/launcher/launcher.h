/*
 * A crew's launcher: the slot's process, inside any sandbox. It starts the ranks and stays their
 * parent, serves PMI, and holds the debugger and the recording.
 */
#ifndef HYDRA_NODE_RANKS_LAUNCHER_LAUNCHER_H
#define HYDRA_NODE_RANKS_LAUNCHER_LAUNCHER_H

#include "node/helper.h"

/* Its standard input is its line to the daemon. It succeeds however the ranks end. */
helper_task run_launcher;

#endif
