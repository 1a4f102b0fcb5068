/* The helper that unpacks a unit and runs its deploy.sh, whose output becomes its own. */
#ifndef HYDRA_NODE_CACHE_BUILD_H
#define HYDRA_NODE_CACHE_BUILD_H

#include "node/helper.h"

/*
 * Takes the archive, the unit's directory in the cache, and $HYDRA_KEEP. On success the message is
 * the unit's size in bytes. HYDRA_RESOURCE_EXHAUSTED and HYDRA_UNAVAILABLE are the node's fault.
 */
helper_task build_unit;

/* The same, with deploy.sh in a sandbox. Its input is a file that holds the Confinement. */
helper_task build_unit_in_sandbox;

/* Unpacks and checks an image, for all to read. The arguments are build_unit()'s first two. */
bool build_image(char **arguments, hydra_status *verdict);

/* Undoes what Windows and zip files do to the deploy.sh in the working directory. */
bool build_mend_script(hydra_status *status);

#endif
