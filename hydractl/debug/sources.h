/* A unit made for the moment out of a few source files. */
#ifndef HYDRACTL_DEBUG_SOURCES_H
#define HYDRACTL_DEBUG_SOURCES_H

#include "hydractl/command.h"

/* What its deploy.sh builds. */
#define SOURCES_PROGRAM "./program"

/* Makes an empty directory into a unit that builds the files of --source. */
bool sources_gather(const invocation *invocation, const char *directory, hydra_status *status);

#endif
