/* Keeping the free nodes in order, as a tournament, so that one node's change costs little. */
#include <string.h>

#include "cluster/program/memory.h"
#include "manager/scheduler/private.h"

/* A key holds the QoS, then the free CPUs, then the node's number counted downwards. */
#define NUMBER_BITS 26
#define NUMBER_MASK ((1ULL << NUMBER_BITS) - 1)
#define CPU_BITS 16
#define QOS_STEPS 100000

#define DEEPEST_TREE (NUMBER_BITS + 2)

/* Larger is better, and 0 is a node with no free CPU. */
static uint64_t ranking_key(const ranking *ranking, const machine *machine) {
    if (machine->capacity.free.cpus <= 0) {
        return 0;
    }
    uint64_t key = 0;
    bool is_first_free = ranking->weights.values[FIRST_PARAMETER] == 0;
    if (!is_first_free) {
        uint64_t qos = (uint64_t)(qos_of(&machine->grades, &ranking->weights) * QOS_STEPS);
        key = qos << CPU_BITS | (uint64_t)machine->capacity.free.cpus;
    }
    return key << NUMBER_BITS | (NUMBER_MASK - machine->number);
}

static uint64_t larger_child(const uint64_t *keys, size_t parent) {
    return keys[2 * parent] > keys[2 * parent + 1] ? keys[2 * parent] : keys[2 * parent + 1];
}

static void build(ranking *ranking, const scheduler *scheduler) {
    ranking->leaf_count = 1;
    while (ranking->leaf_count < scheduler->machine_count) {
        ranking->leaf_count *= 2;
    }
    free(ranking->keys);
    ranking->keys = allocate(2 * ranking->leaf_count, sizeof *ranking->keys);
    for (size_t i = 0; i < scheduler->machine_count; i++) {
        ranking->keys[ranking->leaf_count + i] = ranking_key(ranking, scheduler->machines[i]);
    }
    for (size_t parent = ranking->leaf_count - 1; parent > 0; parent--) {
        ranking->keys[parent] = larger_child(ranking->keys, parent);
    }
}

ranking *ranking_join(scheduler *scheduler, const weights *weights) {
    ranking *found = LIST_FIRST(&scheduler->rankings);
    while (found && memcmp(&found->weights, weights, sizeof *weights) != 0) {
        found = LIST_NEXT(found, link);
    }
    if (!found) {
        found = allocate(1, sizeof *found);
        found->weights = *weights;
        build(found, scheduler);
        LIST_INSERT_HEAD(&scheduler->rankings, found, link);
    }
    found->lane_count++;
    return found;
}

void ranking_leave(ranking *ranking) {
    if (--ranking->lane_count == 0) {
        LIST_REMOVE(ranking, link);
        free(ranking->keys);
        free(ranking);
    }
}

bool scheduler_has_room_for(const scheduler *scheduler, const weights *weights) {
    size_t other_count = 0;
    for (ranking *each = LIST_FIRST(&scheduler->rankings); each; each = LIST_NEXT(each, link)) {
        if (memcmp(&each->weights, weights, sizeof *weights) == 0) {
            return true;
        }
        other_count++;
    }
    return other_count < MOST_WEIGHTINGS;
}

void rankings_update(scheduler *scheduler, const machine *machine) {
    for (ranking *each = LIST_FIRST(&scheduler->rankings); each; each = LIST_NEXT(each, link)) {
        if (machine->number >= each->leaf_count) {
            build(each, scheduler);
        }
        size_t place = each->leaf_count + machine->number;
        each->keys[place] = ranking_key(each, machine);
        while ((place /= 2) > 0) {
            each->keys[place] = larger_child(each->keys, place);
        }
    }
}

void ranking_search(const ranking *ranking, node_visitor *accepts, void *context) {
    const uint64_t *keys = ranking->keys;
    uint64_t accepted = 0;
    size_t unvisited[DEEPEST_TREE] = {1};
    for (size_t count = 1; count > 0;) {
        size_t place = unvisited[--count];
        if (keys[place] <= accepted) {
            continue;
        }
        while (place < ranking->leaf_count) {
            place = 2 * place + (keys[2 * place] != keys[place]);
            unvisited[count++] = place ^ 1;
        }
        if (accepts(place - ranking->leaf_count, context)) {
            accepted = keys[place];
        }
    }
}
