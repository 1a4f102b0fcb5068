/* The helper that unpacks a unit and runs its deploy.sh, whose output becomes its own. */
#ifndef HYDRA_NODE_BUILD_H
#define HYDRA_NODE_BUILD_H

#include "node/helper.h"

/*
 * Takes the archive, the unit's directory in the cache, and $HYDRA_KEEP. On success the message is
 * the unit's size in bytes. HYDRA_RESOURCE_EXHAUSTED and HYDRA_UNAVAILABLE are the node's fault.
 */
helper_task build_unit;

/* The same, with deploy.sh in a sandbox. Its input is a file that holds the Confinement. */
helper_task build_unit_in_sandbox;

#endif
