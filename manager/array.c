/* Array jobs. */
#include "manager/array.h"

#include <inttypes.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"

static int64_t step_of(const Hydra__V1__IndexRange *range) {
    return range->step > 0 ? range->step : 1;
}

static int64_t count_indexes(const Hydra__V1__IndexRange *range) {
    return (range->last - range->first) / step_of(range) + 1;
}

bool array_count_tasks(const Hydra__V1__JobSpec *spec, int64_t *count, hydra_status *status) {
    if (spec->n_array > ARRAY_MAX_RANGES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "an array has at most %d ranges",
                                ARRAY_MAX_RANGES);
    }
    *count = 0;
    int64_t least = 0;
    for (size_t i = 0; i < spec->n_array; i++) {
        const Hydra__V1__IndexRange *range = spec->array[i];
        if (range->first < least || range->last < range->first || range->last > ARRAY_MAX_INDEX ||
            range->step < 0) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "the array's range %" PRId64 "-%" PRId64 " must ascend, from 0 "
                                    "to at most 10^15, and come after the one before it",
                                    range->first, range->last);
        }
        least = range->last + 1;
        *count += count_indexes(range);
    }
    return *count <= JOB_MAX_TASKS ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "the array has %" PRId64 " tasks, and a job may have %d: split it",
                            *count, JOB_MAX_TASKS);
}

int64_t array_task_id(const Hydra__V1__JobSpec *spec, int64_t task) {
    int64_t place = task - 1;
    for (size_t i = 0; i < spec->n_array; i++) {
        const Hydra__V1__IndexRange *range = spec->array[i];
        if (place < count_indexes(range)) {
            return range->first + place * step_of(range);
        }
        place -= count_indexes(range);
    }
    return task;
}

bool find_entry(store *store, int64_t job, const Hydra__V1__JobSpec *spec, int64_t task,
                task_entry *entry, hydra_status *status) {
    if (spec->n_array == 0 || spec->adds_array_tasks) {
        return store_get_entry(store, job, task, entry, status);
    }
    *entry = (task_entry){.text = format_text("%" PRId64, array_task_id(spec, task))};
    return true;
}
