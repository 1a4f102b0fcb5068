/* A unit made for the moment out of a few source files. */
#ifndef HYDRACTL_DEBUG_SOURCES_H
#define HYDRACTL_DEBUG_SOURCES_H

#include "cluster/files.h"
#include "hydractl/command.h"

/* What its deploy.sh builds. */
#define SOURCES_PROGRAM "./program"

/* Copies the files of --source to a new directory. Remove that even if this fails. */
bool sources_gather(const invocation *invocation, path *directory, hydra_status *status);

/* Harmless if the path is empty. */
void sources_remove(const path *directory);

#endif
