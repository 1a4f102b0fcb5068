/* The daemon's side of a guest: checking its assignment, and its line to the runner. */
#ifndef HYDRA_NODE_GUEST_CONTROL_H
#define HYDRA_NODE_GUEST_CONTROL_H

#include "hydra/v1/attempt.hydra.h"
#include "node/node.h"

#define GUEST_MIN_MEMORY_MIB 128
#define GUEST_MAX_CPUS 255

typedef struct guest_control guest_control;

/* NULL if the guest cannot run: HYDRA_UNAVAILABLE if the node is at fault. */
guest_control *guest_control_create(node *node, const Hydra__V1__Assignment *assignment,
                                    hydra_status *status);

/* Accepts NULL. Calls that wait for a save succeed, since there is nothing left to save. */
void guest_control_destroy(guest_control *control);

/* An order's guest, but for its files. It borrows from the node and the assignment. */
Hydra__Node__GuestOrder guest_control_order(const guest_control *control,
                                            const Hydra__V1__Assignment *assignment);

/* The runner's standard input, which is then the caller's to close. */
int guest_control_take_runner_end(guest_control *control);

/* The manager made the call, so the guest's connections go to where it came from. */
void guest_control_note_manager(guest_control *control, hydra_call *call);

/* Finishes the call once the guest is saved, or cannot be. The runner need not have started. */
void guest_control_save(guest_control *control, hydra_v1_node_tasks_save_guest_call *call);

#endif
