/* Deciding how much to borrow, and where. */
#include "manager/batch/demand.h"

/* What starting a task costs, however little it does. */
#define SHORTEST_TASK_MS 10

int64_t count_uncovered(const job_pace *job) {
    if (job->finished_count == 0) {
        bool is_too_early = job->running_count > 0 && job->age_ms < FIRST_RESULT_PATIENCE_MS;
        return is_too_early ? 0 : job->waiting_count;
    }
    int64_t mean_ms = job->total_wall_ms / job->finished_count + SHORTEST_TASK_MS;
    int64_t covered = job->running_count * SOON_MS / mean_ms;
    return job->waiting_count > covered ? job->waiting_count - covered : 0;
}

typedef struct plan {
    backlog *backlogs;
    size_t backlog_count;
    supply *supplies;
} plan;

/* Returns whether any task went into the allocation. */
static bool fill_one(const plan *plan, size_t pool) {
    const capacity *shape = &plan->supplies[pool].shape;
    resources left = shape->total;
    for (size_t i = 0; i < plan->backlog_count && left.cpus > 0; i++) {
        backlog *each = &plan->backlogs[i];
        int64_t room = each->most_per_node > 0 ? each->most_per_node : INT64_MAX;
        while (room-- > 0 && each->count > 0 && (each->pools >> pool & 1) &&
               find_shortage(&each->demand, shape, &left) == NO_SHORTAGE) {
            hold_back(&each->demand, shape, &left);
            each->count--;
        }
    }
    return left.cpus < shape->total.cpus;
}

static void fill_up_to(const plan *plan, size_t pool, int64_t most) {
    supply *supply = &plan->supplies[pool];
    while (supply->wanted_count < most && fill_one(plan, pool)) {
        supply->wanted_count++;
    }
}

/* Among equals, the one that was added first. */
static void sort_by_idle_cpus(const supply *supplies, size_t count, size_t order[MOST_POOLS]) {
    for (size_t i = 0; i < count; i++) {
        size_t place = i;
        for (; place > 0 && supplies[order[place - 1]].idle_cpus < supplies[i].idle_cpus; place--) {
            order[place] = order[place - 1];
        }
        order[place] = i;
    }
}

static int64_t count_startable_now(const supply *supply) {
    int64_t count = supply->shape.total.cpus > 0 ? supply->idle_cpus / supply->shape.total.cpus : 0;
    return count < supply->room ? count : supply->room;
}

void plan_allocations(backlog *backlogs, size_t backlog_count, supply *supplies,
                      size_t supply_count) {
    plan plan = {backlogs, backlog_count, supplies};
    size_t order[MOST_POOLS];
    sort_by_idle_cpus(supplies, supply_count, order);
    for (size_t i = 0; i < supply_count; i++) {
        supplies[i].wanted_count = 0;
        fill_up_to(&plan, i, supplies[i].is_stalled ? 0 : supplies[i].pending_count);
    }
    for (size_t i = 0; i < supply_count; i++) {
        const supply *each = &supplies[order[i]];
        fill_up_to(&plan, order[i],
                   each->is_stalled ? 0 : each->pending_count + count_startable_now(each));
    }
    for (size_t i = 0; i < supply_count; i++) {
        fill_up_to(&plan, i, supplies[i].pending_count);
    }
    for (size_t i = 0; i < supply_count; i++) {
        fill_up_to(&plan, order[i], supplies[order[i]].pending_count + supplies[order[i]].room);
    }
}
