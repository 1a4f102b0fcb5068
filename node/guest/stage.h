/* A supervisor's part in a guest: what comes before its runner, and after. All of it may block. */
#ifndef HYDRA_NODE_GUEST_STAGE_H
#define HYDRA_NODE_GUEST_STAGE_H

#include "node/slots/protocol.h"

/*
 * Fills the private directory for an order that has a guest, and fails as workspace_fill() does.
 * Returns the order that starts the runner there, for hydra_message_free().
 */
Hydra__Node__Order *stage_prepare(const Hydra__Node__Order *order, const char *directory,
                                  hydra_status *status);

/*
 * Once every process has ended: turns the runner's outcome into the task's. Returns the directory,
 * within the private one, that holds the task's output files or its saved guest; or NULL.
 */
const char *stage_conclude(const char *directory, slot_outcome *outcome);

#endif
