/* Holding a task to its memory limit. */
#include "node/slots/memory_guard.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "node/slots/tree_memory.h"

#define SHORTEST_INTERVAL_MS 50
#define LONGEST_INTERVAL_MS 2000

/* Between those, it waits this many times as long as a look took. */
#define REST_PER_WORK 50

/* A tree is not measured in one instant, so one that forks or exits can seem larger than it is. */
#define LOOKS_TO_CONVICT 2

/* Below the limit, the slow figure only serves the peak, which may be low by one part in this. */
#define PEAK_PRECISION 16

memory_guard memory_guard_start(const Hydra__Node__Order *order) {
    memory_guard guard = {.limit_bytes = order->memory_bytes, .next_look_ms = INT64_MAX};
    if (guard.limit_bytes <= 0) {
        return guard;
    }
    guard.next_look_ms = monotonic_ms() + SHORTEST_INTERVAL_MS;
    if (order->cgroup_prefix.len > 0) {
        memory_limits limits = {order->memory_limits,
                                copy_bytes(order->cgroup_prefix.data, order->cgroup_prefix.len)};
        guard.cgroup = cgroup_create(&limits, guard.limit_bytes);
        if (!guard.cgroup) {
            log_warning("polling a task's memory, since its cgroup cannot be made: %s",
                        strerror(errno));
        }
        free(limits.cgroup_prefix);
    }
    return guard;
}

static void note_use(memory_guard *guard, int64_t used_bytes) {
    guard->peak_bytes = used_bytes > guard->peak_bytes ? used_bytes : guard->peak_bytes;
}

static void poll_tree(memory_guard *guard) {
    int64_t estimate_bytes = tree_memory_at_most_bytes();
    int64_t change_bytes = llabs(estimate_bytes - guard->last_estimate_bytes);
    int64_t used_bytes = 0;
    if (estimate_bytes > guard->limit_bytes ||
        (estimate_bytes > guard->peak_bytes && change_bytes > guard->peak_bytes / PEAK_PRECISION)) {
        guard->last_estimate_bytes = estimate_bytes;
        used_bytes = tree_memory_bytes();
    }
    note_use(guard, used_bytes);
    guard->looks_over_limit = used_bytes > guard->limit_bytes ? guard->looks_over_limit + 1 : 0;
    guard->is_exceeded = guard->looks_over_limit >= LOOKS_TO_CONVICT;
}

static int64_t choose_interval_ms(const memory_guard *guard, clock_t work) {
    int64_t interval_ms = (int64_t)work * REST_PER_WORK * MS_PER_SECOND / CLOCKS_PER_SEC;
    if (guard->looks_over_limit > 0 || interval_ms < SHORTEST_INTERVAL_MS) {
        return SHORTEST_INTERVAL_MS;
    }
    return interval_ms < LONGEST_INTERVAL_MS ? interval_ms : LONGEST_INTERVAL_MS;
}

bool memory_guard_look(memory_guard *guard) {
    if (guard->is_exceeded || guard->limit_bytes <= 0 || monotonic_ms() < guard->next_look_ms) {
        return guard->is_exceeded;
    }
    clock_t start = clock();
    if (guard->cgroup) {
        note_use(guard, cgroup_used_bytes(guard->cgroup));
        guard->is_exceeded = cgroup_ran_out(guard->cgroup);
    } else {
        poll_tree(guard);
    }
    guard->next_look_ms = monotonic_ms() + choose_interval_ms(guard, clock() - start);
    return guard->is_exceeded;
}

static void explain(const memory_guard *guard, slot_outcome *outcome) {
    outcome->kind = HYDRA__V1__OUTCOME__KIND__OUT_OF_MEMORY;
    outcome->code = 0;
    snprintf(outcome->reason, sizeof outcome->reason,
             "passed its memory limit of %s (ask for more with --mem)",
             size_roughly(guard->limit_bytes).text);
}

void memory_guard_finish(memory_guard *guard, slot_outcome *outcome) {
    if (guard->cgroup && (guard->is_exceeded || cgroup_ran_out(guard->cgroup))) {
        guard->is_exceeded = true;
        note_use(guard, guard->limit_bytes);
    }
    if (guard->is_exceeded) {
        explain(guard, outcome);
    }
    note_use(guard, outcome->peak_memory_bytes);
    outcome->peak_memory_bytes = guard->peak_bytes;
    cgroup_destroy(guard->cgroup);
    guard->cgroup = NULL;
}
