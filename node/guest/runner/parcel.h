/* All that a guest is told of its task, written out once as frames so that a move can take it. */
#ifndef HYDRA_NODE_GUEST_RUNNER_PARCEL_H
#define HYDRA_NODE_GUEST_RUNNER_PARCEL_H

#include <hydra/status.h>

#include "node/slot.pb-c.h"

/* Makes PARCEL_FILE, and removes the directories whose files it has taken. */
bool parcel_create(const Hydra__Node__Order *order, hydra_status *status);

#endif
