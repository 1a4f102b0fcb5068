/* Whether a node that a pool has yet to borrow could run a job, and what the job is told. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/size.h"
#include "manager/batch/private.h"
#include "manager/gangs/room.h"
#include "manager/placing/need.h"
#include "manager/scheduler/requirements.h"

/* One node may take this much longer than the last to start and be given its first task. */
#define START_SLACK_MS MS_PER_SECOND

/* What the settings leave open is taken to be plenty, until a node has shown otherwise. */
static capacity guess_shape(const Hydra__V1__PoolSettings *settings) {
    device_set gpus = settings->gpus > 0 ? UINT64_MAX >> (REPORT_MAX_DEVICES - settings->gpus) : 0;
    return (capacity){
        .total = {.cpus = settings->cpus > 0 ? settings->cpus : NODE_MAX_CPUS,
                  .memory_bytes =
                      settings->memory_bytes > 0 ? settings->memory_bytes : SIZE_MAX_BYTES,
                  .disk_bytes = SIZE_MAX_BYTES,
                  .devices = gpus},
        .matching = {[ANY_GPU] = gpus, [OPENCL_GPU] = gpus, [OPENCL_ANY] = gpus},
    };
}

capacity pool_shape(const pool *pool) {
    if (!pool->sample.report) {
        return guess_shape(pool->settings);
    }
    capacity shape = capacity_of(pool->sample.report);
    shape.total.cpus = pool->sample.cpus;
    return shape;
}

/* A report that has the pool's labels, and otherwise whatever the job hopes for. */
static Hydra__V1__Report *guess_report(const Hydra__V1__PoolSettings *settings, const job *job) {
    static const Hydra__V1__Requirements nothing = HYDRA__V1__REQUIREMENTS__INIT;
    const Hydra__V1__Requirements *given =
        job->spec->requirements ? job->spec->requirements : &nothing;
    char *labels[REPORT_MAX_LABELS] = {format_text("pool=%s", settings->name)};
    for (size_t i = 0; i < settings->n_labels; i++) {
        labels[i + 1] = settings->labels[i];
    }
    Hydra__V1__Emulator emulator = HYDRA__V1__EMULATOR__INIT;
    emulator.architecture = given->guest_architecture;
    Hydra__V1__Report report = HYDRA__V1__REPORT__INIT;
    report.architecture = given->architecture;
    report.os = given->os;
    report.can_sandbox = true;
    report.labels = labels;
    report.n_labels = settings->n_labels + 1;
    report.emulators = (Hydra__V1__Emulator *[]){&emulator};
    report.n_emulators = 1;
    Hydra__V1__Report *copy = copy_message(&report.base);
    free(labels[0]);
    return copy;
}

bool pool_could_run(const pool *pool, job *job, hydra_status *why) {
    const Hydra__V1__PoolSettings *settings = pool->settings;
    if (job->has_failed_to_build_on_pool) {
        return hydra_status_set(why, HYDRA_FAILED_PRECONDITION, "could not build the job's unit");
    }
    Hydra__V1__Report *guess = pool->sample.report ? NULL : guess_report(settings, job);
    int64_t length_ms = guess ? usable_length_ms(settings->time_limit_ms) : pool->sample.length_ms;
    node model = {.manager = pool->manager,
                  .pool_settings = settings,
                  .ends_ms = wall_clock_ms() + length_ms - START_SLACK_MS,
                  .report = guess ? guess : pool->sample.report,
                  .standing.capacity = pool_shape(pool)};
    node_name_of(settings, 0, model.name);
    bool could = need_is_met_by(job, &model, why);
    if (!could && guess && settings->memory_bytes == 0) {
        /* With plenty of memory it may have been kept for a class of large jobs. */
        model.standing.capacity.total.memory_bytes = job->demand.memory_bytes;
        could = need_is_met_by(job, &model, NULL);
    }
    hydra_message_free(guess);
    return could;
}

bool pools_could_run(job *job) {
    const pools *pools = job->manager->pools;
    for (size_t i = 0; i < pools->count; i++) {
        if (!pools->items[i]->is_removing && pool_could_run(pools->items[i], job, NULL)) {
            return true;
        }
    }
    return false;
}

bool pools_could_seat(job *job, const gang_room *room) {
    const pools *pools = job->manager->pools;
    gang_shape gang = gang_shape_of(job);
    int64_t seats = 0;
    for (size_t i = 0; i < pools->count; i++) {
        const pool *each = pools->items[i];
        capacity shape = pool_shape(each);
        if (!each->is_removing && pool_could_run(each, job, NULL)) {
            seats += (int64_t)each->settings->most_allocations *
                     count_seats(&job->demand, &gang, &shape, &shape.total);
        }
    }
    return seats > 0 && room->owned_seats + seats >= gang.rank_count;
}

/* ---- The job's notice ---- */

/* What the batch system says keeps the oldest queued allocation waiting, or "". */
static const char *queue_reason(const pool *pool) {
    const allocation *each;
    TAILQ_FOREACH(each, &pool->allocations, link) {
        if (each->record.state == ALLOCATION_STATE(QUEUED) && each->reason[0]) {
            return each->reason;
        }
    }
    return "";
}

static const char *remedy_for(const pool *pool, const job *job) {
    int64_t length_ms = usable_length_ms(pool->settings->time_limit_ms) - START_SLACK_MS;
    return !job->spec->image && job->spec->process->timeout_ms > length_ms
               ? "; give the job a shorter --time-limit, or add a pool with a longer one"
               : "";
}

static void explain_pool(const pool *pool, hydra_status *notice) {
    const char *name = pool->settings->name;
    if (pool->is_paused) {
        hydra_status_set(notice, HYDRA_OK, "waiting for pool %s, which is paused", name);
    } else if (pool->failures > 0) {
        hydra_status_set(notice, HYDRA_OK,
                         "waiting for pool %s, whose last allocation failed; see \"hydractl pool "
                         "info %s\"",
                         name, name);
    } else if (queue_reason(pool)[0]) {
        hydra_status_set(notice, HYDRA_OK, "waiting for pool %s to borrow a node (%s says: %s)",
                         name, pool->settings->system, queue_reason(pool));
    } else {
        hydra_status_set(notice, HYDRA_OK, "waiting for pool %s to borrow a node", name);
    }
}

static int promise_of(const pool *pool) {
    return pool->is_paused ? 0 : 1 + (pool->failures == 0) + (pool->wanted_count > 0);
}

bool pools_explain(job *job, hydra_status *notice) {
    const pools *pools = job->manager->pools;
    const pool *best = NULL;
    for (size_t i = pools->count; i-- > 0;) {
        const pool *each = pools->items[i];
        hydra_status why;
        if (each->is_removing) {
            continue;
        }
        if (!pool_could_run(each, job, &why)) {
            hydra_status_set(
                notice, HYDRA_OK,
                "waiting for a node: none is up for it, and no pool can run it (a node of "
                "pool %s %s)%s",
                each->settings->name, why.message, remedy_for(each, job));
        } else if (!best || promise_of(each) >= promise_of(best)) {
            best = each;
        }
    }
    if (best) {
        explain_pool(best, notice);
    }
    return best != NULL;
}

bool pools_foresee(job *job, size_t index, hydra_status *outlook) {
    const pool *pool = job->manager->pools->items[index];
    hydra_status why;
    if (pool->is_removing) {
        return hydra_status_set(outlook, HYDRA_UNAVAILABLE, "it is being removed");
    }
    if (!pool_could_run(pool, job, &why)) {
        return hydra_status_set(outlook, HYDRA_FAILED_PRECONDITION, "a new node of it %s%s",
                                why.message, remedy_for(pool, job));
    }
    if (pool->is_paused) {
        hydra_status_set(outlook, HYDRA_OK, "it is paused");
    } else if (pool->failures > 0) {
        hydra_status_set(outlook, HYDRA_OK,
                         "its last allocation failed; see \"hydractl pool info %s\"",
                         pool->settings->name);
    } else if (queue_reason(pool)[0]) {
        hydra_status_set(outlook, HYDRA_OK, "an allocation is queued (%s says: %s)",
                         pool->settings->system, queue_reason(pool));
    } else {
        hydra_status_set(outlook, HYDRA_OK, "it borrows nodes when tasks wait");
    }
    return true;
}
