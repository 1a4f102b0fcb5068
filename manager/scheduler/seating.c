/* Finding seats for all of a gang's ranks at once, or claiming the nodes that will have them. */
#include "cluster/program/memory.h"
#include "manager/scheduler/private.h"

/* What one node could do for the gang. */
typedef struct offer {
    machine *machine;
    uint64_t key; /* larger is better */
    resources left;
    int free_seats;
    int idle_seats; /* if nothing ran there */
    size_t kind;    /* the same for nodes that may share a gang */
    int taken;      /* by the plan that was made last */
} offer;

typedef struct survey {
    lane *lane;
    offer *offers;
    size_t count;
    size_t kind_count;
    bool met_claim;
} survey;

/* ---- What the nodes offer ---- */

static void sort_into_kinds(survey *survey) {
    const lane_options *options = &survey->lane->options;
    size_t *examples = allocate(survey->count, sizeof *examples);
    for (offer *each = survey->offers; each < survey->offers + survey->count; each++) {
        size_t node = each->machine->number;
        while (each->kind < survey->kind_count &&
               !options->gang.are_alike(examples[each->kind], node, options->context)) {
            each->kind++;
        }
        if (each->kind == survey->kind_count) {
            examples[survey->kind_count++] = node;
        }
    }
    free(examples);
}

static int compare_offers(const void *first, const void *second) {
    const offer *a = first;
    const offer *b = second;
    if (a->free_seats != b->free_seats) {
        return b->free_seats - a->free_seats;
    }
    if (a->idle_seats != b->idle_seats && a->free_seats == 0) {
        return b->idle_seats - a->idle_seats;
    }
    if (a->key != b->key) {
        return a->key < b->key ? 1 : -1;
    }
    return a->machine->number < b->machine->number ? -1 : 1;
}

static void add_offer(survey *survey, machine *machine) {
    lane *lane = survey->lane;
    const demand *demand = &lane->options.demand;
    const gang_shape *shape = &lane->options.gang.shape;
    capacity narrowed;
    const capacity *view = lane_view(lane, machine, &narrowed);
    offer made = {.machine = machine,
                  .key = lane->ranking->keys[lane->ranking->leaf_count + machine->number],
                  .left = claims_leave_for(lane, machine, view),
                  .idle_seats = count_seats(demand, shape, view, &view->total)};
    made.free_seats = count_seats(demand, shape, view, &made.left);
    survey->met_claim |= made.free_seats < count_seats(demand, shape, view, &view->free);
    if (made.idle_seats > 0) {
        survey->offers[survey->count++] = made;
    }
}

/* The nodes with the most free seats come first. */
static survey take_survey(lane *lane) {
    const scheduler *scheduler = lane->scheduler;
    survey made = {lane, allocate(scheduler->machine_count, sizeof(offer)), 0, 0, false};
    for (size_t i = 0; i < scheduler->machine_count; i++) {
        if (scheduler->machines[i]->capacity.total.cpus > 0 &&
            lane_suits(lane, scheduler->machines[i])) {
            add_offer(&made, scheduler->machines[i]);
        }
    }
    qsort(made.offers, made.count, sizeof(offer), compare_offers);
    sort_into_kinds(&made);
    return made;
}

/* ---- Seating ---- */

static void clear_plan(survey *survey) {
    for (size_t i = 0; i < survey->count; i++) {
        survey->offers[i].taken = 0;
    }
}

/* The best of the offers from `first` on that has so many free seats, which `first` has. */
static offer *best_for_rest(const survey *survey, offer *first, int rest) {
    offer *best = first;
    for (offer *each = first; each < survey->offers + survey->count && each->free_seats >= rest;
         each++) {
        best = each->kind == first->kind && each->key > best->key ? each : best;
    }
    return best;
}

/* Fills the largest offers first. Returns how many nodes that takes, or 0 if they are too few. */
static size_t plan_seats(survey *survey, size_t kind) {
    int rest = survey->lane->options.gang.shape.rank_count;
    size_t node_count = 0;
    clear_plan(survey);
    for (offer *each = survey->offers; each < survey->offers + survey->count; each++) {
        if (each->kind != kind) {
            continue;
        }
        node_count++;
        if (each->free_seats >= rest) {
            best_for_rest(survey, each, rest)->taken = rest;
            return node_count;
        }
        each->taken = each->free_seats;
        rest -= each->taken;
    }
    return 0;
}

static bool plan_fewest_nodes(survey *survey) {
    size_t best_kind = 0;
    size_t fewest = 0;
    for (size_t kind = 0; kind < survey->kind_count; kind++) {
        size_t node_count = plan_seats(survey, kind);
        if (node_count > 0 && (fewest == 0 || node_count < fewest)) {
            fewest = node_count;
            best_kind = kind;
        }
    }
    return fewest > 0 && plan_seats(survey, best_kind) > 0;
}

static void take_seats(const survey *survey) {
    lane *lane = survey->lane;
    scheduler *scheduler = lane->scheduler;
    const demand *demand = &lane->options.demand;
    free(scheduler->seats);
    rank_seat *next = scheduler->seats =
        allocate((size_t)lane->options.gang.shape.rank_count, sizeof *next);
    for (offer *each = survey->offers; each < survey->offers + survey->count; each++) {
        const machine *machine = each->machine;
        for (int i = 0; i < each->taken; i++) {
            *next++ =
                (rank_seat){machine->number, pick_devices(demand, &machine->capacity, &each->left)};
            hold_back(demand, &machine->capacity, &each->left);
            scheduler->has_passed_claim |= machine->claimant_count > 0;
        }
    }
}

/* ---- Claiming ---- */

static bool claims_suffice(const survey *survey) {
    int seats = 0;
    for (const offer *each = survey->offers; each < survey->offers + survey->count; each++) {
        int claimed = claim_size(survey->lane, each->machine);
        seats += claimed < each->idle_seats ? claimed : each->idle_seats;
    }
    return seats >= survey->lane->options.gang.shape.rank_count;
}

static bool plan_claims(survey *survey, size_t kind) {
    int rest = survey->lane->options.gang.shape.rank_count;
    clear_plan(survey);
    for (offer *each = survey->offers; each < survey->offers + survey->count; each++) {
        if (each->kind == kind && claim_is_possible(survey->lane, each->machine)) {
            each->taken = each->idle_seats < rest ? each->idle_seats : rest;
            rest -= each->taken;
        }
    }
    return rest == 0;
}

/*
 * All at once, so that two gangs are in the same order on every node and cannot each hold a part
 * of what the other needs. One that the nodes could never seat claims nothing.
 */
static void claim_enough(survey *survey) {
    size_t kind = 0;
    while (kind < survey->kind_count && !plan_claims(survey, kind)) {
        kind++;
    }
    for (size_t i = 0; kind < survey->kind_count && i < survey->count; i++) {
        if (survey->offers[i].taken > 0) {
            claim_make(survey->lane, survey->offers[i].machine, survey->offers[i].taken);
        }
    }
    survey->lane->most_claims = survey->lane->claim_count + MOST_CLAIMS_PER_LANE - 1;
}

/* A claimed node may be held by a task that runs for days. */
static void claim_more(const survey *survey) {
    lane *lane = survey->lane;
    size_t kind = 0;
    for (const offer *each = survey->offers; each < survey->offers + survey->count; each++) {
        if (claim_size(lane, each->machine) > 0) {
            claim_make(lane, each->machine, each->idle_seats);
            kind = each->kind;
        }
    }
    for (const offer *each = survey->offers; each < survey->offers + survey->count; each++) {
        if (each->kind == kind && claim_is_possible(lane, each->machine)) {
            claim_make(lane, each->machine, each->idle_seats);
            return;
        }
    }
}

static void review_claims(survey *survey) {
    lane *lane = survey->lane;
    if (!claims_suffice(survey)) {
        if (claims_drop_all(lane)) {
            lanes_bring_back(lane->scheduler);
        }
        claim_enough(survey);
    } else if (claim_is_due(lane)) {
        claim_more(survey);
    }
}

bool seat_gang(lane *lane, bool *met_claim) {
    survey survey = take_survey(lane);
    bool fits = plan_fewest_nodes(&survey);
    if (fits) {
        take_seats(&survey);
    } else {
        review_claims(&survey);
    }
    *met_claim = survey.met_claim;
    free(survey.offers);
    return fits;
}
