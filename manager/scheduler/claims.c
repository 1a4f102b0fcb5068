/*
 * Claims, which keep a wide task from being starved. Narrow tasks would take each CPU as it comes
 * free, so the wide one claims a node, and what comes free there is left for it.
 */
#include <string.h>

#include "cluster/program/memory.h"
#include "manager/scheduler/private.h"

static const scheduler_job *first_job(const lane *lane) {
    return heap_first(&lane->jobs);
}

static int find_claimant(const machine *machine, const lane *lane) {
    int place = 0;
    while (place < machine->claimant_count && machine->claimants[place] != lane) {
        place++;
    }
    return place;
}

int claim_size(const lane *lane, const machine *machine) {
    int place = find_claimant(machine, lane);
    return place < machine->claimant_count ? machine->claim_sizes[place] : 0;
}

/*
 * A lane yields to those ahead of it in the queue. Among jobs that have nothing running, though,
 * the earlier claim counts: or else the job that a claim had drained could be ahead of it again.
 * That one may first finish filling the node, which would otherwise be nearly idle.
 */
static bool must_yield(const lane *lane, const machine *machine, int place) {
    const struct lane *claimant = machine->claimants[place];
    int own_place = find_claimant(machine, lane);
    const scheduler_job *own = first_job(lane);
    const scheduler_job *other = first_job(claimant);
    if (!own) {
        return true;
    }
    if (own->priority != other->priority) {
        return other->priority > own->priority;
    }
    if (other->running_cpus > 0) {
        bool has_claimed_with_nothing =
            own->running_cpus == 0 && own_place < machine->claimant_count;
        return !has_claimed_with_nothing && lane_goes_before(claimant, lane);
    }
    uint64_t round = lane->scheduler->round;
    if (lane->served_round == round && claimant->first_claim_round == round) {
        return false;
    }
    return place < own_place || own->running_cpus > 0;
}

static int64_t excess(int64_t amount, int64_t other) {
    return amount > other ? amount - other : 0;
}

static void hold_back_for(const lane *claimant, const machine *machine, const capacity *view,
                          resources *left) {
    for (int count = claim_size(claimant, machine); count > 0; count--) {
        hold_back(&claimant->options.demand, view, left);
    }
}

/*
 * On a reserved node each lane has its own view. A claim holds only what is free in the claimant's,
 * and first of all what `lane` could not use anyway. No two reservations share a CPU.
 */
static void hold_back_in_view(const lane *lane, const capacity *view, const struct lane *claimant,
                              const machine *machine, resources *left) {
    capacity narrowed;
    const capacity *theirs = lane_view(claimant, machine, &narrowed);
    resources rest = *left;
    rest.cpus = theirs->free.cpus;
    rest.memory_bytes = theirs->free.memory_bytes;
    hold_back_for(claimant, machine, theirs, &rest);
    int64_t cpus = excess(theirs->free.cpus, excess(rest.cpus, 0));
    int64_t memory_bytes = excess(theirs->free.memory_bytes, excess(rest.memory_bytes, 0));

    bool are_rivals = lane->options.reservation == claimant->options.reservation;
    const resources *pool = are_rivals ? &theirs->free : &machine->capacity.free;
    left->cpus -= are_rivals ? excess(cpus, excess(pool->cpus, view->free.cpus)) : 0;
    left->memory_bytes -= excess(memory_bytes, excess(pool->memory_bytes, view->free.memory_bytes));
    left->disk_bytes = rest.disk_bytes;
    left->devices = rest.devices;
}

resources claims_leave_for(const lane *lane, const machine *machine, const capacity *view) {
    resources left = view->free;
    for (int i = 0; i < machine->claimant_count; i++) {
        const struct lane *claimant = machine->claimants[i];
        if (claimant == lane || !must_yield(lane, machine, i)) {
            continue;
        }
        if (machine->capacity.is_reserved) {
            hold_back_in_view(lane, view, claimant, machine, &left);
        } else {
            hold_back_for(claimant, machine, view, &left);
        }
    }
    return left;
}

const scheduler_job *scheduler_claimant(const scheduler *scheduler, size_t node, const lane *lane) {
    const machine *machine = scheduler->machines[node];
    const demand *demand = &lane->options.demand;
    capacity narrowed;
    resources left = claims_leave_for(lane, machine, lane_view(lane, machine, &narrowed));
    if (find_shortage(demand, &machine->capacity, &left) == NO_SHORTAGE) {
        return NULL;
    }
    for (int i = 0; i < machine->claimant_count; i++) {
        if (machine->claimants[i] != lane) {
            return first_job(machine->claimants[i]);
        }
    }
    return NULL;
}

/* ---- Making and dropping them ---- */

static void drop(lane *lane, machine *machine) {
    int place = find_claimant(machine, lane);
    size_t later_count = (size_t)(--machine->claimant_count - place);
    memmove(machine->claimants + place, machine->claimants + place + 1, later_count * sizeof lane);
    memmove(machine->claim_sizes + place, machine->claim_sizes + place + 1,
            later_count * sizeof *machine->claim_sizes);
    for (int i = 0; i < lane->claim_count; i++) {
        if (lane->claims[i] == machine) {
            lane->claims[i] = lane->claims[--lane->claim_count];
        }
    }
    lane->blocked_at = 0;
}

bool claims_drop_all(lane *lane) {
    bool had_any = lane->claim_count > 0;
    while (lane->claim_count > 0) {
        drop(lane, lane->claims[0]);
    }
    return had_any;
}

bool claims_drop_unsuitable(lane *lane) {
    int count_before = lane->claim_count;
    for (int i = count_before; i-- > 0;) {
        if (!lane_suits(lane, lane->claims[i])) {
            drop(lane, lane->claims[i]);
        }
    }
    return lane->claim_count < count_before;
}

/* The first node may be held by a task that runs for days. */
bool claim_is_due(const lane *lane) {
    return lane->claim_count == 0 ||
           (lane->claim_count < lane->most_claims &&
            lane->scheduler->now_ms - lane->last_claim_ms >= CLAIM_PATIENCE_MS);
}

/* On a node that has its limit of claims, one of a lower priority gives way. */
static lane *find_weaker_claimant(const lane *lane, const machine *machine) {
    for (int i = machine->claimant_count; i-- > 0;) {
        if (first_job(machine->claimants[i])->priority < first_job(lane)->priority) {
            return machine->claimants[i];
        }
    }
    return NULL;
}

bool claim_is_possible(const lane *lane, const machine *machine) {
    return find_claimant(machine, lane) == machine->claimant_count &&
           (machine->claimant_count < MOST_CLAIMS_PER_NODE || find_weaker_claimant(lane, machine));
}

void claim_make(lane *lane, machine *machine, int size) {
    lane->last_claim_ms = lane->scheduler->now_ms;
    if (claim_size(lane, machine) > 0) {
        machine->claim_sizes[find_claimant(machine, lane)] = size;
        return;
    }
    if (machine->claimant_count == MOST_CLAIMS_PER_NODE) {
        drop(find_weaker_claimant(lane, machine), machine);
    }
    if (lane->claim_count == 0) {
        lane->first_claim_round = lane->scheduler->round;
    }
    lane->claims = must(reallocarray(lane->claims, (size_t)lane->claim_count + 1, sizeof machine));
    lane->claims[lane->claim_count++] = machine;
    machine->claim_sizes[machine->claimant_count] = size;
    machine->claimants[machine->claimant_count++] = lane;
}
