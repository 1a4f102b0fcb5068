/*
 * A unit lies at a different path on each node, and so does a task's directory. Source files in
 * them are named from there, so that every rank gives the same name. This is for the launcher's
 * process, which has one of each.
 */
#ifndef HYDRA_NODE_RANKS_SOURCE_NAMES_H
#define HYDRA_NODE_RANKS_SOURCE_NAMES_H

#include "hydra/v1/process.pb-c.h"

/* Notes the rank's unit, and the present directory. */
void source_names_start(const Hydra__V1__Process *process);

/* The end of an absolute path, or all of it. */
const char *source_name(const char *whole);

#endif
