/*
 * Every rank that stands still is first taken to be stuck. One that could be released by a rank
 * which is not stuck is then struck off, until none can be. Those that are left wait in cycles, or
 * for ranks that have finalized.
 */
#include "manager/debugging/deadlocks.h"

#include <string.h>

#include "cluster/program/memory.h"
#include "manager/debugging/matching.h"

#define NONE (-1)

/* What holds a rank up. */
typedef struct obstacle {
    const Hydra__V1__Evidence__Wait *wait;
    const Hydra__V1__Operation *operation;
    int awaited_rank;
} obstacle;

typedef struct analysis {
    standstill still;
    scraps *scraps;
    need **needs; /* by rank, and then as its pending operations are */
    rank_set stuck;
    obstacle *obstacles;
} analysis;

static bool stands_still(const Hydra__V1__RankTraffic *earlier, const Hydra__V1__RankTraffic *later,
                         int rank, int rank_count) {
    return earlier && later && earlier->evidence && later->evidence &&
           earlier->evidence->progress == later->evidence->progress &&
           traffic_is_sound(later, rank, rank_count);
}

static void find_needs(analysis *analysis, int rank) {
    const Hydra__V1__RankTraffic *traffic = analysis->still.ranks[rank];
    need *needs = scraps_allocate(analysis->scraps, traffic->n_pending + 1, sizeof *needs);
    for (size_t i = 0; i < traffic->n_pending; i++) {
        if (traffic->pending[i]->is_awaited) {
            needs[i] = find_need(&analysis->still, rank, traffic->pending[i]);
        }
    }
    analysis->needs[rank] = needs;
}

/* ---- Who is stuck ---- */

static bool is_unmet(const need *need, const rank_set *stuck) {
    bool has_stuck = false;
    bool has_free = false;
    for (size_t i = 0; i < COUNT_OF(stuck->words); i++) {
        has_stuck |= (need->ranks.words[i] & stuck->words[i]) != 0;
        has_free |= (need->ranks.words[i] & ~stuck->words[i]) != 0;
    }
    return has_stuck && !(need->is_met_by_one && has_free);
}

/* The first of the operations that keep a thread waiting, or NONE if it may go on. */
static int find_unmet_operation(const analysis *analysis, int rank, size_t wait) {
    const Hydra__V1__RankTraffic *traffic = analysis->still.ranks[rank];
    int first = NONE;
    for (size_t i = 0; i < traffic->n_pending; i++) {
        const Hydra__V1__Operation *operation = traffic->pending[i];
        if (!operation->is_awaited || (size_t)operation->matching->wait != wait) {
            continue;
        }
        if (is_unmet(&analysis->needs[rank][i], &analysis->stuck)) {
            first = first == NONE ? (int)i : first;
        } else if (traffic->evidence->waits[wait]->needs_only_one) {
            return NONE;
        }
    }
    return first;
}

static bool may_go_on(const analysis *analysis, int rank) {
    for (size_t wait = 0; wait < analysis->still.ranks[rank]->evidence->n_waits; wait++) {
        if (find_unmet_operation(analysis, rank, wait) == NONE) {
            return true;
        }
    }
    return false;
}

/* Ranks often wait in a line, so the sweeps go up and down in turn. */
static void strike_off_the_free(analysis *analysis) {
    int count = analysis->still.rank_count;
    for (bool has_changed = true, is_upward = true; has_changed; is_upward = !is_upward) {
        has_changed = false;
        for (int i = 0; i < count; i++) {
            int rank = is_upward ? i : count - 1 - i;
            if (rank_set_has(&analysis->stuck, rank) && may_go_on(analysis, rank)) {
                rank_set_remove(&analysis->stuck, rank);
                has_changed = true;
            }
        }
    }
}

static bool is_waiting(const analysis *analysis, int rank) {
    return rank_set_has(&analysis->stuck, rank) && !analysis->still.ranks[rank]->has_finalized;
}

/* Another rank that waits explains the most, and the rank itself the least. */
static int choose_awaited_rank(const analysis *analysis, int rank, const need *need) {
    int chosen = rank;
    for (int other = 0; other < analysis->still.rank_count; other++) {
        if (other != rank && rank_set_has(&need->ranks, other) &&
            rank_set_has(&analysis->stuck, other)) {
            if (is_waiting(analysis, other)) {
                return other;
            }
            chosen = chosen == rank ? other : chosen;
        }
    }
    return chosen;
}

static obstacle find_obstacle(const analysis *analysis, int rank) {
    const Hydra__V1__RankTraffic *traffic = analysis->still.ranks[rank];
    int index = find_unmet_operation(analysis, rank, 0);
    return (obstacle){traffic->evidence->waits[0], traffic->pending[index],
                      choose_awaited_rank(analysis, rank, &analysis->needs[rank][index])};
}

/* ---- Telling of it ---- */

static char *describe_place(scraps *scraps, const Hydra__V1__Place *place) {
    if (place && place->file[0]) {
        const char *slash = strrchr(place->file, '/');
        return scraps_keep(scraps,
                           format_text(" at %s:%d", slash ? slash + 1 : place->file, place->line));
    }
    return place && place->function[0]
               ? scraps_keep(scraps, format_text(" in %s()", place->function))
               : "";
}

/* A message that the awaited rank is trying to exchange with this one, but for its envelope. */
static const char *explain_mismatch(const analysis *analysis, int rank, const obstacle *obstacle) {
    const Hydra__V1__Operation *own = obstacle->operation;
    const Hydra__V1__RankTraffic *peer = analysis->still.ranks[obstacle->awaited_rank];
    bool is_send = own->kind == HYDRA__V1__OPERATION__KIND__SEND;
    Hydra__V1__Operation__Kind opposite =
        is_send ? HYDRA__V1__OPERATION__KIND__RECEIVE : HYDRA__V1__OPERATION__KIND__SEND;
    const char *verb = is_send ? "receives" : "sends";
    for (size_t i = 0; i < peer->n_pending; i++) {
        const Hydra__V1__Operation *other = peer->pending[i];
        if (!other->is_awaited || other->kind != opposite || other->peer != rank) {
            continue;
        }
        if (other->matching->communicator_id != own->matching->communicator_id) {
            return scraps_keep(analysis->scraps,
                               format_text(", which %s on another communicator", verb));
        }
        if (other->tag != own->tag && other->tag >= 0 && own->tag >= 0) {
            return scraps_keep(analysis->scraps, format_text(", which %s tag %d and not %d", verb,
                                                             other->tag, own->tag));
        }
    }
    return "";
}

static const char *explain(const analysis *analysis, int rank, const obstacle *obstacle) {
    bool is_collective = obstacle->operation->kind == HYDRA__V1__OPERATION__KIND__COLLECTIVE;
    if (is_collective &&
        has_other_collective(&analysis->still, rank, obstacle->operation, obstacle->awaited_rank)) {
        return ", which called another collective, or named another root";
    }
    if (!is_waiting(analysis, obstacle->awaited_rank)) {
        return ", which has called MPI_Finalize";
    }
    return is_collective ? "" : explain_mismatch(analysis, rank, obstacle);
}

static Hydra__V1__Deadlock__Link *make_link(const analysis *analysis, int rank) {
    const obstacle *obstacle = &analysis->obstacles[rank];
    const Hydra__V1__Operation *operation = obstacle->operation;
    scraps *scraps = analysis->scraps;
    Hydra__V1__Deadlock__Link *link =
        scraps_make_message(scraps, &hydra__v1__deadlock__link__descriptor);
    link->rank = rank;
    link->call = obstacle->wait->call;
    link->place = obstacle->wait->place;
    link->awaited_rank = obstacle->awaited_rank;
    bool is_any = operation->peer < 0 && operation->kind != HYDRA__V1__OPERATION__KIND__COLLECTIVE;
    const char *origin =
        strcmp(operation->call, link->call) == 0
            ? ""
            : scraps_keep(scraps, format_text(" (%s%s)", operation->call,
                                              describe_place(scraps, operation->place)));
    link->description =
        scraps_keep(scraps, format_text("rank %d waits in %s%s%s for %srank %d%s", rank, link->call,
                                        describe_place(scraps, link->place), origin,
                                        is_any ? "any rank, such as " : "", link->awaited_rank,
                                        explain(analysis, rank, obstacle)));
    return link;
}

/* Where following what it waits for ends: a rank that has finalized, or the lowest in a cycle. */
static int find_root(const analysis *analysis, int rank) {
    for (int i = 0; i < analysis->still.rank_count && is_waiting(analysis, rank); i++) {
        rank = analysis->obstacles[rank].awaited_rank;
    }
    int lowest = rank;
    for (int each = rank; is_waiting(analysis, each);) {
        each = analysis->obstacles[each].awaited_rank;
        lowest = each < lowest ? each : lowest;
        if (each == rank) {
            break;
        }
    }
    return lowest;
}

static int find_first_to_await(const analysis *analysis, int awaited_rank) {
    int rank = 0;
    while (!is_waiting(analysis, rank) || analysis->obstacles[rank].awaited_rank != awaited_rank) {
        rank++;
    }
    return rank;
}

/* `roots` has NONE for a rank that does not wait. */
static Hydra__V1__Deadlock *make_deadlock(const analysis *analysis, const int *roots, int root) {
    int count = analysis->still.rank_count;
    int first = is_waiting(analysis, root) ? root : find_first_to_await(analysis, root);
    Hydra__V1__Deadlock *deadlock =
        scraps_make_message(analysis->scraps, &hydra__v1__deadlock__descriptor);
    rank_set linked = {0};
    for (int rank = first; is_waiting(analysis, rank) && !rank_set_has(&linked, rank);
         rank = analysis->obstacles[rank].awaited_rank) {
        rank_set_add(&linked, rank);
        deadlock->links =
            grow(deadlock->links, deadlock->n_links, sizeof(Hydra__V1__Deadlock__Link *));
        deadlock->links[deadlock->n_links++] = make_link(analysis, rank);
    }
    scraps_keep(analysis->scraps, deadlock->links);
    rank_set blocked = {0};
    for (int rank = 0; rank < count; rank++) {
        if (roots[rank] == root && !rank_set_has(&linked, rank)) {
            rank_set_add(&blocked, rank);
        }
    }
    deadlock->blocked_ranks = scraps_keep(analysis->scraps, rank_set_format(&blocked));
    return deadlock;
}

static Hydra__V1__Deadlock **list_deadlocks(analysis *analysis, size_t *count) {
    int rank_count = analysis->still.rank_count;
    size_t size = (size_t)rank_count;
    analysis->obstacles = scraps_allocate(analysis->scraps, size, sizeof(obstacle));
    for (int rank = 0; rank < rank_count; rank++) {
        if (is_waiting(analysis, rank)) {
            analysis->obstacles[rank] = find_obstacle(analysis, rank);
        }
    }
    int *roots = scraps_allocate(analysis->scraps, size, sizeof *roots);
    rank_set all_roots = {0};
    for (int rank = 0; rank < rank_count; rank++) {
        roots[rank] = is_waiting(analysis, rank) ? find_root(analysis, rank) : NONE;
        if (roots[rank] != NONE) {
            rank_set_add(&all_roots, roots[rank]);
        }
    }
    Hydra__V1__Deadlock **deadlocks =
        scraps_allocate(analysis->scraps, size, sizeof(Hydra__V1__Deadlock *));
    *count = 0;
    for (int root = 0; root < rank_count; root++) {
        if (rank_set_has(&all_roots, root)) {
            deadlocks[(*count)++] = make_deadlock(analysis, roots, root);
        }
    }
    return deadlocks;
}

Hydra__V1__Deadlock **find_deadlocks(Hydra__V1__RankTraffic *const *earlier,
                                     Hydra__V1__RankTraffic *const *later, int rank_count,
                                     scraps *scraps, size_t *count) {
    size_t size = (size_t)rank_count;
    analysis analysis = {
        .still = {scraps_allocate(scraps, size, sizeof(Hydra__V1__RankTraffic *)), rank_count},
        .scraps = scraps,
        .needs = scraps_allocate(scraps, size, sizeof(need *)),
    };
    for (int rank = 0; rank < rank_count; rank++) {
        if (stands_still(earlier[rank], later[rank], rank, rank_count)) {
            analysis.still.ranks[rank] = later[rank];
            rank_set_add(&analysis.stuck, rank);
        }
    }
    for (int rank = 0; rank < rank_count; rank++) {
        if (analysis.still.ranks[rank]) {
            find_needs(&analysis, rank);
        }
    }
    strike_off_the_free(&analysis);
    return list_deadlocks(&analysis, count);
}
