/* Cutting a run's items into batches, and accounting for each item exactly once. */
#include "cluster/skeleton/flow.h"

#include <inttypes.h>

#include "cluster/printable.h"

/* A batch should take this long: well over a round trip, and too short to leave others idle. */
#define BATCH_US (20 * US_PER_MS)
#define BATCH_GROWTH 4

/* A slower item is not made to wait behind another, since a worker may come free meanwhile. */
#define QUICK_ITEM_US (200 * US_PER_MS)

void hy_flow_free(flow *flow) {
    for (size_t i = 0; i < HYDRA_MOST_STAGES; i++) {
        hy_queue_free(&flow->stages[i].waiting);
    }
    hy_queue_free(&flow->results);
}

static item_queue *queue_after(flow *flow, size_t stage) {
    return stage + 1 < flow->stage_count ? &flow->stages[stage + 1].waiting : &flow->results;
}

/* ---- The client's ends ---- */

void hy_flow_add(flow *flow, item *item) {
    item->index = flow->added_count++;
    hy_queue_add(&flow->stages[0].waiting, item);
}

bool hy_flow_is_full(const flow *flow) {
    return flow->stages[0].waiting.size_bytes >= flow->max_queued_bytes;
}

size_t hy_flow_waiting_count(const flow *flow) {
    size_t count = 0;
    for (size_t i = 0; i < HYDRA_MOST_STAGES; i++) {
        count += flow->stages[i].waiting.count;
    }
    return count;
}

bool hy_flow_has_result(const flow *flow) {
    const item *oldest = flow->results.oldest;
    return oldest && (!flow->keeps_order || oldest->index == flow->taken_count);
}

item *hy_flow_take_result(flow *flow) {
    if (!hy_flow_has_result(flow)) {
        return NULL;
    }
    flow->taken_count++;
    return hy_queue_take(&flow->results);
}

/* ---- Handing out ---- */

bool hy_flow_meet(flow *flow, const Hydra__V1__Introduction *introduction, hydra_status *status) {
    size_t count = introduction->n_stages;
    bool is_first = flow->stage_count == 0;
    bool agrees = is_first ? count >= 1 && count <= HYDRA_MOST_STAGES : count == flow->stage_count;
    for (size_t i = 0; agrees && i < count; i++) {
        const Hydra__V1__Introduction__Stage *told = introduction->stages[i];
        flow_stage *stage = &flow->stages[i];
        if (is_first) {
            stage->reduces = told->reduces && i + 1 == count;
            stage->max_batches_out = told->max_workers > 0 ? (size_t)told->max_workers : 0;
        }
        agrees = stage->reduces == (bool)told->reduces;
    }
    if (!agrees) {
        return hydra_status_set(status, HYDRA_FAILED_PRECONDITION,
                                "its stages are not those of the other workers: do all nodes run "
                                "the same program?");
    }
    flow->stage_count = count;
    return true;
}

/* The item that all the ordered results wait for passes a full queue, or nothing would move. */
static bool may_start(flow *flow, size_t stage, const item *item) {
    return item && (queue_after(flow, stage)->size_bytes < flow->max_queued_bytes ||
                    (flow->keeps_order && item->index == flow->taken_count));
}

/* Later stages come first, because they let items go. Returns -1 if none has work. */
static int choose_stage(flow *flow) {
    for (int i = (int)flow->stage_count - 1; i >= 0; i--) {
        const flow_stage *stage = &flow->stages[i];
        if (may_start(flow, (size_t)i, stage->waiting.oldest) &&
            (stage->max_batches_out == 0 || stage->batches_out < stage->max_batches_out)) {
            return i;
        }
    }
    return -1;
}

static bool may_queue_behind(const workload *workload, const flow_stage *stage, size_t number) {
    const batch *current = &workload->batches[0];
    return !current->items->is_suspect && !stage->waiting.oldest->is_suspect &&
           workload->paces[current->stage].is_quick && workload->paces[number].is_quick;
}

/* Ordered subtotals cover unbroken stretches, so the reduction need not be commutative. */
static bool may_follow(flow *flow, size_t stage, const item *last, const item *next) {
    bool must_adjoin = flow->keeps_order && flow->stages[stage].reduces;
    return may_start(flow, stage, next) && !last->is_suspect && !next->is_suspect &&
           (!must_adjoin || next->index == last->index + 1);
}

static batch cut_batch(flow *flow, size_t stage, size_t max_items) {
    item_queue *waiting = &flow->stages[stage].waiting;
    item *last = hy_queue_take(waiting);
    batch batch = {.items = last, .count = 1, .stage = stage};
    size_t size_bytes = last->bytes.len;
    while (batch.count < max_items && may_follow(flow, stage, last, waiting->oldest) &&
           size_bytes + waiting->oldest->bytes.len <= BATCH_BYTES) {
        last->next = hy_queue_take(waiting);
        last = last->next;
        size_bytes += last->bytes.len;
        batch.count++;
    }
    return batch;
}

const batch *hy_flow_assign(flow *flow, workload *workload) {
    int number = workload->batch_count < BATCHES_PER_WORKER ? choose_stage(flow) : -1;
    if (number < 0) {
        return NULL;
    }
    flow_stage *stage = &flow->stages[number];
    if (workload->batch_count > 0 && !may_queue_behind(workload, stage, (size_t)number)) {
        return NULL;
    }
    stage->batches_out++;
    batch *added = &workload->batches[workload->batch_count++];
    *added = cut_batch(flow, (size_t)number, workload->paces[number].batch_items);
    return added;
}

/* ---- Taking back ---- */

static item *take_first(batch *batch) {
    item *first = batch->items;
    batch->items = first->next;
    batch->count--;
    return first;
}

/* Whatever is left in it waits again. */
static void close_batch(flow *flow, batch *batch) {
    flow_stage *stage = &flow->stages[batch->stage];
    stage->batches_out--;
    while (batch->items) {
        hy_queue_add(&stage->waiting, take_first(batch));
    }
}

void hy_flow_unassign(flow *flow, workload *workload) {
    close_batch(flow, &workload->batches[--workload->batch_count]);
}

bool hy_flow_fail(flow *flow, item *item, const hydra_status *failure) {
    if (!hy_item_set(item, ITEM_FAILURE, failure, sizeof *failure)) {
        hy_item_free(item);
        return false;
    }
    hy_queue_add(&flow->results, item);
    return true;
}

static void measure(struct pace *pace, size_t handled_count, int64_t busy_us) {
    int64_t count = (int64_t)handled_count;
    int64_t fitting = busy_us > 0 ? count * BATCH_US / busy_us : BATCH_MAX_ITEMS;
    int64_t grown = count * BATCH_GROWTH < BATCH_MAX_ITEMS ? count * BATCH_GROWTH : BATCH_MAX_ITEMS;
    pace->batch_items = (size_t)(fitting < grown ? fitting : grown);
    pace->is_quick = busy_us / count < QUICK_ITEM_US;
}

static bool advance_done_items(flow *flow, batch *batch, const Hydra__V1__BatchAnswer *answer) {
    for (size_t i = 0; i < (size_t)answer->done_count; i++) {
        bool has_result = i < answer->n_results;
        ProtobufCBinaryData result = has_result ? answer->results[i] : (ProtobufCBinaryData){0};
        if (!hy_item_set(batch->items, has_result ? ITEM_DATA : ITEM_ABSORBED, result.data,
                         result.len)) {
            return false;
        }
        item *done = take_first(batch);
        done->is_suspect = false;
        done->deaths = 0;
        done->node_losses = 0;
        hy_queue_add(queue_after(flow, batch->stage), done);
    }
    return true;
}

static bool fail_next_item(flow *flow, batch *batch, const Hydra__V1__BatchAnswer *answer,
                           const char *node) {
    char message[HYDRA_STATUS_MESSAGE_SIZE];
    hy_printable_tail(answer->failure_message, message, sizeof message);
    bool is_known = answer->failure_code > 0 && answer->failure_code <= HYDRA_UNAUTHENTICATED;
    hydra_status failure = {0};
    hydra_status_set(&failure, is_known ? (hydra_code)answer->failure_code : HYDRA_UNKNOWN,
                     "item %" PRId64 " failed on %s: %s", batch->items->index, node, message);
    return hy_flow_fail(flow, take_first(batch), &failure);
}

static bool answer_fits(const flow *flow, const batch *batch,
                        const Hydra__V1__BatchAnswer *answer) {
    size_t done_count = (size_t)answer->done_count;
    size_t handled_count = done_count + (answer->failure_code != 0);
    size_t result_count = flow->stages[batch->stage].reduces ? done_count > 0 : done_count;
    for (size_t i = 0; i < answer->n_results; i++) {
        if (answer->results[i].len > ITEM_MAX_BYTES) {
            return false;
        }
    }
    return answer->done_count >= 0 && handled_count >= 1 && handled_count <= batch->count &&
           answer->n_results == result_count;
}

bool hy_flow_answer(flow *flow, workload *workload, const Hydra__V1__BatchAnswer *answer,
                    const char *node, hydra_status *status) {
    if (workload->batch_count == 0 || !answer_fits(flow, &workload->batches[0], answer)) {
        return hydra_status_set(status, HYDRA_INTERNAL, "its answer does not fit its batch");
    }
    batch answered = workload->batches[0];
    workload->batch_count--;
    for (size_t i = 0; i < workload->batch_count; i++) {
        workload->batches[i] = workload->batches[i + 1];
    }
    bool has_failure = answer->failure_code != 0;
    measure(&workload->paces[answered.stage], (size_t)answer->done_count + has_failure,
            answer->busy_us);
    bool ok = advance_done_items(flow, &answered, answer) &&
              (!has_failure || fail_next_item(flow, &answered, answer, node));
    close_batch(flow, &answered);
    return ok || hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory for its answer");
}

static bool has_used_up_chances(item *item, loss loss) {
    return loss == LOSS_OF_WORKER ? ++item->deaths >= ITEM_MAX_DEATHS
                                  : ++item->node_losses >= ITEM_MAX_NODE_LOSSES;
}

/* A dying worker's last answers may never arrive, so only an item that was alone can be blamed. */
item *hy_flow_recover(flow *flow, workload *workload, loss loss) {
    item *culprit = NULL;
    batch *first = &workload->batches[0];
    if (loss != LOSS_OF_MANAGER && workload->batch_count == 1 && first->count == 1 &&
        has_used_up_chances(first->items, loss)) {
        culprit = take_first(first);
    }
    while (workload->batch_count > 0) {
        for (item *held = workload->batches[workload->batch_count - 1].items; held;
             held = held->next) {
            held->is_suspect |= loss != LOSS_OF_MANAGER;
        }
        hy_flow_unassign(flow, workload);
    }
    return culprit;
}
