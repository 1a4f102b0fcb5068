/* The Debugging service's replies, as people read them on standard output. */
#ifndef HYDRACTL_DEBUG_VIEWS_H
#define HYDRACTL_DEBUG_VIEWS_H

#include "hydra/v1/debugging.hydra.h"

/* ---- views.c ---- */

/* Such as "main at ring.c:14", or "" for NULL. For free(). */
char *describe_place(const Hydra__V1__Place *place);

/* Prints "rank 3: TEXT" or "ranks 0-2: TEXT". */
void print_for_ranks(const char *ranks, const char *text);

/* One line for each different state. After each, `follow` runs for its first rank unless NULL. */
typedef void state_callback(const Hydra__V1__RankStatus *status, void *context);
void print_states(Hydra__V1__RankStatus *const *statuses, size_t count, state_callback *follow,
                  void *context);

/* These go to standard error. */
void report_problems(Hydra__V1__RankProblem *const *problems, size_t count);

void print_stacks(const Hydra__V1__Stacks *stacks, bool shows_numbers);
void print_breakpoints(const Hydra__V1__Ranks *ranks);
void print_variables(const Hydra__V1__Variables *variables);

/* ---- message_views.c ---- */

void print_deadlocks(const Hydra__V1__Messages *messages);
void print_messages(const Hydra__V1__Messages *messages);

#endif
