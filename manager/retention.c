/* Retention. One small write is under way at a time, so that others are never held up for long. */
#include "manager/retention.h"

#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "manager/services/services.h"
#include "manager/store/jobs.h"

#define PAUSE_BETWEEN_WRITES_MS 20
#define PAUSE_AFTER_FAILURE_MS 1000
#define LEAST_CHECK_INTERVAL_MS 1000
#define LONGEST_CHECK_INTERVAL_MS 60000

static void on_written(const hydra_status *status, int64_t id, void *context) {
    (void)id;
    manager *manager = context;
    manager->is_sweeping = false;
    timer_start(manager->retention_timer,
                status->code == HYDRA_OK ? PAUSE_BETWEEN_WRITES_MS : PAUSE_AFTER_FAILURE_MS);
}

/* Returns whether a write is under way. A slow reader of a job's output gets all of it first. */
static bool forget_expired_jobs(manager *manager) {
    if (manager->retention_ms == 0) {
        return false;
    }
    char *watched_ids = watchers_list_jobs(manager);
    bool is_writing = store_forget_expired_jobs(
        manager->store, wall_clock_ms() - manager->retention_ms, watched_ids, on_written, manager);
    free(watched_ids);
    return is_writing;
}

static void check(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    manager *manager = context;
    if (manager->is_sweeping || manager->stopping) {
        return;
    }
    manager->is_sweeping = true;
    if (!forget_expired_jobs(manager) && !store_sweep(manager->store, on_written, manager)) {
        manager->is_sweeping = false;
        if (manager->retention_ms > 0) {
            bool is_short = manager->retention_ms < LONGEST_CHECK_INTERVAL_MS;
            timer_start(manager->retention_timer,
                        is_short ? LEAST_CHECK_INTERVAL_MS : LONGEST_CHECK_INTERVAL_MS);
        }
    }
}

void retention_start(manager *manager) {
    manager->retention_timer = must(evtimer_new(manager->loop.base, check, manager));
    retention_check_soon(manager);
}

void retention_check_soon(manager *manager) {
    timer_start(manager->retention_timer, 0);
}
