/* Checking a gang's spec. */
#include "manager/gangs/spec.h"

#include "cluster/program/clock.h"
#include "cluster/program/rank_set.h"

static bool check_numbers(const Hydra__V1__GangSpec *gang, hydra_status *status) {
    if (gang->rank_count < 1 || gang->rank_count > GANG_MAX_RANKS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "an MPI job has from 1 to %d ranks, not %d", GANG_MAX_RANKS,
                                gang->rank_count);
    }
    if (gang->ranks_per_node < 0 || gang->ranks_per_node > GANG_MAX_RANKS_PER_NODE) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "a node takes from 1 to %d of a job's ranks, not %d",
                                GANG_MAX_RANKS_PER_NODE, gang->ranks_per_node);
    }
    return gang->abandon_ms == 0 ||
           (gang->abandon_ms >= MS_PER_SECOND && gang->abandon_ms <= MS_PER_DAY) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "a debug run is abandoned after from 1 second to 1 day");
}

/* So that a spec which GetJob gave can be submitted again. */
static bool has_array_of_ranks(const Hydra__V1__JobSpec *spec) {
    return spec->n_array == 1 && spec->array[0]->first == 0 && spec->array[0]->step <= 1 &&
           spec->array[0]->last == spec->gang->rank_count - 1;
}

/* What the spec asks for that a gang cannot do, or NULL. */
static const char *find_conflict(const Hydra__V1__JobSpec *spec) {
    if ((spec->n_array > 0 && !has_array_of_ranks(spec)) || spec->adds_array_tasks ||
        spec->has_columns || spec->n_column_names > 0 || spec->waits_for_seal) {
        return "have an array or entries: its tasks are its ranks";
    }
    if (spec->image) {
        return "run in guests (--vm)";
    }
    if (spec->client_timeout_ms != 0) {
        return "be a skeleton run";
    }
    if (spec->local_fallback) {
        return "have --local-fallback";
    }
    if (hydra__v1__job_spec__has_overdue_ms(spec)) {
        return "have --overdue: a rank cannot run twice at once";
    }
    if (spec->max_running != 0) {
        return "have --max-running: all its ranks run at once";
    }
    if (hydra__v1__job_spec__has_max_fails(spec)) {
        return "have --max-fails: one rank's failure ends them all";
    }
    return NULL;
}

bool gang_complete_spec(Hydra__V1__JobSpec *spec, rank_array *array, hydra_status *status) {
    if (!spec->gang) {
        return true;
    }
    if (!check_numbers(spec->gang, status)) {
        return false;
    }
    const char *conflict = find_conflict(spec);
    if (conflict) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "an MPI job cannot %s", conflict);
    }
    hydra__v1__index_range__init(&array->range);
    array->range.last = spec->gang->rank_count - 1;
    array->list[0] = &array->range;
    spec->array = array->list;
    spec->n_array = 1;
    spec->verbatim = true;
    return true;
}
