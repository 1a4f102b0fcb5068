/* The scheduler's nodes, and its search among them. */
#include <string.h>

#include "cluster/program/memory.h"
#include "manager/scheduler/private.h"

scheduler *scheduler_create(void) {
    scheduler *scheduler = allocate(1, sizeof *scheduler);
    TAILQ_INIT(&scheduler->changed);
    scheduler->parties.goes_before = party_goes_before;
    scheduler->change_count = scheduler->reconsidered_at = scheduler->round = 1;
    return scheduler;
}

void scheduler_destroy(scheduler *scheduler) {
    if (!scheduler) {
        return;
    }
    for (size_t i = 0; i < scheduler->machine_count; i++) {
        free(scheduler->machines[i]);
    }
    free(scheduler->machines);
    free(scheduler->seats);
    heap_free(&scheduler->parties);
    free(scheduler);
}

/* ---- Nodes ---- */

size_t scheduler_add_node(scheduler *scheduler) {
    machine *machine = allocate(1, sizeof *machine);
    machine->number = scheduler->machine_count;
    scheduler->machines = grow(scheduler->machines, scheduler->machine_count, sizeof machine);
    scheduler->machines[scheduler->machine_count++] = machine;
    TAILQ_INSERT_TAIL(&scheduler->changed, machine, link);
    scheduler_reconsider(scheduler);
    return machine->number;
}

void scheduler_set_capacity(scheduler *scheduler, size_t node, const capacity *capacity) {
    machine *machine = scheduler->machines[node];
    scheduler->free_machine_count += capacity->free.cpus > 0;
    scheduler->free_machine_count -= machine->capacity.free.cpus > 0;
    machine->capacity = *capacity;
    machine->changed_at = ++scheduler->change_count;
    TAILQ_REMOVE(&scheduler->changed, machine, link);
    TAILQ_INSERT_HEAD(&scheduler->changed, machine, link);
    rankings_update(scheduler, machine);
}

void scheduler_set_grades(scheduler *scheduler, size_t node, const grades *grades) {
    machine *machine = scheduler->machines[node];
    if (memcmp(&machine->grades, grades, sizeof *grades) != 0) {
        machine->grades = *grades;
        rankings_update(scheduler, machine);
    }
}

void scheduler_reconsider(scheduler *scheduler) {
    scheduler->reconsidered_at = ++scheduler->change_count;
}

/* ---- Searching ---- */

typedef struct search {
    lane *lane;
    bool wants_gpu;
    node_filter *filter; /* or NULL */
    const void *filter_context;

    machine *best;
    device_set devices;
    machine *nearest; /* the best one to claim */
    bool met_claim;   /* a node had room, but for another */
} search;

static bool is_nearer(const machine *machine, const struct machine *other) {
    if (machine->claimant_count != other->claimant_count) {
        return machine->claimant_count < other->claimant_count;
    }
    return machine->capacity.free.cpus > other->capacity.free.cpus;
}

static void note_miss(search *search, machine *machine) {
    const capacity *capacity = &machine->capacity;
    search->met_claim |=
        machine->claimant_count > 0 &&
        find_shortage(&search->lane->options.demand, capacity, &capacity->free) == NO_SHORTAGE;
    if (!search->filter && (!search->nearest || is_nearer(machine, search->nearest)) &&
        claim_is_possible(search->lane, machine)) {
        search->nearest = machine;
    }
}

static bool consider(size_t node, void *context) {
    search *search = context;
    lane *lane = search->lane;
    machine *machine = lane->scheduler->machines[node];
    const capacity *capacity = &machine->capacity;
    if (!lane_suits(lane, machine) ||
        (search->filter && !search->filter(node, search->filter_context))) {
        return false;
    }
    struct capacity narrowed;
    resources left = claims_leave_for(lane, machine, lane_view(lane, machine, &narrowed));
    if (find_shortage(&lane->options.demand, capacity, &left) != NO_SHORTAGE) {
        note_miss(search, machine);
        return false;
    }
    device_set devices = pick_devices(&lane->options.demand, capacity, &left);
    if (search->wants_gpu && !(devices & capacity->matching[ANY_GPU])) {
        return false;
    }
    search->best = machine;
    search->devices = devices;
    return true;
}

/* Any device will do for OPENCL_ANY, but a GPU on a poor node beats a CPU on a good one. */
static void search_everywhere(search *search) {
    const lane *lane = search->lane;
    search->wants_gpu = lane->options.demand.device_filter == OPENCL_ANY;
    ranking_search(lane->ranking, consider, search);
    if (!search->best && search->wants_gpu) {
        search->wants_gpu = false;
        ranking_search(lane->ranking, consider, search);
    }
}

/* Spares a lane that has found no room from looking at every free node in every round. */
static bool is_still_blocked(lane *lane) {
    const scheduler *scheduler = lane->scheduler;
    if (lane->blocked_at < scheduler->reconsidered_at) {
        return false;
    }
    for (const machine *each = TAILQ_FIRST(&scheduler->changed);
         each && each->changed_at > lane->blocked_at; each = TAILQ_NEXT(each, link)) {
        const capacity *capacity = &each->capacity;
        if (capacity->free.cpus > 0 && lane_suits(lane, each) &&
            (claim_is_due(lane) ||
             find_shortage(&lane->options.demand, capacity, &capacity->free) == NO_SHORTAGE)) {
            return false;
        }
    }
    lane->blocked_at = scheduler->change_count;
    return true;
}

static void note_blocked(lane *lane, bool met_claim) {
    bool may_change_unseen = met_claim || lane->options.is_fickle;
    lane->blocked_at = may_change_unseen ? 0 : lane->scheduler->change_count;
}

static bool find_room_for_gang(lane *lane, placement *placement) {
    bool met_claim;
    if (!seat_gang(lane, &met_claim)) {
        note_blocked(lane, met_claim);
        return false;
    }
    const rank_seat *seats = lane->scheduler->seats;
    *placement = (struct placement){heap_first(&lane->jobs), seats->node, seats->devices, seats};
    lane->blocked_at = 0;
    return true;
}

static bool find_room(lane *lane, placement *placement) {
    if (is_still_blocked(lane)) {
        return false;
    }
    if (lane->options.gang.shape.rank_count > 0) {
        return find_room_for_gang(lane, placement);
    }
    search search = {.lane = lane};
    search_everywhere(&search);
    if (search.best) {
        *placement =
            (struct placement){heap_first(&lane->jobs), search.best->number, search.devices, NULL};
        lane->blocked_at = 0;
        return true;
    }
    if (search.nearest && claim_is_due(lane)) {
        claim_make(lane, search.nearest, 1);
    }
    note_blocked(lane, search.met_claim);
    return false;
}

bool scheduler_find_idle(lane *lane, node_filter *filter, const void *context,
                         placement *placement) {
    search search = {.lane = lane, .filter = filter, .filter_context = context};
    search_everywhere(&search);
    if (search.best) {
        *placement = (struct placement){NULL, search.best->number, search.devices, NULL};
    }
    return search.best != NULL;
}

/* ---- Rounds ---- */

void scheduler_begin_round(scheduler *scheduler, int64_t now_ms) {
    scheduler->round++;
    scheduler->now_ms = now_ms;
    scheduler->has_passed_claim = false;
    lanes_bring_back(scheduler);
}

/*
 * A task that passes a claim may take the devices or memory that the claimant had gathered. That
 * one then lets go of the CPUs, so those who had yielded to it get another turn.
 */
static lane *next_lane(scheduler *scheduler) {
    if (scheduler->parties.count == 0 && scheduler->has_passed_claim) {
        scheduler->has_passed_claim = false;
        lanes_bring_back(scheduler);
    }
    const party *first = heap_first(&scheduler->parties);
    return first ? heap_first(&first->lanes) : NULL;
}

bool scheduler_next(scheduler *scheduler, placement *placement) {
    for (lane *lane; scheduler->free_machine_count > 0 && (lane = next_lane(scheduler));) {
        if (claims_drop_unsuitable(lane)) {
            lanes_bring_back(scheduler);
        } else if (find_room(lane, placement)) {
            lane->served_round = scheduler->round;
            lane_note_turn(lane);
            if (claims_drop_all(lane)) {
                lanes_bring_back(scheduler);
            }
            scheduler->has_passed_claim |= scheduler->machines[placement->node]->claimant_count > 0;
            return true;
        } else {
            lane_set_aside(lane);
        }
    }
    return false;
}
