/* Saving a guest in its machine directory, and carrying on from there. */
#ifndef HYDRA_NODE_GUEST_RUNNER_SAVING_H
#define HYDRA_NODE_GUEST_RUNNER_SAVING_H

#include "node/guest/runner/dialogue.h"
#include "node/guest/runner/qemu.h"

/* If it succeeds, the guest is left paused. If it fails, the guest runs on. */
bool guest_save(qemu *qemu, dialogue *dialogue, hydra_status *status);

/* Removes what was saved, and lets the guest run on. */
void guest_undo_save(qemu *qemu, dialogue *dialogue);

/* Before QEMU starts, and after. The guest stays paused. */
bool guest_load_state(dialogue *dialogue, hydra_status *status);
bool guest_load_memory(qemu *qemu, hydra_status *status);

#endif
