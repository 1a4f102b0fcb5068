/* Judging batches by the clock. */
#include "cluster/skeleton/overdue.h"

#include <string.h>

#define AUTOMATIC_FACTOR 2
#define AUTOMATIC_SLACK_US (100.0 * US_PER_MS)

/* A worker may have been costly to start, so one that is only a little late is kept. */
#define HOPELESS_US (10LL * US_PER_SECOND)

static bool is_overdue(const flow *flow, const batch *batch, int64_t now_us) {
    int64_t age_us = now_us - batch->since_us;
    if (flow->overdue_ms != HYDRA_OVERDUE_AUTOMATIC) {
        return flow->overdue_ms > 0 && age_us >= flow->overdue_ms * US_PER_MS;
    }
    double usual_us =
        (double)batch->count * hy_pace_usual_item_us(&flow->stages[batch->stage].pace);
    return usual_us > 0 && (double)age_us >= AUTOMATIC_FACTOR * usual_us + AUTOMATIC_SLACK_US;
}

static bool is_oldest_copy(const batch *batch) {
    for (const struct batch *other = batch->twin; other != batch; other = other->twin) {
        if (other->copy_number < batch->copy_number) {
            return false;
        }
    }
    return true;
}

bool hy_overdue_wants_copy(const flow *flow, const batch *batch, int64_t now_us) {
    return batch->items && batch->copy_count < BATCH_MAX_COPIES &&
           hy_stage_has_room(&flow->stages[batch->stage]) && is_overdue(flow, batch, now_us) &&
           is_oldest_copy(batch);
}

bool hy_overdue_is_on_node(const batch *batch, const char *node) {
    const struct batch *copy = batch;
    do {
        if (!strcmp(copy->holder->node, node)) {
            return true;
        }
        copy = copy->twin;
    } while (copy != batch);
    return false;
}

bool hy_overdue_is_behind(const flow *flow, workload *workload, int64_t now_us) {
    const batch *current = hy_workload_batch(workload, 0);
    return workload->batch_count > 0 &&
           (!current->items || current->copy_number < current->copy_count ||
            is_overdue(flow, current, now_us));
}

bool hy_overdue_is_hopeless(workload *workload, int64_t now_us) {
    const batch *current = hy_workload_batch(workload, 0);
    return workload->batch_count > 0 && !current->items &&
           now_us - current->since_us >= HOPELESS_US;
}
