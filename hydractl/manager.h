/* Reaching the current cluster's manager. */
#ifndef HYDRACTL_MANAGER_H
#define HYDRACTL_MANAGER_H

#include <hydra/channel.h>
#include <hydra/message.h>

#include "hydractl/command.h"

/* The word that stands for the current manager wherever a target is expected. */
#define MANAGER_TARGET "manager"

/*
 * A channel that sends the current credential with every call, for hydra_channel_destroy(). It
 * obeys --manager and --token-file. Returns NULL with a message that says how to get a cluster.
 */
hydra_channel *manager_open(const invocation *invocation, hydra_status *status);

/* Runs `action` with such a channel. */
exit_status with_manager(const invocation *invocation, manager_action *action);

/* For calls that the manager answers without waiting for work: they give up after 30 seconds. */
extern const hydra_call_options prompt_call;

/* Like report_status(), with advice if the manager could not be reached. */
exit_status report_manager_failure(const hydra_status *status);

/* Prints `reply`, whose type `file` defines, with `print` or as --json asks, and frees it. If it is
 * NULL, reports `status` instead. */
exit_status show_reply(const invocation *invocation, const hydra_proto_file *file, void *reply,
                       const hydra_status *status, void (*print)(const void *message));

/* For a reply that holds nothing to show: frees it and prints a note, or else reports `status`. */
exit_status confirm_reply(void *reply, const hydra_status *status, const char *format, ...)
    HYDRA_PRINTF(3, 4);

#endif
