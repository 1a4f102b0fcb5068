/* Counting a gang's seats outside the scheduler: for notices, pools and failed builds. */
#include "manager/gangs/room.h"

#include <inttypes.h>
#include <stdio.h>

#include "cluster/program/memory.h"
#include "cluster/program/rank_set.h"
#include "manager/batch/pools.h"
#include "manager/nodes.h"
#include "manager/placing/need.h"
#include "manager/scheduler/requirements.h"

/* Ranks on two nodes could not reach each other. */
static bool is_cut_off(const job *job) {
    const Hydra__V1__Sandbox *sandbox = job->manager->sandbox;
    return !job->record.is_by_administrator && !(sandbox && sandbox->has_network);
}

gang_shape gang_shape_of(const job *job) {
    const Hydra__V1__GangSpec *spec = job->spec->gang;
    if (!spec) {
        return (gang_shape){0};
    }
    int most = spec->ranks_per_node > 0 ? spec->ranks_per_node : GANG_MAX_RANKS_PER_NODE;
    return (gang_shape){.rank_count = spec->rank_count,
                        .most_per_node = most < spec->rank_count ? most : spec->rank_count,
                        .is_on_one_node = is_cut_off(job)};
}

bool nodes_may_share_gang(const node *first, const node *second) {
    return architectures_are_same(first->report->architecture, second->report->architecture);
}

/* ---- Counting ---- */

typedef struct tally {
    const node *example;
    gang_room room;
} tally;

typedef struct tallies {
    tally *items; /* one for each architecture */
    size_t count;
} tallies;

static gang_room *room_among_like(tallies *tallies, const node *node) {
    for (size_t i = 0; i < tallies->count; i++) {
        if (nodes_may_share_gang(tallies->items[i].example, node)) {
            return &tallies->items[i].room;
        }
    }
    tallies->items = grow(tallies->items, tallies->count, sizeof(tally));
    tallies->items[tallies->count] = (tally){.example = node};
    return &tallies->items[tallies->count++].room;
}

static void add_seats(int *sum, int seats, const gang_shape *shape) {
    *sum = *sum + seats < shape->rank_count ? *sum + seats : shape->rank_count;
}

static gang_room best_of(const tallies *tallies) {
    gang_room best = {0};
    for (size_t i = 0; i < tallies->count; i++) {
        const gang_room *room = &tallies->items[i].room;
        if (room->idle_seats > best.idle_seats ||
            (room->idle_seats == best.idle_seats && room->free_seats > best.free_seats)) {
            best = *room;
        }
    }
    best.is_mixed = tallies->count > 1;
    return best;
}

typedef capacity node_view(job *job, const node *node);

static gang_room count_room(job *job, node_view *view_of) {
    const manager *manager = job->manager;
    gang_shape shape = gang_shape_of(job);
    tallies tallies = {0};
    for (size_t i = 0; i < manager->node_count; i++) {
        const node *node = manager->nodes[i];
        if (!lease_is_held(node) || node->is_drained || !need_is_met_by(job, node, NULL)) {
            continue;
        }
        capacity view = view_of(job, node);
        int seats = count_seats(&job->demand, &shape, &view, &view.total);
        if (seats > 0) {
            gang_room *room = room_among_like(&tallies, node);
            add_seats(&room->idle_seats, seats, &shape);
            add_seats(&room->owned_seats, node->allocation_id == 0 ? seats : 0, &shape);
            add_seats(&room->free_seats, count_seats(&job->demand, &shape, &view, &view.free),
                      &shape);
        }
    }
    gang_room best = best_of(&tallies);
    free(tallies.items);
    return best;
}

gang_room gang_find_room(job *job) {
    return count_room(job, need_view);
}

static capacity view_as_if_up(job *job, const node *node) {
    (void)job;
    return node->standing.capacity;
}

bool gang_may_yet_fit(job *job) {
    return count_room(job, view_as_if_up).idle_seats == job->spec->gang->rank_count;
}

static bool gathers_on(job *job, const node *node) {
    if (!job->gang || job_count_startable(job) <= 0 || !need_is_met_by(job, node, NULL)) {
        return false;
    }
    capacity view = need_view(job, node);
    if (count_seats(&job->demand, &job->need->gang, &view, &view.total) == 0) {
        return false;
    }
    gang_room room = gang_find_room(job);
    return pools_could_seat(job, &room);
}

bool gangs_gather_on(const node *node) {
    const manager *manager = node->manager;
    for (size_t i = 0; i < manager->job_count; i++) {
        if (gathers_on(manager->jobs[i], node)) {
            return true;
        }
    }
    return false;
}

/* ---- The notice ---- */

static void explain_cut_off(const gang_shape *shape, hydra_status *notice) {
    hydra_status_set(
        notice, HYDRA_OK,
        "waiting for a node with room for all %d ranks%s: a sandbox has no network, so "
        "they cannot be spread until an administrator runs \"hydractl sandbox "
        "--network on\"",
        shape->rank_count,
        shape->most_per_node < shape->rank_count ? ", which is more than one may have" : "");
}

static void explain_lack(const job *job, const gang_room *room, hydra_status *notice) {
    const Hydra__V1__GangSpec *spec = job->spec->gang;
    char limit[sizeof ", at 2147483647 for each"] = "";
    if (spec->ranks_per_node > 0) {
        snprintf(limit, sizeof limit, ", at %d for each", spec->ranks_per_node);
    }
    hydra_status_set(notice, HYDRA_OK,
                     "waiting for more nodes: it has %d ranks, and %s can take %d%s",
                     spec->rank_count,
                     room->is_mixed     ? "the nodes of any one architecture"
                     : job->reservation ? "the nodes of its reservation"
                                        : "the nodes that are up",
                     room->idle_seats, limit);
}

static bool has_node_for_one_rank(job *job) {
    const manager *manager = job->manager;
    for (size_t i = 0; i < manager->node_count; i++) {
        const node *node = manager->nodes[i];
        if (need_is_met_by(job, node, NULL) &&
            need_view(job, node).total.cpus >= job->demand.cpus) {
            return true;
        }
    }
    return false;
}

bool gang_explain_wait(job *job, hydra_status *notice) {
    gang_shape shape = gang_shape_of(job);
    gang_room room = gang_find_room(job);
    if (room.idle_seats == shape.rank_count) {
        if (room.free_seats < shape.rank_count) {
            hydra_status_set(notice, HYDRA_OK, "waiting for room for all its ranks at once");
        }
        return true;
    }
    if (pools_could_seat(job, &room)) {
        return pools_explain(job, notice);
    }
    if (!has_node_for_one_rank(job) && !pools_could_run(job)) {
        return false;
    }
    if (shape.is_on_one_node) {
        explain_cut_off(&shape, notice);
    } else {
        explain_lack(job, &room, notice);
    }
    return true;
}
