/* Sending hydra-node itself into a guest, to run there whatever libraries the image has. */
#ifndef HYDRA_NODE_GUEST_RUNNER_OWN_PROGRAM_H
#define HYDRA_NODE_GUEST_RUNNER_OWN_PROGRAM_H

#include "node/guest/wire/entries.h"

/* Under GUEST_HOME. */
#define GUEST_NODE_NAME "node"
#define GUEST_NODE_PROGRAM_NAME GUEST_NODE_NAME "/hydra-node"

/* With its loader and every library that it has loaded. On failure it sets `errno`. */
bool own_program_send(const entry_sender *sender);

#endif
