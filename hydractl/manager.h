/* Reaching the current cluster's manager. */
#ifndef HYDRACTL_MANAGER_H
#define HYDRACTL_MANAGER_H

#include <hydra/channel.h>

#include "hydractl/command.h"

/* The word that stands for the current manager wherever a target is expected. */
#define MANAGER_TARGET "manager"

/*
 * A channel that sends the current credential with every call, for hydra_channel_destroy(). It
 * obeys --manager and --token-file. Returns NULL with a message that says how to get a cluster.
 */
hydra_channel *manager_open(const invocation *invocation, hydra_status *status);

#endif
