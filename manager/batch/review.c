/* Looking over the tasks that wait, and setting each pool to request or cancel allocations. */
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/batch/private.h"
#include "manager/gangs/room.h"
#include "manager/placing/dispatch.h"
#include "manager/placing/need.h"

/* A review looks at every active job, so the gap between two grows with their number. */
#define LEAST_REVIEW_GAP_MS 20
#define REVIEWED_JOBS_PER_MS 100
#define LONGEST_REVIEW_GAP_MS 500

#define POLLS_UNTIL_STALLED 2

/* For the pools that could take the same tasks to say what they have idle. */
#define COMPARISON_PATIENCE_MS (5 * MS_PER_SECOND)

/* A job that comes this long after a pool's last node gets a new look at its machines. */
#define SAMPLE_LIFE_MS (60 * 60 * MS_PER_SECOND)

typedef struct survey {
    backlog *backlogs;
    size_t count;
} survey;

/* ---- What waits ---- */

/* A gang that must stay on one node counts as one large task. */
static int64_t count_wanting_ranks(job *job) {
    gang_room room = gang_find_room(job);
    const gang_shape *shape = &job->need->gang;
    int lacking = pools_could_seat(job, &room) ? shape->rank_count - room.free_seats : 0;
    return shape->is_on_one_node ? lacking > 0 : lacking;
}

static int64_t count_wanting(job *job, int64_t now_ms) {
    if (job_count_startable(job) <= 0) {
        return 0;
    }
    if (job->gang) {
        return count_wanting_ranks(job);
    }
    const job_record *record = &job->record;
    int64_t waiting_count = record->task_count - record->finished_count - job->started_count;
    int64_t room = job_count_room(job);
    int64_t uncovered = count_uncovered(&(job_pace){.waiting_count = waiting_count,
                                                    .running_count = job->running_count,
                                                    .finished_count = record->finished_count,
                                                    .total_wall_ms = record->total_wall_ms,
                                                    .age_ms = now_ms - record->created_ms});
    return uncovered < room ? uncovered : room;
}

static uint32_t find_pools_for(job *job) {
    const pools *pools = job->manager->pools;
    uint32_t able = 0;
    for (size_t i = 0; i < pools->count; i++) {
        pool *each = pools->items[i];
        if (job->record.created_ms - each->sample.learned_ms > SAMPLE_LIFE_MS) {
            pool_forget_sample(each);
        }
        able |= (uint32_t)pool_could_run(each, job, NULL) << i;
    }
    return able;
}

static backlog empty_backlog_for(job *job) {
    const gang_shape *shape = &job->need->gang;
    return (backlog){
        .demand = demand_times(&job->demand, shape->is_on_one_node ? shape->rank_count : 1),
        .pools = find_pools_for(job),
        .most_per_node = shape->most_per_node,
    };
}

/* Jobs that share a need share a backlog. */
static survey survey_jobs(const manager *manager) {
    survey made = {0};
    uint64_t review = ++manager->pools->review_count;
    int64_t now_ms = wall_clock_ms();
    for (size_t i = 0; i < manager->job_count; i++) {
        job *job = manager->jobs[i];
        int64_t count = job->need ? count_wanting(job, now_ms) : 0;
        if (count <= 0) {
            continue;
        }
        if (!made.backlogs || job->need->reviewed_in != review) {
            job->need->reviewed_in = review;
            job->need->backlog = made.count;
            made.backlogs = grow(made.backlogs, made.count, sizeof *made.backlogs);
            made.backlogs[made.count++] = empty_backlog_for(job);
        }
        made.backlogs[job->need->backlog].count += count;
    }
    return made;
}

/* The pools that could run a task which is left. With `only_shared`, one that several could. */
static uint32_t pools_in_demand(const survey *survey, bool only_shared) {
    uint32_t wanted = 0;
    for (size_t i = 0; i < survey->count; i++) {
        const backlog *each = &survey->backlogs[i];
        if (each->count > 0 && (!only_shared || __builtin_popcount(each->pools) > 1)) {
            wanted |= each->pools;
        }
    }
    return wanted;
}

/* ---- What the pools can give ---- */

static supply supply_of(const pool *pool) {
    const Hydra__V1__PoolSettings *settings = pool->settings;
    supply made = {.shape = pool_shape(pool),
                   .idle_cpus = pool->idle_cpus > 0 ? pool->idle_cpus : 0};
    int64_t stalled_ms = wall_clock_ms() - POLLS_UNTIL_STALLED * settings->poll_interval_ms;
    int held_count = 0;
    for (const allocation *each = TAILQ_FIRST(&pool->allocations); each;
         each = TAILQ_NEXT(each, link)) {
        held_count++;
        made.pending_count += allocation_is_pending(each);
        made.is_stalled |= each->record.state == ALLOCATION_STATE(QUEUED) && each->was_listed &&
                           each->record.submitted_ms < stalled_ms;
    }
    /* It tries one at a time after a failure, and until it knows how large they are. */
    bool is_size_known = pool->sample.report || settings->cpus > 0;
    int most_pending = pool->failures == 0 && is_size_known ? settings->most_queued : 1;
    int room = settings->most_allocations - held_count;
    room = room < most_pending - made.pending_count ? room : most_pending - made.pending_count;
    made.room = room > 0 && pool_may_request(pool) ? room : 0;
    if (!is_size_known && made.idle_cpus > 0) {
        made.idle_cpus += made.shape.total.cpus;
    }
    return made;
}

static bool awaits_comparison(pools *pools, uint32_t rivals) {
    bool is_any_stale = false;
    for (size_t i = 0; i < pools->count; i++) {
        const pool *each = pools->items[i];
        is_any_stale |=
            (rivals >> i & 1) && pool_may_request(each) && pool_idle_is_stale(each) &&
            (pools->rivalry_at_ms == 0 || each->idle_known_at_ms < pools->rivalry_at_ms);
    }
    if (rivals == 0) {
        pools->rivalry_at_ms = 0;
    } else if (pools->rivalry_at_ms == 0) {
        pools->rivalry_at_ms = monotonic_ms();
    }
    return is_any_stale && monotonic_ms() - pools->rivalry_at_ms < COMPARISON_PATIENCE_MS;
}

/* ---- Acting on the plan ---- */

/* A place in the queue is kept for as long as an idle node would be. The newest go first. */
static void cancel_surplus(pool *pool, int surplus) {
    int64_t now_ms = monotonic_ms();
    if (surplus <= 0 || pool->surplus_at_ms == 0) {
        pool->surplus_at_ms = surplus > 0 ? now_ms : 0;
        return;
    }
    if (now_ms - pool->surplus_at_ms < pool->settings->idle_ms) {
        return;
    }
    for (allocation *each = TAILQ_LAST(&pool->allocations, allocation_list); each && surplus > 0;
         each = TAILQ_PREV(each, allocation_list, link)) {
        if (each->record.state == ALLOCATION_STATE(QUEUED) && !each->node) {
            allocation_end(each, "it was no longer needed");
            surplus--;
        }
    }
}

static void plan(manager *manager) {
    pools *pools = manager->pools;
    survey survey = survey_jobs(manager);
    uint32_t in_demand = pools_in_demand(&survey, false);
    uint32_t rivals = pools_in_demand(&survey, true);
    uint32_t held_back = awaits_comparison(pools, rivals) ? rivals : 0;
    supply supplies[MOST_POOLS] = {0};
    for (size_t i = 0; i < pools->count; i++) {
        supplies[i] = supply_of(pools->items[i]);
    }
    plan_allocations(survey.backlogs, survey.count, supplies, pools->count);
    uint32_t short_of_room = pools_in_demand(&survey, false);
    for (size_t i = 0; i < pools->count; i++) {
        pool *pool = pools->items[i];
        int shortfall = supplies[i].wanted_count - supplies[i].pending_count;
        pool->wanted_count = supplies[i].wanted_count;
        pool->has_demand = in_demand >> i & 1;
        pool->is_short = (short_of_room >> i & 1) && pool_may_request(pool);
        pool->shortfall = held_back >> i & 1 ? 0 : shortfall;
        /* Until the nodes are back after a restart, it is not known which tasks wait. */
        cancel_surplus(pool, manager->awaited_node_count > 0 ? 0 : -shortfall);
    }
    free(survey.backlogs);
}

static void watch_allocations(pool *pool) {
    for (allocation *each = TAILQ_FIRST(&pool->allocations); each; each = TAILQ_NEXT(each, link)) {
        allocation_watch(each);
    }
}

static int64_t time_until_review_ms(const manager *manager) {
    int64_t gap_ms = LEAST_REVIEW_GAP_MS + (int64_t)manager->job_count / REVIEWED_JOBS_PER_MS;
    int64_t left_ms = manager->pools->reviewed_at_ms + gap_ms - monotonic_ms();
    return left_ms > 0 ? left_ms : 0;
}

void pools_review_soon(manager *manager) {
    timer_start(manager->pools->timer, time_until_review_ms(manager));
}

void pools_review(manager *manager) {
    pools *pools = manager->pools;
    if (!pools || pools->count == 0) {
        return;
    }
    if (time_until_review_ms(manager) > 0) {
        pools_review_soon(manager);
        return;
    }
    pools->reviewed_at_ms = monotonic_ms();
    plan(manager);
    int64_t gap_ms = LONGEST_REVIEW_GAP_MS;
    for (size_t i = 0; i < pools->count; i++) {
        int64_t interval_ms = pools->items[i]->settings->poll_interval_ms;
        gap_ms = interval_ms < gap_ms ? interval_ms : gap_ms;
    }
    timer_start(pools->timer, gap_ms);
    for (size_t i = pools->count; i-- > 0;) {
        pool *pool = pools->items[i];
        watch_allocations(pool);
        pool_step(pool);
        if (pool->is_removing && !pool->is_busy && TAILQ_EMPTY(&pool->allocations)) {
            pool_forget(pool);
        }
    }
}
