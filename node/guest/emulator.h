/* The node's QEMU. It runs guests of the node's own architecture, for which the agent is built. */
#ifndef HYDRA_NODE_GUEST_EMULATOR_H
#define HYDRA_NODE_GUEST_EMULATOR_H

#include "hydra/v1/report.pb-c.h"
#include "node/settings/settings.h"

#if defined(__aarch64__)
#define GUEST_ARCHITECTURE "aarch64"
#else
#define GUEST_ARCHITECTURE "x86_64"
#endif

#define KVM_DEVICE "/dev/kvm"

typedef struct emulator {
    char *program; /* its real path */
    Hydra__V1__Emulator description;
    Hydra__V1__Emulator *listed; /* the description, as a Report's list of one */
} emulator;

/* NULL if the node has none. */
emulator *emulator_find(const node_options *options);

/* Accepts NULL. */
void emulator_destroy(emulator *emulator);

#endif
