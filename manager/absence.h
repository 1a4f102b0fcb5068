/*
 * The attempts that were given up when a node's lease ran out. The node may only be asleep, so for
 * a day their output is kept, and an attempt that comes back does not count as a loss.
 */
#ifndef HYDRA_MANAGER_ABSENCE_H
#define HYDRA_MANAGER_ABSENCE_H

struct absence;
struct attempt;
struct node;

/* For an attempt that has been counted as lost with its node, just before it is dropped. */
void absence_note_loss(struct attempt *attempt);

/* For one that has just been adopted. Harmless if it was never lost. */
void absence_note_return(const struct attempt *attempt);

/* The attempts that have not returned never will. */
void absence_end(struct node *node);

/* Frees only the memory. Accepts NULL. */
void absence_free(struct absence *absence);

#endif
