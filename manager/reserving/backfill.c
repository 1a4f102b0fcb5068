/* Keeping other tasks out of a reservation's way, and out of its slices once it has begun. */
#include <inttypes.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "manager/attempt.h"
#include "manager/gangs/room.h"
#include "manager/placing/need.h"
#include "manager/reserving/reservations.h"

/* ---- A node's calendar ---- */

static int64_t end_after(int64_t start_ms, int64_t time_limit_ms) {
    return time_limit_ms > 0 ? start_ms + time_limit_ms : FOREVER;
}

calendar node_reserved(const node *node, const reservation *except) {
    calendar made = {0};
    for (const slice *each = LIST_FIRST(&node->slices); each; each = LIST_NEXT(each, node_link)) {
        if (each->reservation != except) {
            calendar_add(&made,
                         (booking){each->reservation->period, each->cpus, each->memory_bytes});
        }
    }
    return made;
}

/* What is left of the slice once the reservation's own tasks have had theirs. */
static resources left_of(const slice *slice) {
    resources left = {.cpus = slice->cpus, .memory_bytes = slice->memory_bytes};
    for (const attempt *each = LIST_FIRST(&slice->node->lease.attempts); each;
         each = LIST_NEXT(each, node_link)) {
        const job *job = each->task->job;
        if (!each->outcome && job->reservation == slice->reservation) {
            left.cpus -= job->demand.cpus;
            left.memory_bytes -= job->demand.memory_bytes;
        }
    }
    return left;
}

/* The memory that the reservation's tasks hold beyond its slice. */
static int64_t borrowed_bytes(const slice *slice) {
    int64_t left_bytes = left_of(slice).memory_bytes;
    return left_bytes < 0 ? -left_bytes : 0;
}

calendar node_booked(const node *node, const reservation *except, int64_t now_ms) {
    calendar made = node_reserved(node, except);
    for (const slice *each = LIST_FIRST(&node->slices); each; each = LIST_NEXT(each, node_link)) {
        const reservation *holder = each->reservation;
        if (holder != except && holder->has_begun) {
            calendar_add(&made, (booking){holder->period, 0, borrowed_bytes(each)});
        }
    }
    for (const attempt *each = LIST_FIRST(&node->lease.attempts); each;
         each = LIST_NEXT(each, node_link)) {
        const job *job = each->task->job;
        bool is_in_slice = job->reservation != except && reservation_slice(job->reservation, node);
        int64_t end_ms = end_after(each->started_ms, job->spec->process->timeout_ms);
        period period = {is_in_slice ? job->reservation->period.end_ms : now_ms,
                         end_ms > now_ms ? end_ms : now_ms + 1};
        if (!each->outcome) {
            calendar_add(&made, (booking){period, job->demand.cpus, job->demand.memory_bytes});
        }
    }
    return made;
}

/* ---- What a task may use ---- */

static void lower_to(int64_t *amount, int64_t most) {
    *amount = *amount < most ? *amount : most;
}

static resources peak_of(calendar calendar, period period) {
    resources peak = calendar_peak(&calendar, period);
    calendar_free(&calendar);
    return peak;
}

/* A reserved task has only its slice's CPUs, but may add memory that nobody has reserved. */
void reservations_narrow(const node *node, const reservation *own, int64_t time_limit_ms,
                         capacity *capacity) {
    int64_t now_ms = wall_clock_ms();
    period period = {now_ms, end_after(now_ms, time_limit_ms)};
    if (own) {
        lower_to(&period.end_ms, own->period.end_ms);
    }
    resources whole = capacity->total;
    resources reserved = peak_of(node_reserved(node, own), period);
    resources booked = peak_of(node_booked(node, own, now_ms), period);
    int64_t spare_bytes = whole.memory_bytes - booked.memory_bytes;
    capacity->total.memory_bytes -= reserved.memory_bytes;
    if (own) {
        const slice *slice = reservation_slice(own, node);
        resources left = slice ? left_of(slice) : (resources){0};
        lower_to(&capacity->total.cpus, slice ? slice->cpus : 0);
        lower_to(&capacity->free.cpus, left.cpus);
        spare_bytes = left.memory_bytes > spare_bytes ? left.memory_bytes : spare_bytes;
    } else {
        capacity->total.cpus -= reserved.cpus;
        lower_to(&capacity->free.cpus, whole.cpus - booked.cpus);
    }
    lower_to(&capacity->free.memory_bytes, spare_bytes);
}

/* ---- Tasks that have overstayed ---- */

static bool intrudes(const job *job, const node *node, shortage shortage) {
    const slice *slice = reservation_slice(job->reservation, node);
    return shortage == SHORT_OF_CPUS
               ? !slice
               : job->demand.memory_bytes > 0 && (!slice || borrowed_bytes(slice) > 0);
}

/* A node's attempts are newest first, so this is the one with the least work to lose. */
static attempt *find_intruder(const node *node, shortage shortage) {
    for (attempt *each = LIST_FIRST(&node->lease.attempts); each;
         each = LIST_NEXT(each, node_link)) {
        if (!each->outcome && intrudes(each->task->job, node, shortage)) {
            return each;
        }
    }
    return NULL;
}

/* Whether the task is owed its room there, and only other tasks' CPUs or memory are in the way. */
static shortage find_owed(job *job, const slice *slice) {
    capacity usable = standing_usable(slice->node);
    resources left = left_of(slice);
    resources owed = usable.free;
    owed.cpus = left.cpus < usable.total.cpus ? left.cpus : usable.total.cpus;
    owed.memory_bytes =
        left.memory_bytes > owed.memory_bytes ? left.memory_bytes : owed.memory_bytes;
    bool is_owed = job_count_startable(job) > 0 && need_is_met_by(job, slice->node, NULL) &&
                   find_shortage(&job->demand, &usable, &owed) == NO_SHORTAGE;
    if (!is_owed) {
        return NO_SHORTAGE;
    }
    int count = job->gang ? count_seats(&job->demand, &job->need->gang, &usable, &owed) : 1;
    demand wanted = demand_times(&job->demand, count);
    return count > 0 ? find_shortage(&wanted, &usable, &usable.free) : NO_SHORTAGE;
}

static bool make_room_for(job *job) {
    if (job->gang && gang_find_room(job).idle_seats < job->spec->gang->rank_count) {
        return false; /* it could not start even then */
    }
    const reservation *reservation = job->reservation;
    for (size_t i = 0; i < reservation->slice_count; i++) {
        const slice *slice = &reservation->slices[i];
        shortage shortage = find_owed(job, slice);
        attempt *intruder = shortage != NO_SHORTAGE ? find_intruder(slice->node, shortage) : NULL;
        if (intruder) {
            log_info("reservation %" PRId64 " displaces a task of job %" PRId64 " from %s",
                     reservation->id, intruder->key.job, slice->node->name);
            task_displace(intruder, reservation->user);
            return true;
        }
    }
    return false;
}

bool reservations_make_room(manager *manager) {
    for (const reservation *each = TAILQ_FIRST(&manager->reservations->list); each;
         each = TAILQ_NEXT(each, link)) {
        for (job *job = each->has_begun ? LIST_FIRST(&each->jobs) : NULL; job;
             job = LIST_NEXT(job, reservation_link)) {
            if (job_count_startable(job) > 0 && make_room_for(job)) {
                return true;
            }
        }
    }
    return false;
}
