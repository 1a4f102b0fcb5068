/* The rules for what an administrator lets a sandbox reach. */
#ifndef HYDRA_PROGRAM_SANDBOX_H
#define HYDRA_PROGRAM_SANDBOX_H

#include <hydra/status.h>

#include "hydra/v1/attempt.pb-c.h"

#define SANDBOX_MAX_PATHS 64
#define SANDBOX_MAX_PATH_BYTES 1024

/* Inside a sandbox, it holds the task's own files. */
#define SANDBOX_OWN_DIRECTORY "/hydra"

/* Where Hydra is installed on a node. */
#define PREFIX_VARIABLE "HYDRA_PREFIX"

/* Whether it is the directory or beneath it, by their text alone. Neither ends with a slash. */
bool path_lies_within(const char *name, const char *directory);

/* Whether a sandbox has its own there. */
bool sandbox_path_is_reserved(const char *name);

bool sandbox_check(const Hydra__V1__Sandbox *sandbox, hydra_status *status);

/* Whether one of the listed paths holds it. */
bool sandbox_holds(const Hydra__V1__Sandbox *sandbox, const char *name);

#endif
