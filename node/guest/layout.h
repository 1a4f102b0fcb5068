/*
 * A guest's private directory, which a supervisor prepares and the runner works in.
 *
 *   order            the Order, until the runner has read it
 *   runner           for a sandbox, a copy of hydra-node
 *   unit/, inputs/   the task's files, until they are in the parcel
 *   verdict          the runner's slot_outcome
 *   machine/         all that a saved guest's archive holds:
 *     initrd         the image's with the agent added, until the guest has booted
 *     overlay        what the guest has written to its disk
 *     parcel         frames with the task's files and command, until they are sent
 *     results/       the output files that the guest has sent
 *     memory, state  of a guest that is saved: QEMU's, and the runner's GuestState
 */
#ifndef HYDRA_NODE_GUEST_LAYOUT_H
#define HYDRA_NODE_GUEST_LAYOUT_H

#define ORDER_FILE "order"
#define RUNNER_FILE "runner"
#define UNIT_DIRECTORY "unit"
#define INPUTS_DIRECTORY "inputs"
#define VERDICT_FILE "verdict"
#define MACHINE_DIRECTORY "machine"
#define INITRD_FILE MACHINE_DIRECTORY "/initrd"
#define OVERLAY_FILE MACHINE_DIRECTORY "/overlay"
#define PARCEL_FILE MACHINE_DIRECTORY "/parcel"
#define RESULTS_DIRECTORY MACHINE_DIRECTORY "/results"
#define MEMORY_FILE MACHINE_DIRECTORY "/memory"
#define STATE_FILE MACHINE_DIRECTORY "/state"

#endif
