/* Holding a supervisor's task to its memory limit: by a cgroup, or else by measuring it often. */
#ifndef HYDRA_NODE_SLOTS_MEMORY_GUARD_H
#define HYDRA_NODE_SLOTS_MEMORY_GUARD_H

#include "node/slots/cgroup.h"
#include "node/slots/protocol.h"

typedef struct memory_guard {
    int64_t limit_bytes; /* with 0, the guard does nothing */
    cgroup *cgroup;      /* NULL if it polls */
    int64_t next_look_ms;
    int64_t peak_bytes;
    int64_t last_estimate_bytes; /* the quick figure when the slow one was last taken */
    int looks_over_limit;        /* in a row */
    bool is_exceeded;
} memory_guard;

memory_guard memory_guard_start(const Hydra__Node__Order *order);

/* Measures, if `next_look_ms` has come. Returns whether the task has passed its limit. */
bool memory_guard_look(memory_guard *guard);

/* Once the task's processes have ended. It amends the outcome, and frees what the guard holds. */
void memory_guard_finish(memory_guard *guard, slot_outcome *outcome);

#endif
