/* The value of --array. */
#include "hydractl/jobs/index_ranges.h"

#include <inttypes.h>
#include <string.h>

#include "cluster/program/memory.h"
#include "cluster/program/process.h"

static bool take_letter(const char **text, char letter) {
    bool is_there = **text == letter;
    *text += is_there;
    return is_there;
}

static bool take_number(const char **text, int64_t least, int64_t most, int64_t *number) {
    *text += strspn(*text, " ");
    size_t length = strspn(*text, "0123456789");
    *number = strtoll(*text, NULL, 10);
    *text += length;
    return length > 0 && *number >= least && *number <= most;
}

/* Leaves `last` as an index that the range reaches. */
static bool take_range(const char **text, Hydra__V1__IndexRange *range) {
    hydra__v1__index_range__init(range);
    range->step = 1;
    if (!take_number(text, 0, ARRAY_MAX_INDEX, &range->first)) {
        return false;
    }
    range->last = range->first;
    if (take_letter(text, '-') &&
        (!take_number(text, range->first, ARRAY_MAX_INDEX, &range->last) ||
         (take_letter(text, ':') && !take_number(text, 1, ARRAY_MAX_INDEX, &range->step)))) {
        return false;
    }
    range->last -= (range->last - range->first) % range->step;
    return true;
}

static bool take_list(const char *text, Hydra__V1__JobSpec *spec) {
    do {
        Hydra__V1__IndexRange *range = allocate(1, sizeof *range);
        spec->array = grow(spec->array, spec->n_array, sizeof(Hydra__V1__IndexRange *));
        spec->array[spec->n_array++] = range;
        if (!take_range(&text, range)) {
            return false;
        }
    } while (take_letter(&text, ','));
    int64_t limit = spec->max_running;
    if (take_letter(&text, '%') && !take_number(&text, 1, INT32_MAX, &limit)) {
        return false;
    }
    spec->max_running = (int32_t)limit;
    return *text == '\0';
}

static int compare_starts(const void *first, const void *second) {
    int64_t a = (*(Hydra__V1__IndexRange *const *)first)->first;
    int64_t b = (*(Hydra__V1__IndexRange *const *)second)->first;
    return (a > b) - (a < b);
}

bool index_ranges_parse(const char *text, Hydra__V1__JobSpec *spec, hydra_status *status) {
    if (!take_list(text, spec)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                "--array needs ascending ranges of numbers from 0 to 10^15, such "
                                "as 1-100, 0-90:10 or 3,7,20-25, not \"%.100s\"",
                                text);
    }
    qsort(spec->array, spec->n_array, sizeof(Hydra__V1__IndexRange *), compare_starts);
    int64_t count = 0;
    for (size_t i = 0; i < spec->n_array; i++) {
        const Hydra__V1__IndexRange *range = spec->array[i];
        if (i > 0 && range->first <= spec->array[i - 1]->last) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "--array has ranges that overlap at %" PRId64, range->first);
        }
        count += (range->last - range->first) / range->step + 1;
    }
    return (count <= JOB_MAX_TASKS && spec->n_array <= ARRAY_MAX_RANGES) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "--array may have %d tasks in %d ranges: split it", JOB_MAX_TASKS,
                            ARRAY_MAX_RANGES);
}

void index_ranges_free(Hydra__V1__JobSpec *spec) {
    for (size_t i = 0; i < spec->n_array; i++) {
        free(spec->array[i]);
    }
    free(spec->array);
    spec->array = NULL;
    spec->n_array = 0;
}
