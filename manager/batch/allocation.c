/* An allocation's life, and that of the node which it runs. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/text.h"
#include "manager/attempt.h"
#include "manager/batch/private.h"
#include "manager/gangs/room.h"
#include "manager/placing/dispatch.h"
#include "manager/services/services.h"

/* A node leaves this part of its time unused, so that it is gone before it would be killed. */
#define MARGIN_DIVISOR 50
#define LONGEST_MARGIN_MS (30 * MS_PER_SECOND)

/* Its last stretch must be long enough to save a guest, but may not take most of a short one. */
#define CLOSING_DIVISOR 10
#define LEAST_CLOSING_DIVISOR 3
#define SHORTEST_CLOSING_MS (30 * MS_PER_SECOND)
#define LONGEST_CLOSING_MS (10 * 60 * MS_PER_SECOND)

/* A batch system may boot a machine for a job that it already calls running. */
#define BOOT_PATIENCE_MS (15 * 60 * MS_PER_SECOND)

/* A node's end is reckoned here from when its message arrives, so it may stop this much sooner. */
#define CLOCK_DISAGREEMENT_MS (2 * MS_PER_SECOND)

/* The used time that a crash of the manager can lose. */
#define SAVE_INTERVAL_MS (60 * MS_PER_SECOND)

static int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

int64_t usable_length_ms(int64_t granted_ms) {
    return granted_ms - lesser(granted_ms / MARGIN_DIVISOR, LONGEST_MARGIN_MS);
}

static int64_t closing_stretch_ms(int64_t length_ms) {
    int64_t usual_ms = lesser(length_ms / CLOSING_DIVISOR, LONGEST_CLOSING_MS);
    int64_t least_ms = lesser(length_ms / LEAST_CLOSING_DIVISOR, SHORTEST_CLOSING_MS);
    return usual_ms > least_ms ? usual_ms : least_ms;
}

/* ---- The record ---- */

static char *keep_text(char *place, size_t size, const char *text) {
    snprintf(place, size, "%s", text);
    return place;
}

allocation *allocation_create(pool *pool, const Hydra__V1__Allocation *record) {
    allocation *made = allocate(1, sizeof *made);
    made->pool = pool;
    made->record = *record;
    made->record.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(record->base.descriptor);
    made->record.pool = pool->settings->name;
    made->record.batch_job = keep_text(made->batch_job, sizeof made->batch_job, record->batch_job);
    made->record.node = keep_text(made->node_name, sizeof made->node_name, record->node);
    made->record.host = keep_text(made->host, sizeof made->host, record->host);
    made->record.reason = keep_text(made->reason, sizeof made->reason, record->reason);
    made->counted_at_ms = made->seen_at_ms = monotonic_ms();
    made->has_had_task = made->has_had_outcome = record->used_cpu_ms > 0;
    TAILQ_INSERT_TAIL(&pool->allocations, made, link);
    return made;
}

allocation *allocations_find(const manager *manager, int64_t id) {
    for (size_t i = 0; i < manager->pools->count; i++) {
        allocation *each;
        TAILQ_FOREACH(each, &manager->pools->items[i]->allocations, link) {
            if (each->record.id == id) {
                return each;
            }
        }
    }
    return NULL;
}

void allocation_count_time(allocation *allocation) {
    Hydra__V1__Allocation *record = &allocation->record;
    if (record->state == ALLOCATION_STATE(RUNNING)) {
        int64_t now_ms = monotonic_ms();
        int busy_cpus = allocation->node ? allocation->node->busy_cpus : 0;
        record->used_cpu_ms += busy_cpus * (now_ms - allocation->counted_at_ms);
        allocation->counted_at_ms = now_ms;
        int64_t held_ms = lesser(wall_clock_ms(), record->ends_ms) - record->started_ms;
        record->borrowed_cpu_ms = held_ms > 0 ? record->cpus * held_ms : 0;
        record->used_cpu_ms = lesser(record->used_cpu_ms, record->borrowed_cpu_ms);
    }
}

void allocation_save(allocation *allocation) {
    allocation_count_time(allocation);
    allocation->saved_at_ms = monotonic_ms();
    Hydra__V1__Pool pool = pool_record(allocation->pool);
    store_save_allocation(allocation->pool->manager->store, &allocation->record, &pool);
}

void allocation_set_state(allocation *allocation, Hydra__V1__Allocation__State state) {
    allocation->record.state = state;
    allocation->seen_at_ms = monotonic_ms();
    allocation_save(allocation);
    pools_review_soon(allocation->pool->manager);
}

bool allocation_is_pending(const allocation *allocation) {
    const node *node = allocation->node;
    return allocation->record.state < ALLOCATION_STATE(RUNNING) ||
           (node && node->channel && !node->lease.is_on_disk);
}

/* ---- Its end ---- */

void allocation_end(allocation *allocation, const char *reason) {
    Hydra__V1__Allocation *record = &allocation->record;
    pool *pool = allocation->pool;
    node *node = allocation->node;
    if (record->state == ALLOCATION_STATE(ENDING)) {
        return;
    }
    /* Its place is free, and the site's limit on jobs may be why others were refused. */
    if (allocation->has_had_outcome) {
        pool_forget_failures(pool);
    }
    allocation_count_time(allocation);
    pool->borrowed_cpu_ms += record->borrowed_cpu_ms;
    pool->used_cpu_ms += record->used_cpu_ms;
    record->ended_ms = wall_clock_ms();
    escape_text(reason, allocation->reason, sizeof allocation->reason);
    log_info("allocation %s ends: %s", record->node, allocation->reason);
    allocation->node = NULL;
    allocation_set_state(allocation, ALLOCATION_STATE(ENDING));
    if (node) {
        node->allocation = NULL;
        node->pool_settings = NULL;
        credential_cut_off(pool->manager, node->id);
    }
}

void allocation_fail(allocation *allocation, const char *reason) {
    allocation->has_failed = allocation->record.started_ms == 0;
    pool_note_failure(allocation->pool, reason);
    allocation_end(allocation, reason);
}

void allocation_close(allocation *allocation) {
    allocation_set_state(allocation, allocation->has_failed ? ALLOCATION_STATE(FAILED)
                                                            : ALLOCATION_STATE(ENDED));
    allocation->pool->owes_list = true;
    TAILQ_REMOVE(&allocation->pool->allocations, allocation, link);
    free(allocation);
}

static attempt *find_running_since(const node *node, int64_t time_ms) {
    attempt *each = LIST_FIRST(&node->lease.attempts);
    while (each && (each->outcome || each->started_ms > time_ms)) {
        each = LIST_NEXT(each, node_link);
    }
    return each;
}

/* A task that had nearly all of the time would fare no better in the next, and must not loop. */
static void run_out_of_time(allocation *allocation) {
    const Hydra__V1__Allocation *record = &allocation->record;
    int64_t early_ms =
        record->started_ms + (record->ends_ms - record->started_ms) / CLOSING_DIVISOR;
    for (attempt *each;
         allocation->node && (each = find_running_since(allocation->node, early_ms));) {
        task_on_loss(each, LOST_WITH_NODE);
    }
    allocation_end(allocation, "its time ran out");
}

/* If nothing was done there, the next would perhaps go the same way. */
void allocation_lose(allocation *allocation, const char *reason) {
    if (wall_clock_ms() >= allocation->record.ends_ms - CLOCK_DISAGREEMENT_MS) {
        run_out_of_time(allocation);
    } else if (allocation->has_had_outcome) {
        allocation_end(allocation, reason);
    } else {
        allocation_fail(allocation, reason);
    }
}

void allocation_watch(allocation *allocation) {
    const Hydra__V1__Allocation *record = &allocation->record;
    const node *node = allocation->node;
    int64_t now_ms = monotonic_ms();
    if (node && (node->channel || lease_is_held(node))) {
        allocation->seen_at_ms = now_ms;
    }
    int64_t overdue_ms =
        now_ms - allocation->seen_at_ms - pool_patience_ms(allocation->pool->settings);
    if (record->state == ALLOCATION_STATE(STARTING) && overdue_ms > BOOT_PATIENCE_MS) {
        allocation->has_log_to_read = true;
        allocation_fail(allocation, "it started, but its node never joined");
    } else if (record->state != ALLOCATION_STATE(RUNNING)) {
        return;
    } else if (wall_clock_ms() >= record->ends_ms) {
        run_out_of_time(allocation);
    } else if (overdue_ms > 0) {
        allocation_lose(allocation, "its node stopped answering");
    } else if (now_ms - allocation->saved_at_ms >= SAVE_INTERVAL_MS) {
        allocation_save(allocation);
    }
}

/* ---- Its node ---- */

bool pools_expect(const manager *manager, int64_t id) {
    const allocation *found = allocations_find(manager, id);
    return found && found->record.state != ALLOCATION_STATE(ENDING);
}

static void give_node_its_end(const allocation *allocation) {
    const Hydra__V1__Allocation *record = &allocation->record;
    allocation->node->ends_ms = record->ends_ms;
    allocation->node->closing_stretch_ms = closing_stretch_ms(record->ends_ms - record->started_ms);
    dispatch_note_node(allocation->node);
}

void borrowed_on_join(node *node) {
    if (!pools_expect(node->manager, node->allocation_id)) {
        credential_cut_off(node->manager, node->id);
        return;
    }
    allocation *allocation = allocations_find(node->manager, node->allocation_id);
    allocation->node = node;
    node->allocation = allocation;
    node->pool_settings = allocation->pool->settings;
    snprintf(node->pool, sizeof node->pool, "%s", allocation->record.pool);
    give_node_its_end(allocation);
}

void borrowed_on_attach(node *node, int64_t time_left_ms) {
    allocation *allocation = node->allocation;
    Hydra__V1__Allocation *record = &allocation->record;
    if (record->state != ALLOCATION_STATE(RUNNING)) {
        bool is_sound = time_left_ms > 0 && time_left_ms <= PROCESS_MAX_TIMEOUT_MS;
        record->started_ms = wall_clock_ms();
        record->ends_ms =
            record->started_ms +
            usable_length_ms(is_sound ? time_left_ms : node->pool_settings->time_limit_ms);
        record->cpus = node->cpus;
        escape_text(node->report->hostname, allocation->host, sizeof allocation->host);
        allocation->reason[0] = '\0';
        allocation->counted_at_ms = monotonic_ms();
        give_node_its_end(allocation);
        allocation_set_state(allocation, ALLOCATION_STATE(RUNNING));
    }
    borrowed_on_report(node);
}

void borrowed_on_report(node *node) {
    const Hydra__V1__Allocation *record = &node->allocation->record;
    pool *pool = node->allocation->pool;
    if (record->state == ALLOCATION_STATE(RUNNING)) {
        pool_forget_sample(pool);
        pool->sample.report = copy_message(&node->report->base);
        pool->sample.cpus = record->cpus;
        pool->sample.length_ms = record->ends_ms - record->started_ms;
        pool->sample.learned_ms = node->reported_ms;
    }
}

void borrowed_on_remove(node *node) {
    allocation *allocation = node->allocation;
    allocation_count_time(allocation);
    allocation->node = NULL;
    node->allocation = NULL;
    node->pool_settings = NULL;
    allocation_end(allocation, "its node was removed");
}

void borrowed_count_use(node *node) {
    node->allocation->has_had_task = true;
    allocation_count_time(node->allocation);
}

/* That an older node still works does not show that the batch system would grant another. */
void borrowed_on_outcome(node *node) {
    allocation *allocation = node->allocation;
    allocation->has_had_outcome = true;
    if (allocation->record.id > allocation->pool->last_before_failure) {
        pool_forget_failures(allocation->pool);
    }
}

/* It keeps no place from a node that could do what waits. */
static bool has_idled_enough(const node *node, int64_t idle_ms) {
    const pool *pool = node->allocation->pool;
    bool is_spare =
        idle_ms >= pool->settings->idle_ms || (pool->is_short && lease_takes_tasks(node));
    return (is_spare && !gangs_gather_on(node)) || wall_clock_ms() >= node_closing_ms(node);
}

/* The manager decides, so no task can be on its way to a node that leaves. */
void borrowed_on_leave(node *node, const Hydra__V1__LeaveRequest *request) {
    allocation *allocation = node->allocation;
    if (allocation->record.state != ALLOCATION_STATE(RUNNING)) {
        return;
    }
    if (request->is_stopping) {
        allocation_lose(allocation, "the batch system ended it");
    } else if (node->lease.attempt_count > 0 || !has_idled_enough(node, request->idle_ms)) {
        return;
    } else if (!allocation->has_had_task && allocation->pool->is_short) {
        allocation_fail(allocation, "its node could run none of the tasks that wait");
    } else if (wall_clock_ms() >= node_closing_ms(node)) {
        allocation_end(allocation, "too little of its time was left for another task");
    } else {
        allocation_end(allocation, "it was idle");
    }
    allocation_close(allocation);
}
