/* The policy that limits what one user may reserve. */
#include <inttypes.h>

#include "cluster/program/clock.h"
#include "manager/nodes.h"
#include "manager/reserving/reservations.h"

#define MS_PER_HOUR (60.0 * 60 * MS_PER_SECOND)
#define WHOLE_PERCENT 100
#define LONGEST_LIMIT_MS (3660 * MS_PER_DAY)

#define USUAL_CPU_PERCENT 50
#define USUAL_LONGEST_MS MS_PER_DAY
#define USUAL_LEAD_MS (14 * MS_PER_DAY)
#define USUAL_PER_USER 4

bool reservation_limits_read(store *store, Hydra__V1__ReservationLimits *limits,
                             hydra_status *status) {
    hydra__v1__reservation_limits__init(limits);
    hydra__v1__reservation_limits__set_most_cpu_percent(limits, USUAL_CPU_PERCENT);
    hydra__v1__reservation_limits__set_longest_ms(limits, USUAL_LONGEST_MS);
    hydra__v1__reservation_limits__set_most_lead_ms(limits, USUAL_LEAD_MS);
    hydra__v1__reservation_limits__set_most_per_user(limits, USUAL_PER_USER);
    return store_get_setting(store, "reservation_most_cpu_percent", &limits->most_cpu_percent,
                             status) &&
           store_get_setting(store, "reservation_longest_ms", &limits->longest_ms, status) &&
           store_get_setting(store, "reservation_most_lead_ms", &limits->most_lead_ms, status) &&
           store_get_setting(store, "reservation_most_per_user", &limits->most_per_user, status);
}

static bool is_up_to(int64_t value, int64_t most) {
    return value >= 0 && value <= most;
}

bool reservation_limits_check(const Hydra__V1__ReservationLimits *changes, hydra_status *status) {
    return (is_up_to(changes->most_cpu_percent, WHOLE_PERCENT) &&
            is_up_to(changes->longest_ms, LONGEST_LIMIT_MS) &&
            is_up_to(changes->most_lead_ms, LONGEST_LIMIT_MS) &&
            is_up_to(changes->most_per_user, MOST_RESERVATIONS)) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "the share of CPUs is from 0 to 100, the times up to ten years, and "
                            "the number for each user up to %d",
                            MOST_RESERVATIONS);
}

static bool check_times(const reservation *reservation, const Hydra__V1__ReservationLimits *limits,
                        hydra_status *status) {
    period period = reservation->period;
    if (period.end_ms - period.start_ms > limits->longest_ms) {
        return hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                "a reservation may last at most %g hours",
                                (double)limits->longest_ms / MS_PER_HOUR);
    }
    return period.start_ms - wall_clock_ms() <= limits->most_lead_ms ||
           hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                            "a reservation may start at most %g hours from now",
                            (double)limits->most_lead_ms / MS_PER_HOUR);
}

/* Memory counts as the share of a node's CPUs that it is of the node's memory, if that is more. */
static int64_t count_blocked_cpus(const reservation *reservation) {
    int64_t cpus = 0;
    for (size_t i = 0; i < reservation->slice_count; i++) {
        const slice *slice = &reservation->slices[i];
        int64_t whole_bytes = slice->node->standing.capacity.total.memory_bytes;
        double part = whole_bytes > 0 ? (double)slice->memory_bytes / (double)whole_bytes : 0;
        int64_t by_memory = (int64_t)(part * slice->node->cpus);
        cpus += by_memory > slice->cpus ? by_memory : slice->cpus;
    }
    return cpus;
}

static bool check_amounts(const reservation *wanted, const Hydra__V1__ReservationLimits *limits,
                          hydra_status *status) {
    const manager *manager = wanted->manager;
    calendar own = {0};
    for (const reservation *each = TAILQ_FIRST(&manager->reservations->list); each;
         each = TAILQ_NEXT(each, link)) {
        if (each->user == wanted->user) {
            calendar_add(&own, (booking){each->period, count_blocked_cpus(each), 0});
        }
    }
    int64_t count = (int64_t)own.count;
    int64_t cpus = calendar_peak(&own, wanted->period).cpus;
    calendar_free(&own);
    int64_t most_cpus =
        (manager->offered_cpus * limits->most_cpu_percent + WHOLE_PERCENT - 1) / WHOLE_PERCENT;
    if (count > limits->most_per_user) {
        return hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                                "a user may have at most %" PRId64 " reservations: cancel one",
                                limits->most_per_user);
    }
    return cpus <= most_cpus ||
           hydra_status_set(status, HYDRA_PERMISSION_DENIED,
                            "a user may have %" PRId64 "%% of the cluster reserved at once, which "
                            "is %" PRId64 " CPUs and their memory, and this would make %" PRId64,
                            limits->most_cpu_percent, most_cpus, cpus);
}

bool reservation_is_within_limits(const reservation *reservation, hydra_status *status) {
    Hydra__V1__ReservationLimits limits;
    return reservation_limits_read(reservation->manager->store, &limits, status) &&
           check_times(reservation, &limits, status) && check_amounts(reservation, &limits, status);
}
