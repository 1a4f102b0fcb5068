/* What holds the manager's work up. */
#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "manager/manager.h"

/* What fails is tried again each second, so one that has not come up for this long is over. */
#define PROBLEM_LIFE_MS 3000

static bool is_current(const manager *manager) {
    return manager->problem_noted_ms != 0 &&
           monotonic_ms() - manager->problem_noted_ms < PROBLEM_LIFE_MS;
}

void manager_note_problem(manager *manager, const char *cause) {
    if (!is_current(manager)) {
        log_error("%s; trying again each second", cause);
    }
    hydra_status_set(&manager->problem, HYDRA_RESOURCE_EXHAUSTED, "%s", cause);
    manager->problem_noted_ms = monotonic_ms();
}

bool manager_has_problem(manager *manager, hydra_status *problem) {
    hydra_status cause = manager->problem;
    if (!is_current(manager) && !store_is_failing(manager->store, &cause)) {
        return false;
    }
    hydra_status_set(problem, cause.code, "the manager cannot save results, and keeps trying: %s",
                     cause.message);
    return true;
}
