/*
 * A crew is the ranks of one gang on this node. Each is an attempt of its own, but they share one
 * slot, and so one directory, cgroup and sandbox. The slot's process is their launcher.
 */
#ifndef HYDRA_NODE_RANKS_CREW_H
#define HYDRA_NODE_RANKS_CREW_H

#include "node/attempts/attempt.h"

/*
 * For an attempt whose assignment has a gang. It fails if that makes no sense. If the gang has
 * already ended, the attempt has its outcome on return.
 */
bool crew_join(attempt *attempt, const Hydra__V1__Gang *gang, hydra_status *status);

/* It has its supplies and devices. Once all have, the crew starts. */
void crew_note_ready(attempt *attempt);

/* It has an outcome. Unless the crew gave it that, the others will not start. */
void crew_note_outcome(attempt *attempt);

/* Ends the others too. If they run, the crew takes the attempt's claim. */
void crew_leave(attempt *attempt);

/* As NodeTasks.EndGang. */
void crews_end(node *node, uint64_t gang_id, const char *reason);

/* NodeRanks. */
void crews_serve(node *node);

/* Repeats their fences. */
void crews_on_attach(node *node);

/* For a node that is stopping: ends every crew, and gives no attempt an outcome. */
void crews_stop(node *node);

#endif
