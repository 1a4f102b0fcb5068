/* A node that runs as a batch job: it keeps to what it was granted, and leaves in good time. */
#ifndef HYDRA_NODE_BORROWED_H
#define HYDRA_NODE_BORROWED_H

#include "node/attempts/attempt.h"

typedef struct borrowing borrowing;

/*
 * Sets the options from the value of --borrowed. That is "GRANTED/ASKED" for each of CPUs, GPUs,
 * MiB and seconds, in which 0 is not known, and then the seconds to wait for the manager.
 */
bool grant_apply(const char *text, node_options *options, hydra_status *status);

/* These accept NULL, which is what the first returns for any other node. */
borrowing *borrowing_start(node *node);
void borrowing_note_attached(borrowing *borrowing, bool is_attached);

/* The manager has said that the node's allocation is over. */
void borrowing_note_release(borrowing *borrowing);

/* Tells the manager that the node is going, unless it knows. */
void borrowing_stop(borrowing *borrowing);
void borrowing_destroy(borrowing *borrowing);

/* Whether the manager may hear the attempt's outcome yet. If not, it is pumped when it may. */
bool borrowing_may_tell(borrowing *borrowing, attempt *attempt);

#endif
