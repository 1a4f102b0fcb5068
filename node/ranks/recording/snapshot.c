/* Copying a record that its rank may be changing, or may have overwritten with anything. */
#include "node/ranks/recording/snapshot.h"

#include <string.h>

#include "cluster/program/rank_set.h"

#define MOST_TRIES 8

_Static_assert(RECORD_MOST_RANKS == GANG_MAX_RANKS, "a record has room for every rank");

#define NAME_CALL(name, ...) [CALL_##name] = "MPI_" #name,

char *call_name(call_number number) {
    static char *const names[CALL_COUNT] = {EACH_CALL(NAME_CALL, NAME_CALL)};
    return names[number];
}

static uint32_t at_most(uint32_t count, uint32_t most) {
    return count < most ? count : most;
}

#define COPY_FIRST(member, count)                                                                  \
    memcpy(copy->member, shared->member, (count) * sizeof *copy->member)

static void copy_used_parts(const record *shared, record *copy, int rank_count, bool is_glance) {
    record_head *head = &copy->head;
    *head = shared->head;
    head->module_count = at_most(head->module_count, RECORD_MOST_MODULES);
    head->communicator_count =
        at_most(head->communicator_count, is_glance ? 0 : TRAFFIC_MOST_COMMUNICATORS);
    head->operation_count = at_most(head->operation_count, is_glance ? 0 : RECORD_MOST_OPERATIONS);
    COPY_FIRST(modules, head->module_count);
    COPY_FIRST(communicators, head->communicator_count);
    COPY_FIRST(operations, head->operation_count);
    if (!is_glance) {
        size_t channel_count = (size_t)rank_count * (size_t)traffic_class_count(rank_count);
        COPY_FIRST(totals, CALL_COUNT);
        COPY_FIRST(flows, (size_t)rank_count);
        COPY_FIRST(sent, channel_count);
        COPY_FIRST(received, channel_count);
    }
}

static bool is_sound(const record_operation *operation, const snapshot *snapshot) {
    int least = operation->kind == SENDING ? 0 : RECORD_ANY;
    return operation->kind <= COLLECTING && operation->call < CALL_COUNT &&
           operation->peer >= least && operation->peer < snapshot->rank_count &&
           operation->tag >= RECORD_ANY && operation->wait <= TRAFFIC_MOST_WAITS + 1 &&
           operation->communicator <= snapshot->copy->head.communicator_count;
}

static void drop_what_is_unsound(snapshot *snapshot) {
    record *copy = snapshot->copy;
    record_head *head = &copy->head;
    head->gap = head->gap < GAP_COUNT ? head->gap : GAP_FAILED_CALL;
    for (record_wait *wait = head->waits; wait < head->waits + TRAFFIC_MOST_WAITS; wait++) {
        if (wait->call >= CALL_COUNT || wait->need > NEEDS_UNKNOWN) {
            *wait = (record_wait){0};
            snapshot->is_whole = false;
        }
    }
    for (uint32_t i = 0; i < head->operation_count; i++) {
        if (copy->operations[i].kind != NO_OPERATION && !is_sound(&copy->operations[i], snapshot)) {
            copy->operations[i].kind = NO_OPERATION;
            snapshot->is_whole = false;
        }
    }
    for (uint32_t i = 0; i < head->module_count; i++) {
        copy->modules[i].path[RECORD_PATH_SIZE - 1] = '\0';
    }
    for (uint32_t i = 0; i < head->communicator_count; i++) {
        copy->communicators[i].name[RECORD_NAME_SIZE - 1] = '\0';
    }
}

snapshot snapshot_take(const record *shared, record *copy, int rank_count, bool is_glance) {
    snapshot snapshot = {.copy = copy, .rank_count = rank_count};
    for (int i = 0; i < MOST_TRIES && !snapshot.is_whole; i++) {
        snapshot.version = atomic_load_explicit(&shared->version, memory_order_acquire);
        copy_used_parts(shared, copy, rank_count, is_glance);
        atomic_thread_fence(memory_order_acquire);
        snapshot.is_whole = snapshot.version % 2 == 0 && snapshot.version == shared->version;
    }
    snapshot.now_ns = record_clock_ns(CLOCK_MONOTONIC);
    drop_what_is_unsound(&snapshot);
    return snapshot;
}

const record_wait *snapshot_oldest_wait(const snapshot *snapshot) {
    const record_wait *oldest = NULL;
    for (int i = 0; i < TRAFFIC_MOST_WAITS; i++) {
        const record_wait *wait = &snapshot->copy->head.waits[i];
        if (wait->need != NEEDS_NOTHING && (!oldest || wait->since_ns < oldest->since_ns)) {
            oldest = wait;
        }
    }
    return oldest;
}

int64_t snapshot_age_ms(const snapshot *snapshot, int64_t since_ns) {
    return since_ns > 0 && since_ns < snapshot->now_ns ? (snapshot->now_ns - since_ns) / NS_PER_MS
                                                       : 0;
}

Hydra__V1__Place *snapshot_find_place(const snapshot *snapshot, places *places, uint64_t site) {
    for (uint32_t i = 0; i < snapshot->copy->head.module_count; i++) {
        const record_module *module = &snapshot->copy->modules[i];
        if (site >= module->start && site < module->end) {
            /* The instruction after a call may belong to the next line. */
            return places_find(places, module->path, site - module->bias - 1);
        }
    }
    return NULL;
}
