/* The part of a command line that says what to run on the nodes. */
#ifndef HYDRACTL_PROCESS_FLAGS_H
#define HYDRACTL_PROCESS_FLAGS_H

#include "hydra/v1/process.pb-c.h"
#include "hydractl/command.h"

#define SHELL_FLAG                                                                                 \
    { "shell", 0, "TEXT", "run TEXT in sh, instead of a command after --" }
#define ENV_FLAG                                                                                   \
    { "env", 0, "NAME[=VALUE]", "set a variable, or pass yours on; it can repeat" }

/*
 * The arguments, --env and the current directory, for hydra_message_free(). With --shell its text
 * is the only argument. Returns NULL after printing a usage error.
 */
Hydra__V1__Process *process_from_flags(const invocation *invocation);

#endif
